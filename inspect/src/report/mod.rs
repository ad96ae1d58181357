//! What a rebuild would give back.
//!
//! Totals cannot tell, since an index that looks full may hold mostly dead entries, and a row may change
//! its length when it is formed again. So each access method goes through the motions of its rebuild. This
//! module leads a table's [`family`] through that, decides on [`advice`], and ranks the results.

mod advice;
mod family;
mod indexes;
mod liveness;
pub(crate) mod quoting;
mod result;

use std::cmp::Reverse;
use std::num::NonZeroUsize;

use engine::physical::{Definitions, PhysicalDatabase, PhysicalRelation};
use engine::{DirectoryState, Error, ReadTransaction, Relation};
use hashbrown::HashMap;
use pgdata::Oid;

pub use access_common::Stretch;
pub use access_heap::Causes;
pub use result::{Advice, RelationReport, Report, TableReport, Warning};

use crate::Scope;
use crate::scope::{Family, lineage};
use crate::workers::for_each_family;
use family::FamilyReport;

/// What is the same for every family.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// Without them, relations are only measured.
    definitions: Option<&'a Definitions>,
    is_postgres: bool,
    is_consistent: bool,
    work_memory: usize,
}

/// Predicts the size of each table, TOAST table and index in `scope` after a `VACUUM FULL`.
///
/// What cannot be read is listed in [`Report::failures`], and does not stop the rest.
pub fn report(snapshot: &ReadTransaction<'_>, scope: Scope<'_>) -> Report {
    let mut report: Report = Report {
        tables: Vec::new(),
        warnings: Vec::new(),
        failures: Vec::new(),
    };
    let definitions: Option<Definitions> = (snapshot.definitions())
        .map_err(|error: Error| report.failures.push(error))
        .ok();
    match snapshot.prepared_transactions() {
        Ok(names) => (report.warnings)
            .extend((names.into_iter()).map(|name: String| Warning::PreparedTransaction { name })),
        Err(error) => report.failures.push(error),
    }
    if let Scope::Relations(named) = scope {
        report.failures.extend(named.iter().filter_map(refusal));
    }
    let context: Context<'_> = Context {
        definitions: definitions.as_ref(),
        is_postgres: snapshot.database().cluster().is_postgres(),
        is_consistent: snapshot.database().cluster().state() == DirectoryState::Consistent,
        work_memory: snapshot.options().work_memory,
    };
    let mut families: Vec<Family<'_>> = scope.families(snapshot, context.definitions);
    families.retain(|family: &Family<'_>| family.table.kind().holds_rows());
    let results: Vec<FamilyReport> = for_each_family(
        &families,
        snapshot.options(),
        |family, jobs: NonZeroUsize| family::report(context, family, jobs),
    );

    let mut places: HashMap<Oid, usize> = HashMap::new();
    for (family, result) in families.iter().zip(results) {
        let top: Relation<'_> =
            (lineage(family.table, context.definitions).last()).unwrap_or(family.table);
        let place: usize = *places.entry(top.entry().oid).or_insert_with(|| {
            report.tables.push(TableReport {
                name: top.name(),
                is_system: top.is_system(),
                relations: Vec::new(),
            });
            report.tables.len() - 1
        });
        report.tables[place].relations.extend(result.relations);
        report.failures.extend(result.failures);
        let invalid =
            (family.members()).filter(|&member| family.wants(member) && !member.entry().is_valid);
        (report.warnings).extend(invalid.map(|index| Warning::InvalidIndex { name: index.name() }));
    }
    report.tables.retain(|table| !table.relations.is_empty());
    report.tables.sort_by_cached_key(rank);
    report
}

/// A table that would grow can still have an index that is worth rebuilding.
fn rank(table: &TableReport) -> (Reverse<i64>, Reverse<u64>, String) {
    let advised: Option<u64> =
        (table.advice().map(|advice| advice.reclaimed_bytes)).reduce(u64::saturating_add);
    let gain: i64 = (table.reclaimable_bytes()).max(advised.map_or(i64::MIN, u64::cast_signed));
    (
        Reverse(gain),
        Reverse(table.size_bytes()),
        table.name.clone(),
    )
}

/// Whoever names a relation should learn why it is not in the report.
fn refusal(named: &Relation<'_>) -> Option<Error> {
    let kind = named.kind();
    let reason: String = match (
        kind.holds_rows() || kind == engine::RelationKind::Index,
        named.path(),
    ) {
        (true, Some(_)) => return None,
        _ if kind.is_partitioned() => return None,
        (true, None) => "it is temporary, and its files are not read".to_owned(),
        (false, _) => format!("it is a {kind}, and only tables and indexes are rebuilt"),
    };
    Some(named.refuse(reason))
}
