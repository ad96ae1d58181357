//! Checking some pages of a heap, and summarizing their rows for its indexes and its TOAST table.

use access_common::check::{Code, Fingerprint, ForkFindings, RowEntry, Summaries, Summary};
use access_common::{Merge, VisitError};
use access_heap::check::{LiveRow, MapBits, Root, RowCheck, check_page, read_map_bits};
use catalog::RelationKind;
use storage_page::{BlockNumber, BlockRange, Page, PageError, TupleId};
use storage_readstream::ResourceOwner;

use super::chunks::{Assembly, Chunk, Wanted};
use super::index::IndexCheck;
use super::keys::{Fields, Keyed};
use super::summary::{RowSummary, Slot};
use super::table::{Expander, Table};
use super::values::Value;

/// What came of some pages.
#[derive(Default)]
pub(super) struct Counted {
    pub summary: RowSummary,
    /// The pages that say nothing of their rows.
    pub bad_pages: ForkFindings,
    /// What is wrong with the rows of the others.
    pub bad_rows: ForkFindings,
    /// By the position of each index that has summaries, the rows that those do not cover.
    pub uncovered: Vec<(usize, ForkFindings)>,
    /// A TOAST table's rows.
    pub chunks: Vec<Chunk>,
}

/// Checks each page by itself, which holds at any moment.
pub(super) fn check_pages(table: &Table<'_>, owner: &ResourceOwner, blocks: BlockRange) -> Counted {
    let is_sequence = table.relation.kind() == RelationKind::Sequence;
    let visit = |_, page: &Page| match page.is_new() {
        true => Ok(()),
        false => Ok(check_page(page, is_sequence)?),
    };
    Counted {
        bad_pages: table.heap.file().check_pages(owner, blocks, visit),
        ..Counted::default()
    }
}

/// Checks and summarizes pages that are of one moment with all others.
pub(super) fn count(
    (table, indexes): (&Table<'_>, &[IndexCheck<'_>]),
    wanted: Option<Wanted<'_>>,
    owner: &ResourceOwner,
    blocks: BlockRange,
) -> Counted {
    let summed: Vec<_> = indexes.iter().filter(|index| index.has_sum()).collect();
    let map = table.visibility.as_ref().filter(|_| table.limits.is_some());
    let map_bits = map
        .and_then(|map| read_map_bits(map, owner, blocks.clone()).ok())
        .unwrap_or_default();
    let mut counter = Counter {
        table,
        wanted,
        has_chunks: table.relation.kind() == RelationKind::ToastTable && table.attributes.is_some(),
        ranges: indexes
            .iter()
            .enumerate()
            .filter_map(|index| Ranges::read(index, owner, blocks.clone()))
            .collect(),
        summary: RowSummary::new(&blocks, summed.len()),
        sums: vec![0; summed.len()],
        entries: vec![RowEntry::None; summed.len()],
        summed,
        slots: Vec::new(),
        values: Vec::new(),
        bad_rows: ForkFindings::default(),
        assembly: Assembly::default(),
        scratch: Vec::new(),
    };
    let (mut rows, mut expander) = (table.row_check(), table.expander(owner));
    let bad_pages = table
        .heap
        .file()
        .check_pages(owner, blocks.clone(), |block, page| {
            let bits = map_bits
                .get((block.0 - blocks.start.0) as usize)
                .copied()
                .unwrap_or_default();
            counter.add_page((&mut rows, &mut expander), (block, page), bits)
        });
    Counted {
        summary: counter.summary,
        bad_pages,
        bad_rows: counter.bad_rows,
        uncovered: counter
            .ranges
            .into_iter()
            .map(|it| (it.position, it.findings))
            .collect(),
        chunks: counter.assembly.chunks,
    }
}

struct Counter<'a> {
    table: &'a Table<'a>,
    wanted: Option<Wanted<'a>>,
    has_chunks: bool,
    summed: Vec<&'a IndexCheck<'a>>,
    ranges: Vec<Ranges<'a>>,
    summary: RowSummary,
    bad_rows: ForkFindings,
    assembly: Assembly,
    // These are of the page or the row at hand.
    slots: Vec<Slot>,
    sums: Vec<u64>,
    values: Vec<Value>,
    entries: Vec<RowEntry>,
    scratch: Vec<u8>,
}

impl Counter<'_> {
    fn add_page(
        &mut self,
        (rows, expander): (&mut RowCheck<'_>, &mut Expander<'_>),
        (block, page): (BlockNumber, &Page),
        bits: MapBits,
    ) -> Result<(), VisitError> {
        if page.is_new() {
            self.summary.record_zeroed(block);
            return Ok(());
        }
        let is_sequence = self.table.relation.kind() == RelationKind::Sequence;
        check_page(page, is_sequence)?;
        self.slots.clear();
        self.slots.resize(page.line_pointers().len(), Slot::Unused);
        self.values.clear();
        self.sums.fill(0);
        let mut findings = ForkFindings::default();
        let counted = rows.for_each_root(page, |root| match root {
            Root::Live(row) => self.add_row(block, row, expander, &mut findings),
            Root::Dead(item) => {
                self.slots[item.index()] = Slot::Dead;
                Ok(())
            }
        });
        // A transaction from before the table's limit is the cause if its status cannot be read.
        if let (Some(limits), Ok(()) | Err(VisitError::Elsewhere(_))) =
            (self.table.limits, &counted)
        {
            rows.check_versions((block, page), limits, bits, &mut self.bad_rows)?;
        }
        counted?;
        if is_sequence && !self.slots.contains(&Slot::Live) {
            return Err(PageError::Content("the sequence's row is missing").into());
        }
        self.bad_rows.merge(findings);
        self.summary.record(block, &self.slots, &self.sums);
        self.summary.values.append(&mut self.values);
        Ok(())
    }

    #[inline]
    fn add_row(
        &mut self,
        block: BlockNumber,
        row: LiveRow<'_>,
        expander: &mut Expander<'_>,
        findings: &mut ForkFindings,
    ) -> Result<(), &'static str> {
        let [root, place] = [row.root, row.item].map(|item| TupleId { block, item });
        expander.expand(row.fields, |fields| {
            self.slots[row.root.index()] = self.add_keys(root, fields);
            self.ranges
                .iter_mut()
                .for_each(|ranges| ranges.check(self.table, place, fields));
        });
        match self.has_chunks {
            true => self.assembly.add(row.fields, self.wanted),
            false => self.table.rules.check_row(
                (place, row.fields),
                &mut self.scratch,
                &mut self.values,
                findings,
            ),
        }
    }

    #[inline]
    fn add_keys(&mut self, row: TupleId, fields: &Fields<'_>) -> Slot {
        let mut slot = Slot::Live;
        for (position, (entry, index)) in self.entries.iter_mut().zip(&self.summed).enumerate() {
            *entry = index.entry_for(fields).unwrap_or_else(|| {
                self.summary.unsure.insert((position, row.block));
                RowEntry::None
            });
            if *entry == RowEntry::Unknown {
                slot = Slot::Opaque;
                self.summed.iter().for_each(|index| index.miss_key());
            }
        }
        for (sum, entry) in self.sums.iter_mut().zip(&self.entries) {
            *sum = sum.wrapping_add(match *entry {
                RowEntry::Key(key) => slot.weight(row, key),
                RowEntry::Unknown => slot.weight(row, Fingerprint::default()),
                RowEntry::None => 0,
            });
        }
        slot
    }
}

/// The summaries that one index has of some blocks.
struct Ranges<'a> {
    position: usize,
    index: &'a IndexCheck<'a>,
    rules: &'a dyn Summaries,
    /// Those of the blocks still to come, the last first.
    summaries: Vec<Summary>,
    findings: ForkFindings,
}

impl<'a> Ranges<'a> {
    fn read(
        (position, index): (usize, &'a IndexCheck<'a>),
        owner: &ResourceOwner,
        blocks: BlockRange,
    ) -> Option<Self> {
        let (rules, mut findings) = (index.summaries.as_deref()?, ForkFindings::default());
        let mut summaries = rules.read(owner, blocks).unwrap_or_else(|error| {
            findings.add_visit_error(BlockNumber::INVALID, VisitError::Elsewhere(error.into()));
            Vec::new()
        });
        summaries.reverse();
        Some(Self {
            position,
            index,
            rules,
            summaries,
            findings,
        })
    }

    fn check(&mut self, table: &Table<'_>, row: TupleId, fields: &Fields<'_>) {
        while self
            .summaries
            .pop_if(|summary| summary.blocks.end <= row.block)
            .is_some()
        {}
        let (Some(summary), Some(keys)) = (
            self.summaries
                .last()
                .filter(|it| it.blocks.start <= row.block),
            &self.index.keys,
        ) else {
            return;
        };
        match keys.of_row(fields, |values| self.rules.covers(summary, values)) {
            Keyed::Known(true) | Keyed::Excluded => {}
            Keyed::UnknownKey | Keyed::UnknownPredicate => self.index.miss_row(),
            Keyed::Known(false) => {
                self.findings.add((Code::WrongSummary, "a summary that does not cover its rows"), summary.place, || {
                    let (first, table) = (summary.blocks.start, table.relation.name());
                    format!("the live row {row} of {table} is missing from the summary of the range that starts at block {first}")
                });
                self.summaries.pop();
            }
        }
    }
}
