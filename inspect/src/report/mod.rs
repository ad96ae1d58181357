//! What a rebuild would give back.
//!
//! Totals cannot tell, since an index that looks full may hold mostly dead entries, and a row may change
//! its length when it is formed again. So each access method goes through the motions of its rebuild. This
//! module leads a table's [`family`] through that, decides on [`advice`], and ranks the results.

mod advice;
mod commands;
mod context;
mod family;
mod horizons;
mod indexes;
mod member;
pub(crate) mod quoting;
mod result;
mod wraparound;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use crate::definitions::Definitions;
use catalog::{Oid, Persistence};
use hashbrown::HashMap;
use query::{Error, ReadTransaction, Relation};

pub use access_common::Stretch;
pub use access_heap::Causes;
pub use result::{
    Advice, AdviceKind, Holder, Obstacle, RelationReport, Report, TableReport, Warning,
};
pub use wraparound::{Ages, Wraparound};

use crate::Scope;
use crate::scope::{Family, lineage};
use crate::workers::{Turns, for_each_family};
use context::Context;
use family::FamilyReport;
use horizons::Horizons;

/// Every slot in use holds a few dead rows. One is named once they are this share of the least gain.
const HELD_GAIN_DIVISOR: u64 = 10;

/// What [`report_with`] takes for worth running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The least that a command has to give back. By default 8 MB.
    pub min_gain_bytes: u64,
}

impl Default for ReportOptions {
    fn default() -> Self {
        Self {
            min_gain_bytes: 8 << 20,
        }
    }
}

/// Predicts the size of each table, TOAST table and index in `scope` after a `VACUUM FULL`.
///
/// What cannot be read is listed in [`Report::failures`], and does not stop the rest.
pub fn report(snapshot: &ReadTransaction<'_>, scope: Scope<'_>) -> Report {
    report_with(snapshot, scope, ReportOptions::default())
}

/// Like [`report`], with other options.
pub fn report_with(
    snapshot: &ReadTransaction<'_>,
    scope: Scope<'_>,
    options: ReportOptions,
) -> Report {
    let mut report: Report = Report {
        tables: Vec::new(),
        warnings: Vec::new(),
        holders: Vec::new(),
        unmeasured: Vec::new(),
        orphans: Vec::new(),
        wraparound: None,
        connection_name: snapshot.catalog().database().stored_name.clone(),
        failures: Vec::new(),
    };
    let definitions: Option<Definitions> = Definitions::read(snapshot)
        .map_err(|error: Error| report.failures.push(error))
        .ok();
    let catalog = snapshot.catalog();
    let (horizons, failures) = Horizons::read(snapshot);
    // The databases share those files, as they do some catalogs.
    if !matches!(scope, Scope::Unshared) {
        report.failures.extend(failures);
    }
    match scope {
        Scope::Relations(named) => report.failures.extend(named.iter().filter_map(refusal)),
        _ => report.unmeasured = temporary_tables(snapshot),
    }
    if let Some(server) = catalog
        .server()
        .filter(|_| !matches!(scope, Scope::Relations(_)))
    {
        match server.orphan_files(matches!(scope, Scope::Database)) {
            Ok(orphans) => report.orphans = orphans,
            Err(cause) => report.failures.push(snapshot.failure(cause)),
        }
    }
    report.wraparound = Wraparound::read(snapshot, &horizons);
    let context: Context<'_> = Context {
        definitions: definitions.as_ref(),
        database: catalog.database(),
        horizons: &horizons,
        min_gain_bytes: options.min_gain_bytes,
        is_postgres: catalog.server().is_some(),
        is_consistent: catalog.state().is_exact(),
        is_running: catalog.drift_signal().is_some(),
        work_memory: snapshot.settings().work_memory,
    };
    let mut families: Vec<Family<'_>> = scope.families(snapshot, context.definitions);
    families.retain(|family: &Family<'_>| family.table.kind().holds_rows());
    let results: Vec<FamilyReport> = for_each_family(
        &families,
        (snapshot.settings(), Turns::Overlapping),
        |family, jobs: NonZeroUsize| family::report(context, family, jobs),
    );

    let mut places: HashMap<Oid, usize> = HashMap::new();
    let mut held: BTreeMap<Holder, u64> = BTreeMap::new();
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
        for (holder, bytes) in result.held {
            *held.entry(holder).or_default() += bytes;
        }
        report.warnings.extend(withheld(&result.relations));
        match &mut report.tables[place].relations {
            none if none.is_empty() => *none = result.relations,
            earlier => earlier.extend(result.relations),
        }
        report.failures.extend(result.failures);
        let invalid =
            (family.members()).filter(|&member| family.wants(member) && !member.entry().is_valid);
        (report.warnings).extend(invalid.map(|index| Warning::InvalidIndex { name: index.name() }));
    }
    report.tables.retain(|table| !table.relations.is_empty());
    report.tables.sort_by_cached_key(rank);

    held.retain(|_, bytes| *bytes > options.min_gain_bytes / HELD_GAIN_DIVISOR);
    let first = horizons
        .holders()
        .filter_map(|holder| match holder.clone() {
            Holder::ReplicationSlot(name) => held
                .contains_key(holder)
                .then_some(Warning::ReplicationSlot { name }),
            Holder::PreparedTransaction(name) => Some(Warning::PreparedTransaction { name }),
        });
    report.warnings.splice(..0, first);
    report.holders = held.into_iter().collect();
    report
}

fn temporary_tables(snapshot: &ReadTransaction<'_>) -> Vec<String> {
    let is_temporary_table = |relation: &Relation<'_>| {
        relation.kind() == catalog::RelationKind::Table
            && relation.entry().persistence == Persistence::Temporary
    };
    (snapshot.relations().filter(is_temporary_table))
        .map(|table| table.name())
        .collect()
}

/// One warning for each of a family's different obstacles.
fn withheld(relations: &[RelationReport]) -> Vec<Warning> {
    let mut hindered: Vec<_> = (relations.iter())
        .filter_map(|relation| Some((relation.name.clone(), relation.obstacle.clone()?)))
        .collect();
    hindered.dedup_by(|later, earlier| later.1 == earlier.1 && later.1 != Obstacle::InexactName);
    (hindered.into_iter())
        .map(|(name, obstacle)| Warning::Withheld { name, obstacle })
        .collect()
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
        kind.holds_rows() || kind == catalog::RelationKind::Index,
        named.path(),
    ) {
        (true, Some(_)) => return None,
        _ if kind.is_partitioned() => return None,
        (true, None) => "it is temporary, and its files are not read".to_owned(),
        (false, _) => format!("it is a {kind}, and only tables and indexes are rebuilt"),
    };
    Some(named.refusal(reason))
}
