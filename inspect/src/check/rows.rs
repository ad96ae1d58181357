//! Checking some pages of a heap, and summarizing their rows for its indexes and its TOAST table.

use access_common::check::{Fingerprint, ForkFindings, RowEntry};
use access_common::{Merge, VisitError};
use access_heap::check::{LiveRow, MapBits, PlainRows, Root, RowCheck, check_page, read_map_bits};
use catalog::RelationKind;
use storage_page::{BlockNumber, BlockRange, ItemNumber, Page, PageError, TupleId};
use storage_readstream::ResourceOwner;
use types::Varlena;

use super::chunks::{Assembly, Chunk, Wanted};
use super::index::IndexCheck;
use super::keys::Fields;
use super::ranges::Ranges;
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
        keys: Vec::new(),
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
    keys: Vec<Fingerprint>,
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
        self.slots.clear();
        self.slots.resize(page.line_pointers().len(), Slot::Unused);
        if !is_sequence
            && !self.has_chunks
            && let Some(plain) = rows.plain_rows((block, page), self.table.limits, bits)
            && self.add_plain_rows(block, &plain).is_some()
        {
            return Ok(());
        }
        check_page(page, is_sequence)?;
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

    /// Takes a page a column at a time. It declines, and notes nothing, if a value is bad or a key cannot be told.
    fn add_plain_rows(&mut self, block: BlockNumber, rows: &PlainRows<'_>) -> Option<()> {
        self.table.rules.accept_all(rows).then_some(())?;
        let id = |item| TupleId { block, item };
        let mut by_row = Vec::new();
        for (sum, index) in self.sums.iter_mut().zip(&self.summed) {
            self.keys.clear();
            self.keys.resize(rows.live.len(), Fingerprint::default());
            *sum = 0;
            if index.keys_for(rows, &mut self.keys).is_none() {
                by_row.push((sum, index));
                continue;
            }
            let weights = rows
                .live
                .iter()
                .zip(&self.keys)
                .map(|(&[root, _], &key)| Slot::Live.weight(id(root), key));
            *sum = weights.fold(0, u64::wrapping_add);
        }
        if !by_row.is_empty() {
            for_each_row(rows, |[root, _], fields| {
                for (sum, index) in &mut by_row {
                    match index.entry_for(fields)? {
                        RowEntry::Key(key) => {
                            **sum = sum.wrapping_add(Slot::Live.weight(id(root), key))
                        }
                        RowEntry::None => {}
                        RowEntry::Unknown => return None,
                    }
                }
                Some(())
            })?;
        }
        if !self.ranges.is_empty() {
            for_each_row(rows, |[_, item], fields| {
                self.ranges
                    .iter_mut()
                    .for_each(|it| it.check(self.table, id(item), fields));
                Some(())
            });
        }
        rows.live
            .iter()
            .for_each(|[root, _]| self.slots[root.index()] = Slot::Live);
        rows.dead
            .iter()
            .for_each(|root| self.slots[root.index()] = Slot::Dead);
        self.summary.record(block, &self.slots, &self.sums);
        Some(())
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

fn for_each_row(
    rows: &PlainRows<'_>,
    mut visit: impl FnMut([ItemNumber; 2], &Fields<'_>) -> Option<()>,
) -> Option<()> {
    let mut fields = Vec::new();
    rows.live
        .iter()
        .enumerate()
        .try_for_each(|(number, &items)| {
            fields.clear();
            fields.extend(rows.row(number).map(|it| it.map(Varlena::Plain)));
            visit(items, &fields)
        })
}
