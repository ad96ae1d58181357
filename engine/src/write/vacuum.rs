//! Vacuum, for a table with all that belongs to it, and for the whole database.
//!
//! Each table gets a write transaction of its own. Vacuum waits for no reader: it keeps what the oldest
//! snapshot can see, and leaves the file long if someone has it open.

use std::sync::Arc;

use access_common::write::{DeadRows, WriteContext};
use access_common::{FullTransactionId, RelationFile};
use access_heap::Estimate;
use access_heap::{HeapVacuum, HeapWriter};
use catalog::{Oid, RelationKind};

use super::WriteTransaction;
use super::open_table::OpenTable;
use super::statement::Statement;
use crate::embedded::outcomes::AGE_MAX;
use crate::embedded::relations::{CATALOG, Definition};
use crate::{Database, Error};

/// The whole database is vacuumed unasked when that would make its oldest transaction this much younger.
const FREEZE_STEP: u64 = AGE_MAX / 4;

/// Describes a vacuum. By default: every table, in place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Vacuum {
    table: Option<String>,
    reads_every_page: bool,
    rebuilds: bool,
}

impl Vacuum {
    /// A vacuum of every table.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this table, with its TOAST table and indexes.
    pub fn table(self, name: impl Into<String>) -> Self {
        Self {
            table: Some(name.into()),
            ..self
        }
    }

    /// Reads every page, even those that the visibility map calls frozen. Any vacuum freezes all that it can
    /// on the pages that it reads.
    pub fn freeze(self) -> Self {
        Self {
            reads_every_page: true,
            ..self
        }
    }

    /// Copies the live rows to new files and builds the indexes afresh, which gives all spare space back.
    /// Both copies are on the disk until it ends, and until the snapshots from before it do.
    pub fn full(self) -> Self {
        Self {
            rebuilds: true,
            ..self
        }
    }
}

/// What a vacuum did to one relation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vacuumed {
    /// Its qualified name.
    pub relation: String,
    /// What sort of thing it is.
    pub kind: RelationKind,
    /// The row versions or index entries removed. Not counted for an index that was built afresh.
    pub removed: Option<u64>,
    /// The size of its main fork before.
    pub size_before_bytes: u64,
    /// And after.
    pub size_bytes: u64,
    /// An index's pages that wait to be used again.
    pub free_pages: Option<u32>,
}

impl Vacuumed {
    pub(super) fn begin(definition: &Definition, file: &RelationFile) -> Self {
        Self {
            relation: definition.name(),
            kind: definition.entry.kind,
            removed: None,
            size_before_bytes: file.size_bytes(),
            size_bytes: file.size_bytes(),
            free_pages: None,
        }
    }
}

impl Database {
    /// Removes the row versions that no snapshot can see, and their index entries, so that their space is
    /// used again. It takes the writer's turn, a table at a time.
    pub fn vacuum(&self, vacuum: &Vacuum) -> Result<Vec<Vacuumed>, Error> {
        let first: WriteTransaction<'_> = WriteTransaction::begin(self)?;
        let horizon: FullTransactionId = first.embedded.snapshots.horizon();
        let is_users_table = |table: &&Arc<Definition>| {
            table.entry.kind == RelationKind::Table && table.oid() != CATALOG
        };
        let tables: Vec<Oid> = match &vacuum.table {
            Some(name) => vec![first.find_table(name)?.oid()],
            None => first
                .catalog()
                .definitions()
                .filter(is_users_table)
                .map(|table| table.oid())
                .collect(),
        };
        drop(first);

        let mut reports: Vec<Vacuumed> = Vec::new();
        for table in tables {
            reports.extend(self.in_vacuum(|statement| match vacuum.rebuilds {
                true => statement.rebuild(table),
                false => statement.vacuum(table, !vacuum.reads_every_page),
            })?);
        }
        // Each of those has replaced rows of the catalog.
        self.in_vacuum(|statement: &mut Statement<'_>| {
            statement.vacuum(CATALOG, true)?;
            if vacuum.table.is_none() {
                let frozen_before: &mut u64 =
                    &mut statement.transaction.state().counters.frozen_before;
                *frozen_before = horizon.0.max(*frozen_before);
            }
            Ok(())
        })?;
        Ok(reports)
    }

    fn in_vacuum<T>(
        &self,
        work: impl FnOnce(&mut Statement<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut transaction: WriteTransaction<'_> = WriteTransaction::begin(self)?;
        transaction.is_vacuum = true;
        let mut statement: Statement<'_> = Statement::begin(&transaction)?;
        let result: T = work(&mut statement)?;
        statement.finish();
        transaction.commit()?;
        Ok(result)
    }

    /// Keeps transaction IDs from wrapping around, whether or not anyone asks for a vacuum.
    pub(crate) fn freeze(&self) -> Result<(), Error> {
        let embedded = self.embedded()?;
        let (state, horizon) = (
            &embedded.require_writing()?.state,
            embedded.snapshots.horizon(),
        );
        let age = horizon
            .0
            .saturating_sub(state.lock().counters.frozen_before);
        match self.vacuum(&Vacuum::new()) {
            Err(error) if age >= AGE_MAX => return Err(error),
            // A damaged table must not stop the transaction that would drop it, while there is time.
            Err(_) => state.lock().freeze_retry = FullTransactionId(horizon.0 + FREEZE_STEP / 16),
            Ok(_) => {}
        }
        Ok(())
    }
}

impl WriteTransaction<'_> {
    pub(crate) fn is_freeze_due(&self) -> bool {
        let (horizon, state) = (self.embedded.snapshots.horizon(), self.state());
        let age = horizon.0.saturating_sub(state.counters.frozen_before);
        age >= AGE_MAX || (age >= FREEZE_STEP && horizon >= state.freeze_retry)
    }
}

impl Statement<'_> {
    /// Vacuums a table and then its TOAST table, unless it has been dropped meanwhile.
    fn vacuum(&mut self, table: Oid, trusts_map: bool) -> Result<Vec<Vacuumed>, Error> {
        let found: Option<Arc<Definition>> = self.transaction.catalog().get(table).cloned();
        let mut reports: Vec<Vacuumed> = Vec::new();
        for oid in found
            .iter()
            .flat_map(|found| [Some(table), found.entry.toast])
            .flatten()
        {
            reports.extend(self.vacuum_heap(&*self.transaction.open_table(oid)?, trusts_map)?);
        }
        Ok(reports)
    }

    fn vacuum_heap(&mut self, table: &OpenTable, trusts_map: bool) -> Result<Vec<Vacuumed>, Error> {
        let (context, heap): (WriteContext<'_>, &HeapWriter) = (self.context, table.rows.heap());
        self.transaction
            .state()
            .autovacuum
            .forget(&table.definition);
        let main: &RelationFile = heap.heap().file();
        let mut report: Vacuumed = Vacuumed::begin(&table.definition, main);
        let mut index_reports: Vec<Vacuumed> = (table
            .indexes
            .iter()
            .map(|index| Vacuumed::begin(&index.definition, &index.file)))
        .collect();

        let mut forget = |dead: &DeadRows| {
            for (index, report) in table.indexes.iter().zip(&mut index_reports) {
                *report.removed.get_or_insert(0) += (index.entries.bulk_delete(context, dead))
                    .map_err(|cause| index.definition.failure(cause))?;
            }
            Ok(())
        };
        let forget = (!table.indexes.is_empty()).then_some(&mut forget as _);
        let found: HeapVacuum =
            heap.vacuum(context, trusts_map, forget, |cause| table.failure(cause))?;
        for (index, report) in table.indexes.iter().zip(&mut index_reports) {
            report.free_pages = Some(
                index
                    .entries
                    .clean_up(context)
                    .map_err(|cause| index.definition.failure(cause))?,
            );
            report.removed.get_or_insert(0);
            report.size_bytes = index.file.size_bytes();
        }

        let estimate = Estimate {
            pages: table.definition.entry.pages,
            tuples: table.definition.entry.tuples,
            ignores_small_samples: true,
            truncates_scanned_percent: false,
        };
        let tuples: i64 =
            estimate.tuple_count(main.block_count(), found.scanned_pages, found.live_tuples);
        truncate_if_unread(context, table).map_err(|cause| table.failure(cause))?;
        self.record_size(
            Definition::clone(&table.definition),
            main.block_count(),
            tuples as f32,
        )?;

        (report.removed, report.size_bytes) = (Some(found.removed_tuples), main.size_bytes());
        index_reports.insert(0, report);
        Ok(index_reports)
    }

    /// Keeps what `pgstattuple_approx` extrapolates from.
    fn record_size(&mut self, mut heap: Definition, pages: u32, tuples: f32) -> Result<(), Error> {
        if (heap.entry.pages, heap.entry.tuples) == (pages, tuples) {
            return Ok(());
        }
        (heap.entry.pages, heap.entry.tuples) = (pages, tuples);
        self.define(heap)
    }
}

fn truncate_if_unread(
    context: WriteContext<'_>,
    table: &OpenTable,
) -> Result<(), access_common::Error> {
    let heap: &HeapWriter = table.rows.heap();
    let used: u32 = heap.used_block_count(context)?;
    // While this is locked, nobody else can open the table.
    let readers: &Arc<()> = &table.definition.readers.lock();
    if used < heap.heap().file().block_count() && Arc::strong_count(readers) == 1 {
        heap.truncate(context, used)?;
    }
    Ok(())
}
