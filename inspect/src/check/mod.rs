//! Whether a database's files are whole.
//!
//! A table is read first, and leaves a *summary* of its rows. Each index is then read in file order
//! and held against that, and the TOAST table against the values that the rows point to. So every page is
//! read about once. The rules of each kind of page are in its access method's `check` module.
//!
//! Only what no healthy database can show is a finding, and what follows from one is not another.

mod advice;
mod backup;
mod chunks;
mod collector;
mod context;
mod described;
mod duplicates;
mod entries;
mod files;
mod heap;
mod index;
mod keys;
mod lost;
mod missing;
mod pass;
mod ranges;
mod references;
mod result;
mod rows;
mod summary;
mod table;
mod unopened;
mod values;

use catalog::{DirectoryState, Drift, RelationKind};
use hashbrown::HashSet;
use query::{Error, ReadTransaction, Relation};

use crate::definitions::Definitions;

pub use access_common::check::Code;
pub use backup::{BackupCheck, check_backup, check_unopened_backup};
pub use result::{ChangedCollation, Check, Finding, Gap, GapKind, Omission};
pub use unopened::check_unopened;

use crate::Scope;
use crate::scope::Family;
use crate::workers::{Turns, for_each_family};
use collector::{Collector, Setting};
use context::Context;
use heap::HeapCheck;

/// Checks the relations in `scope`, and carries on whatever it meets. [`Scope::Database`] takes in what a
/// PostgreSQL server needs in order to start.
///
/// On a Millrace database that is open for writing, write transactions wait until it is done. If one is
/// under way already, only the checks of single pages are made.
///
/// ```
/// use engine::{Database, Options};
///
/// # let folder = tempfile::tempdir()?;
/// let database = Database::create(folder.path(), Options::default())?;
/// let check = inspect::check(&database.begin_read(), inspect::Scope::Database);
/// assert!(check.is_clean(), "{:?}", check.findings);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(snapshot: &ReadTransaction<'_>, scope: Scope<'_>) -> Check {
    let catalog = snapshot.catalog();
    if let Some(_pause) = catalog.pause_writes() {
        let check: Check = check_as(snapshot, scope, true);
        // A server that started meanwhile has made pages disagree.
        if catalog.state().is_exact() {
            return check;
        }
    }
    check_as(snapshot, scope, false)
}

fn check_as(snapshot: &ReadTransaction<'_>, scope: Scope<'_>, is_settled: bool) -> Check {
    let catalog = snapshot.catalog();
    let setting: Setting<'_> = Setting {
        directory: &catalog.database().directory,
        state: catalog.state(),
        is_settled,
        has_checksums: snapshot.settings().pool.settings().verify_checksums,
    };
    let definitions: Result<Definitions, Error> = Definitions::read(snapshot);
    let context: Context<'_> = Context {
        setting,
        definitions: definitions.as_ref().ok(),
        is_postgres: catalog.server().is_some(),
        log_end: catalog
            .server()
            .and_then(|server| server.shutdown_position()),
        memory_bytes: snapshot.settings().work_memory / 2,
    };
    let mut collector: Collector<'_> = Collector::new(setting);
    let omissions: [(bool, Omission); 3] = [
        (!setting.has_checksums, Omission::Checksums),
        (!is_settled, Omission::AcrossPages),
        (definitions.is_err(), Omission::Definitions),
    ];
    (collector.check.omissions).extend(
        omissions
            .into_iter()
            .filter_map(|(applies, it)| applies.then_some(it)),
    );

    let families: Vec<Family<'_>> = scope.families(snapshot, context.definitions);
    for check in for_each_family(
        &families,
        (snapshot.settings(), Turns::OneByOne),
        |family, _| context.check_changing_family(family),
    ) {
        collector.check.append(check);
    }
    let strays = (snapshot.relations())
        .filter(|index| is_stray(snapshot, *index))
        .filter(|index| scope.cover(context.definitions)(*index));
    for index in strays {
        context.check_stray(index, &mut collector);
    }
    if !matches!(scope, Scope::Relations(_))
        && let Some(outcomes) = catalog.transaction_pages()
    {
        files::check_headers(None, outcomes, &mut collector);
    }
    if is_settled && definitions.is_ok() && !matches!(scope, Scope::Relations(_)) {
        check_references(snapshot, scope, &mut collector);
    }
    complete_gaps(snapshot, scope, context.definitions, &mut collector);
    if let Err(error) = definitions {
        collector.add_error(error);
    }
    check_startup(snapshot, scope, &mut collector);
    let mut check = collector.finish();
    if !check.is_clean() {
        let indexes: HashSet<_> = snapshot
            .relations()
            .filter(|it| it.kind() == RelationKind::Index)
            .map(|it| it.name())
            .collect();
        for finding in check.findings.iter_mut().filter(|it| {
            it.relation
                .as_ref()
                .is_some_and(|name| indexes.contains(name))
        }) {
            finding.advice = advice::for_index(finding.code);
        }
    }
    check
}

/// What dangles in catalogs that cannot be read in full follows from that.
fn check_references(
    snapshot: &ReadTransaction<'_>,
    scope: Scope<'_>,
    collector: &mut Collector<'_>,
) {
    let is_catalog =
        |it: &Relation<'_>| it.entry().schema == "pg_catalog" && it.kind() == RelationKind::Table;
    let catalogs: Vec<_> = snapshot.relations().filter(is_catalog).collect();
    let hides_rows = |finding: &Finding| {
        !matches!(
            finding.code,
            Code::VisibilityMap | Code::UnfrozenRow | Code::InvalidEncoding
        ) && finding
            .relation
            .as_ref()
            .is_some_and(|name| catalogs.iter().any(|it| it.name() == *name))
    };
    let Some(server) = snapshot
        .catalog()
        .server()
        .filter(|_| !collector.check.findings.iter().any(hides_rows))
    else {
        return;
    };
    let covers = scope.cover(None);
    let wanted: HashSet<_> = catalogs
        .iter()
        .filter(|&&it| covers(it))
        .map(|it| it.entry().name.as_str())
        .collect();
    let found = references::check(snapshot.catalog(), server, |name| wanted.contains(name));
    match (found, catalogs.iter().find(|it| it.drift() != Drift::None)) {
        (Ok(findings), _) if findings.is_empty() => {}
        (_, Some(&changed)) => _ = collector.add_gap(changed, GapKind::Changed),
        (Ok(findings), None) => collector.check.findings.extend(findings),
        (Err(cause), None) => collector.add_error(snapshot.failure(cause)),
    }
}

fn check_startup(snapshot: &ReadTransaction<'_>, scope: Scope<'_>, collector: &mut Collector<'_>) {
    let Some(server) = snapshot.catalog().server() else {
        return;
    };
    if matches!(scope, Scope::Relations(_)) {
        collector.add_lost_wal(server.lost_wal());
    }
    if matches!(scope, Scope::Database) {
        // These already allow for whatever a checkpoint or recovery would mend.
        for problem in server.check_startup().problems {
            match problem {
                lost @ catalog::Error::LostWal { .. } => collector.add_lost_wal(Some(lost)),
                _ => {
                    collector.add_error(Error::from_directory(problem, DirectoryState::Consistent))
                }
            }
        }
    }
    if !matches!(scope, Scope::Relations(_))
        && let Err(cause) = server.check_connection()
    {
        collector.add_error(snapshot.failure(cause));
    }
}

/// Adds the temporary relations, which are in no family, and marks the gaps of the named ones.
fn complete_gaps(
    snapshot: &ReadTransaction<'_>,
    scope: Scope<'_>,
    definitions: Option<&Definitions>,
    collector: &mut Collector<'_>,
) {
    let covers = scope.cover(definitions);
    let mut named = HashSet::new();
    for relation in snapshot.relations().filter(|&relation| covers(relation)) {
        if relation.kind().has_storage() && relation.path().is_none() {
            collector.add_gap(relation, GapKind::Temporary);
        }
        if matches!(scope, Scope::Relations(_)) {
            named.insert(relation.name());
        }
    }
    for gap in &mut collector.check.gaps {
        gap.is_named = named.contains(&gap.relation);
    }
}

/// Whether `index` is in no family, because the catalogs have lost its table.
fn is_stray(snapshot: &ReadTransaction<'_>, index: Relation<'_>) -> bool {
    let table = (index.entry().indexed_table).and_then(|oid| snapshot.catalog().relation(oid));
    index.kind() == RelationKind::Index && index.path().is_some() && table.is_none()
}

impl Context<'_> {
    /// A running server may write over pages before they are read, and later pages disagree with earlier ones. What
    /// shows then is no damage: the family is checked again, each page by itself.
    fn check_changing_family(&self, family: &Family<'_>) -> Check {
        let drift = || {
            family
                .members()
                .map(|member| member.drift())
                .max()
                .unwrap_or_default()
        };
        let first = (drift() == Drift::None).then(|| self.check_family(family));
        let stands =
            |check: &Check| drift() == Drift::None || (drift() == Drift::Pages && check.is_clean());
        if let Some(check) = first.filter(stands) {
            return check;
        }
        let setting = Setting {
            is_settled: false,
            ..self.setting
        };
        let mut collector = Collector::new(setting);
        collector.check = Self { setting, ..*self }.check_family(family);
        collector.check.unverified.clear();
        if drift() == Drift::Gone {
            collector.check = Check::default();
        }
        for member in family
            .members()
            .filter(|&member| family.wants(member) && !member.is_in_server_memory())
        {
            collector.add_gap(member, GapKind::Changed);
        }
        collector.check
    }

    fn check_family(&self, family: &Family<'_>) -> Check {
        let mut collector: Collector<'_> = Collector::new(self.setting);
        let is_wanted = |member: &Relation<'_>| family.wants(*member);
        let is_read = |heap: Relation<'_>, indexes: &[Relation<'_>]| {
            is_wanted(&heap) || indexes.iter().any(is_wanted)
        };
        let reads_table: bool = is_read(family.table, &family.indexes);
        let toast: Option<Relation<'_>> = family
            .toast
            .filter(|toast| is_read(*toast, &family.toast_indexes));
        let mut toast: Option<HeapCheck<'_>> = toast.map(|toast: Relation<'_>| {
            HeapCheck::open(
                self,
                toast,
                family.toast_indexes.iter().copied().filter(is_wanted),
                &mut collector,
            )
        });

        // The TOAST table's own check looks for the values of the table's last summary on its way.
        let mut values = None;
        let mut table: Option<HeapCheck<'_>> = reads_table.then(|| {
            HeapCheck::open(
                self,
                family.table,
                family.indexes.iter().copied().filter(is_wanted),
                &mut collector,
            )
        });
        while let Some(table) = table.as_mut().filter(|table| !table.is_done()) {
            if let (Some(values), Some(toast)) = (values.take(), &toast)
                && table
                    .wants(&values)
                    .is_some_and(|wanted| toast.find_chunks(wanted))
            {
                table.report(values, toast.relation);
            }
            values = Some(table.advance(None));
        }
        if let Some(toast) = &mut toast {
            while !toast.is_done() {
                toast.advance(
                    table
                        .as_ref()
                        .zip(values.as_ref())
                        .and_then(|(table, values)| table.wants(values)),
                );
            }
            // What cannot be read of the TOAST table says it all.
            if let (Some(values), Some(table), true) = (values, &mut table, toast.is_readable()) {
                table.report(values, toast.relation);
            }
        }
        for heap in table.into_iter().chain(toast) {
            heap.finish(&mut collector);
        }
        collector.check
    }

    fn check_stray(&self, index: Relation<'_>, collector: &mut Collector<'_>) {
        if self.setting.is_settled {
            let problem = "the catalogs do not say which table it is an index of".to_owned();
            let (relation, file) = (Some(index.name()), index.path().map(ToOwned::to_owned));
            collector.check.findings.push(Finding {
                relation,
                file,
                ..Finding::new(Code::CatalogReference, problem)
            });
        }
        if let Some(main) = self.open(index, collector).main {
            files::check_headers(Some(index), &main, collector);
        }
    }
}
