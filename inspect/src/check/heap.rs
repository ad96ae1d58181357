//! The check of a table, TOAST table or sequence, with its indexes.

use std::convert::Infallible;

use access_common::check::{Code, ForkFindings};
use access_common::{Emit, Merge, RangeLength, RelationFile};
use query::Relation;
use storage_page::{BlockNumber, BlockRange};
use storage_readstream::ResourceOwner;

use super::chunks::{Values, Wanted};
use super::collector::Collector;
use super::context::Context;
use super::index::IndexCheck;
use super::rows::{Counted, check_pages, count};
use super::summary::RowSummary;
use super::table::Table;

/// About the most that a page adds to a summary, unless it is full of TOAST pointers.
const SUMMARY_BYTES_PER_PAGE: usize = 256;

pub(super) struct HeapCheck<'a> {
    context: &'a Context<'a>,
    pub relation: Relation<'a>,
    table: Option<Table<'a>>,
    pub indexes: Vec<IndexCheck<'a>>,
    /// The blocks that no summary has covered. `None` when the check is done.
    remaining: Option<BlockRange>,
    has_damaged_pages: bool,
    findings: ForkFindings,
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
        let (mut table, mut sums) = (Table::open(context, relation, collector), 0);
        let columns = context
            .definitions
            .and_then(|all| all.columns(relation).ok());
        let indexes: Vec<_> = indexes
            .filter_map(|index| IndexCheck::open(context, index, (columns, &mut sums), collector))
            .collect();
        if let Some(table) = &mut table {
            indexes
                .iter()
                .flat_map(|index| &index.keys)
                .for_each(|keys| table.add_index(keys));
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

    /// Some of its out-of-line values, as its TOAST table's check takes them.
    pub fn wants<'b>(&'b self, values: &'b Values) -> Option<Wanted<'b>> {
        Some((values, self.table.as_ref()?))
    }

    /// Notes what is wrong with some of its values, now that all of `toast` has been read.
    pub fn report(&mut self, values: Values, toast: Relation<'_>) {
        if let Some(table) = &self.table {
            self.findings.merge(values.report(table, toast));
        }
    }

    /// Summarizes the next blocks, holds the indexes against that, and returns their out-of-line values. The rows of a
    /// TOAST table are counted among the `wanted`.
    pub fn advance(&mut self, wanted: Option<Wanted<'_>>) -> Values {
        let (blocks, is_settled) = (
            self.remaining.take().unwrap_or_default(),
            self.context.setting.is_settled,
        );
        let mut summary = RowSummary::new(
            &BlockRange::default(),
            self.indexes.iter().filter(|it| it.has_sum()).count(),
        );
        if let Some(table) = &self.table {
            let memory_bytes = self.context.memory_bytes;
            let range_blocks = (memory_bytes / SUMMARY_BYTES_PER_PAGE)
                .min(RelationFile::RANGE_BLOCKS as usize) as u32;
            let work = |owner: &ResourceOwner, range, emit: Emit<'_, Counted>| {
                emit(if is_settled {
                    count((table, &self.indexes), wanted, owner, range)
                } else {
                    check_pages(table, owner, range)
                });
                Ok::<(), Infallible>(())
            };
            let mut uncovered: Vec<_> = self
                .indexes
                .iter()
                .map(|_| ForkFindings::default())
                .collect();
            let result = table.heap.file().map_ranges(
                blocks.clone(),
                RangeLength::Shortening(range_blocks),
                work,
                |part: Counted| {
                    wanted.inspect(|(values, _)| values.count(&part.chunks));
                    summary.merge(part.summary);
                    self.has_damaged_pages |= !part.bad_pages.is_empty();
                    self.findings.merge(part.bad_pages);
                    self.findings.merge(part.bad_rows);
                    part.uncovered
                        .into_iter()
                        .for_each(|(position, found)| uncovered[position].merge(found));
                    if summary.size_bytes() > memory_bytes {
                        Err(Full)
                    } else {
                        Ok(())
                    }
                },
            );
            self.indexes
                .iter_mut()
                .zip(uncovered)
                .for_each(|(index, found)| index.missing.merge(found));
            self.remaining = Some(BlockRange::new(summary.blocks().end.0, blocks.end.0))
                .filter(|rest| result.is_err() && !rest.is_empty());
        }
        let table = self.table.as_ref().filter(|_| is_settled);
        for index in &mut self.indexes {
            index.check(self.context, table.map(|table| (table, &summary)));
        }
        if let Some(table) = table {
            let zeroed = self.find_zeroed(table, &summary);
            self.findings.merge(zeroed);
        }
        Values::new(summary.values)
    }

    /// Reads a TOAST table only to count its rows among the `wanted`, and says whether it could read them all.
    pub fn find_chunks(&self, wanted: Wanted<'_>) -> bool {
        let Some(table) = self
            .table
            .as_ref()
            .filter(|_| self.is_readable() && !wanted.0.is_empty())
        else {
            return false;
        };
        let (file, mut is_whole) = (table.heap.file(), true);
        let work =
            |owner: &ResourceOwner, range| Ok(count((table, &[]), Some(wanted), owner, range));
        let scan = file.for_each_range(file.blocks_from(0), work, |part: Counted| {
            wanted.0.count(&part.chunks);
            is_whole &= part.bad_pages.is_empty();
        });
        scan.is_ok() && is_whole
    }

    pub fn finish(mut self, collector: &mut Collector<'_>) {
        let is_settled = self.context.setting.is_settled;
        if let Some(table) = &self.table {
            let end = BlockNumber(table.heap.file().block_count());
            if is_settled && let Some(witness) = self.witness_of_tail(table, end) {
                self.findings.add((Code::LostPage, "a lost end"), end, || {
                    format!("the file ends before this block, but {witness}")
                });
            }
            collector.add_fork(Some(self.relation), table.heap.file(), self.findings);
        }
        for index in self.indexes {
            index.finish(
                self.context,
                (self.relation, self.table.as_ref()),
                collector,
            );
        }
    }
}
