//! The full vacuum: a table, its TOAST table and its indexes, written afresh in new files.
//!
//! Only the live rows are copied, frozen. Older snapshots need none of the others here, because they keep
//! the old files.

use std::sync::Arc;

use access_common::{Direction, FreeSpaceRule, RelationFile};
use access_heap::{Cursor, Heap, Insertion, Selection, Table};
use catalog::{Oid, RelationKind};
use storage_bufmgr::FileNumber;
use storage_readstream::ResourceOwner;

use super::open_table::OpenTable;
use super::statement::Statement;
use super::{RowBatch, Vacuumed};
use crate::Error;
use crate::embedded::relations::{Definition, Relations};

pub(super) const BATCH_BYTES: usize = 256 << 10;

impl Statement<'_> {
    /// Rebuilds a table, unless it has been dropped meanwhile.
    pub fn rebuild(&mut self, table: Oid) -> Result<Vec<Vacuumed>, Error> {
        let old: Arc<Relations> = self.transaction.catalog();
        let family: Vec<Arc<Definition>> = old
            .get(table)
            .map(|table| old.family_of(table))
            .unwrap_or_default();
        if family.is_empty() {
            return Ok(Vec::new());
        }

        let mut new: Relations = Relations::default();
        for member in &family {
            let moved: Definition =
                Definition::clone(member).moved_to(FileNumber(self.take_numbers(1)?));
            self.create_for_copy(&moved, table)?;
            new.define(moved);
        }
        let target: OpenTable = self.transaction.open_table_in(&new, table)?;
        self.copy_rows(&*self.transaction.open_table(table)?, &target)?;
        (target.indexes.iter()).try_for_each(|index| index.build(self.context, Some(&target)))?;

        let pairs = family
            .iter()
            .filter_map(|member| Some((member, new.get(member.oid())?)));
        pairs
            .map(|(before, after)| self.replace(before, after))
            .collect()
    }

    /// Makes the files for a member of `table`. Its own indexes are built later; that of its TOAST table is filled as the
    /// chunks arrive.
    pub fn create_for_copy(&mut self, member: &Definition, table: Oid) -> Result<(), Error> {
        match member.entry.indexed_table == Some(table) {
            true => self.create_file(member),
            false => self.create_empty(member),
        }
    }

    fn copy_rows(&self, source: &OpenTable, target: &OpenTable) -> Result<(), Error> {
        let (table, owner): (&Table, &ResourceOwner) =
            (source.rows.table(), self.context.writer.owner());
        let columns: Vec<usize> = (0..table.attributes.len()).collect();
        let selection: Selection = Selection::new(Vec::new(), &columns);
        let scan = (table.heap).sequential_scan(
            owner,
            table.heap.file().blocks_from(0),
            Direction::Forward,
        );
        let mut cursor: Cursor<'_> = table.cursor(owner, scan, &selection);
        let mut batch: RowBatch = RowBatch::new(&target.definition);
        while cursor.advance().map_err(|cause| source.failure(cause))? {
            batch.push_datums(|column| cursor.row().datum(column.position));
            if batch.size_bytes() >= BATCH_BYTES {
                target.store(self.context, &batch, Insertion::Frozen)?;
                batch.clear();
            }
        }
        target
            .store(self.context, &batch, Insertion::Frozen)
            .map(drop)
    }

    /// Puts one relation's new files in the catalog, and compares them with the old.
    fn replace(&mut self, before: &Definition, after: &Definition) -> Result<Vacuumed, Error> {
        let old: RelationFile = self.transaction.open_main(before)?;
        let new: RelationFile = self.transaction.open_main(after)?;
        let mut report: Vacuumed = Vacuumed::begin(before, &old);
        report.size_bytes = new.size_bytes();

        let mut after: Definition = after.clone();
        if before.entry.kind == RelationKind::Index {
            report.free_pages = Some(0);
        } else {
            let heap: Heap = self.transaction.open_heap(before)?.heap().clone();
            let tuples = heap
                .tuple_statistics(FreeSpaceRule::Exact)
                .map_err(|cause| before.failure(cause))?;
            report.removed = Some(tuples.dead_tuple_count);
            (after.entry.pages, after.entry.tuples) =
                (new.block_count(), tuples.tuple_count as f32);
        }
        self.define(after)?;
        Ok(report)
    }
}
