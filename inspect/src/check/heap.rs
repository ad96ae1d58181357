//! The check of a table, TOAST table or sequence, with its indexes.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use access_common::check::{Fingerprint, ForkFindings};
use access_common::{Emit, Merge, RelationFile, VisitError};
use access_heap::check::{LiveRow, Root, RowCheck, check_page};
use catalog::Column;
use catalog::RelationKind;
use query::Relation;
use storage_page::{BlockNumber, BlockRange, Page, PageError, TupleId};
use storage_readstream::ResourceOwner;

use super::chunks::{Chunk, Value, Values};
use super::collector::Collector;
use super::context::Context;
use super::index::IndexCheck;
use super::summary::{RowSummary, Slot, key_of};
use super::table::Table;

/// About the most that a page adds to a summary, unless it is full of TOAST pointers.
const CENSUS_BYTES_PER_PAGE: usize = 256;

pub(super) struct HeapCheck<'a> {
    context: &'a Context<'a>,
    pub relation: Relation<'a>,
    table: Option<Table<'a>>,
    pub indexes: Vec<IndexCheck<'a>>,
    /// The blocks that no summary has covered. `None` when the check is done.
    remaining: Option<BlockRange>,
    has_damaged_pages: bool,
    /// Whether some row's keys could not be had without detoasting.
    has_opaque_rows: AtomicBool,
    pub findings: ForkFindings,
}

/// Ends a scan when its summary has used up its memory.
struct Full;

impl From<Infallible> for Full {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

impl<'a> HeapCheck<'a> {
    pub fn open(
        context: &'a Context<'a>,
        relation: Relation<'a>,
        indexes: impl Iterator<Item = Relation<'a>>,
        collector: &mut Collector<'_>,
    ) -> Self {
        let table: Option<Table<'a>> = Table::open(context, relation, collector);
        let columns: Option<&[Column]> = context
            .definitions
            .and_then(|all| all.columns(relation).ok());
        let mut indexes: Vec<IndexCheck<'a>> = indexes
            .filter_map(|index: Relation<'a>| IndexCheck::open(context, index, columns, collector))
            .collect();
        for (tree, index) in (indexes.iter_mut().filter(|index| index.tree.is_some())).enumerate() {
            index.tree = Some(tree);
        }
        Self {
            context,
            relation,
            remaining: Some(
                table
                    .as_ref()
                    .map(|table| table.heap.file().blocks_from(0))
                    .unwrap_or_default(),
            ),
            table,
            indexes,
            has_damaged_pages: false,
            has_opaque_rows: AtomicBool::new(false),
            findings: ForkFindings::default(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.remaining.is_none()
    }

    /// Whether every row so far could be read.
    pub fn is_readable(&self) -> bool {
        !self.has_damaged_pages
            && self
                .table
                .as_ref()
                .is_some_and(|table| table.attributes.is_some())
    }

    /// Summarizes the next blocks, holds the indexes against it, and returns its out-of-line values. The rows
    /// of a TOAST table are counted in `chunks`.
    pub fn advance(&mut self, mut chunks: Option<&mut Values>) -> Vec<Value> {
        let blocks: BlockRange = self.remaining.take().unwrap_or_default();
        let mut summary: RowSummary = RowSummary::new(&BlockRange::default(), self.trees().count());
        if let Some(table) = &self.table {
            let mut findings: ForkFindings = ForkFindings::default();
            let memory_bytes: usize = self.context.memory_bytes;
            let range_blocks: usize =
                (memory_bytes / CENSUS_BYTES_PER_PAGE).min(RelationFile::RANGE_BLOCKS as usize);
            let work = |owner: &ResourceOwner,
                        range: BlockRange,
                        emit: Emit<'_, (RowSummary, ForkFindings)>| {
                emit(self.count(table, owner, range));
                Ok::<(), Infallible>(())
            };
            let result: Result<(), Full> = (table.heap.file()).map_ranges(
                blocks.clone(),
                range_blocks as u32,
                work,
                |(mut part, found)| {
                    let met: Vec<Chunk> = std::mem::take(&mut part.chunks);
                    chunks.iter_mut().for_each(|values| values.count(&met));
                    summary.merge(part);
                    findings.merge(found);
                    if summary.size_bytes() > memory_bytes {
                        Err(Full)
                    } else {
                        Ok(())
                    }
                },
            );
            self.remaining = Some(BlockRange::new(summary.blocks().end.0, blocks.end.0))
                .filter(|rest: &BlockRange| result.is_err() && !rest.is_empty());
            self.has_damaged_pages |= !findings.is_empty();
            self.findings.merge(findings);
        }
        let table: Option<&Table<'a>> = self
            .table
            .as_ref()
            .filter(|_| self.context.setting.is_settled);
        for index in &mut self.indexes {
            index.check(self.context, table.map(|table| (table, &summary)));
        }
        if let Some(table) = table {
            let zeroed: ForkFindings = self.find_zeroed(table, &summary);
            self.findings.merge(zeroed);
        }
        summary.values
    }

    fn trees(&self) -> impl Iterator<Item = &IndexCheck<'a>> {
        self.indexes.iter().filter(|index| index.tree.is_some())
    }

    /// Checks some pages, and if they are of one moment with all others, summarizes them.
    fn count(
        &self,
        table: &Table<'_>,
        owner: &ResourceOwner,
        blocks: BlockRange,
    ) -> (RowSummary, ForkFindings) {
        let is_settled: bool = self.context.setting.is_settled;
        let is_sequence: bool = self.relation.kind() == RelationKind::Sequence;
        let has_chunks: bool =
            self.relation.kind() == RelationKind::ToastTable && table.attributes.is_some();
        let trees: Vec<&IndexCheck<'_>> = self.trees().collect();
        let mut summary: RowSummary = match is_settled {
            true => RowSummary::new(&blocks, trees.len()),
            false => RowSummary::default(),
        };
        let mut rows: RowCheck<'_> = table.heap.row_check(table.attributes.as_deref());
        let (mut slots, mut values): (Vec<Slot>, Vec<Value>) = Default::default();
        let mut sums: Vec<u64> = vec![0; trees.len()];
        let mut keys: Vec<Fingerprint> = vec![Fingerprint::default(); trees.len()];
        let visit = |block: BlockNumber, page: &Page| {
            if page.is_new() {
                if is_settled {
                    summary.record_zeroed(block);
                }
                return Ok(());
            }
            check_page(page, is_sequence)?;
            if !is_settled {
                return Ok(());
            }
            slots.clear();
            slots.resize(page.line_pointers().len(), Slot::Unused);
            values.clear();
            sums.fill(0);
            rows.for_each_root(page, |root: Root<'_>| {
                let row: LiveRow<'_> = match root {
                    Root::Live(row) => row,
                    Root::Dead(item) => {
                        slots[item.index()] = Slot::Dead;
                        return Ok(());
                    }
                };
                let mut slot: Slot = Slot::Live;
                for (key, tree) in keys.iter_mut().zip(&trees) {
                    match key_of(&tree.keys, row.fields) {
                        Some(print) => *key = print,
                        None => slot = Slot::Opaque,
                    }
                }
                slots[row.root.index()] = slot;
                for (sum, &key) in sums.iter_mut().zip(&keys) {
                    *sum = sum.wrapping_add(slot.weight(
                        TupleId {
                            block,
                            item: row.root,
                        },
                        key,
                    ));
                }
                match has_chunks {
                    true => Chunk::parse(row.fields).map(|chunk| summary.chunks.push(chunk)),
                    false => table.add_values(block, row, &mut values),
                }
            })?;
            if is_sequence && !slots.contains(&Slot::Live) {
                return Err(VisitError::Page(PageError::Content(
                    "the sequence's row is missing",
                )));
            }
            if slots.contains(&Slot::Opaque) {
                self.has_opaque_rows.store(true, Ordering::Relaxed);
            }
            summary.record(block, &slots, &sums);
            summary.values.append(&mut values);
            Ok(())
        };
        let findings: ForkFindings = table.heap.file().check_pages(owner, blocks, visit);
        (summary, findings)
    }

    /// Reads a TOAST table only to count its rows in `chunks`, and says whether it could read them all.
    pub fn find_chunks(&self, chunks: &mut Values) -> bool {
        let Some(table) = self
            .table
            .as_ref()
            .filter(|_| self.is_readable() && !chunks.is_empty())
        else {
            return false;
        };
        let file: &RelationFile = table.heap.file();
        let mut is_whole: bool = true;
        let work = |owner: &ResourceOwner, range: BlockRange| Ok(self.count(table, owner, range));
        let scan = file.for_each_range(
            file.blocks_from(0),
            work,
            |(part, findings): (RowSummary, ForkFindings)| {
                chunks.count(&part.chunks);
                is_whole &= findings.is_empty();
            },
        );
        scan.is_ok() && is_whole
    }

    pub fn finish(mut self, collector: &mut Collector<'_>) {
        if let Some(table) = &self.table {
            let end: BlockNumber = BlockNumber(table.heap.file().block_count());
            if self.context.setting.is_settled
                && let Some(witness) = self.witness_of_tail(table, end)
            {
                self.findings.add("a lost end", end, || {
                    format!("the file ends before this block, but {witness}")
                });
            }
            collector.add_fork(Some(self.relation), table.heap.file(), self.findings);
        }
        let has_opaque_rows = self.has_opaque_rows.into_inner();
        for index in self.indexes {
            for kind in index.gaps(self.context, has_opaque_rows) {
                collector.add_gap(index.relation, kind);
            }
            index.finish(self.relation, collector);
        }
    }
}
