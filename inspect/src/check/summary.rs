//! What indexes and TOAST must know of some blocks of a table: two bits for each item, and for each block
//! and B-tree a sum of the fingerprints of its live rows.
//!
//! An index subtracts its entries' fingerprints in whatever order it has them. Where a sum does not come
//! to nothing, the two disagree. A table whose summary would not fit its memory is taken in parts, and its
//! indexes are read once for each.

use std::sync::atomic::{AtomicU64, Ordering};

use access_common::Merge;
use access_common::check::{CheckedKey, Fingerprint};
use storage_page::{BlockNumber, BlockRange, ItemNumber, TupleId};
use types::Varlena;

use super::chunks::{Chunk, Value};

const SLOTS_PER_BYTE: usize = 4;

/// What an item is to an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    /// No entry may lead to it.
    Unused,
    Dead,
    Live,
    /// Live, but some key of it is compressed or out of line, so that only its address is compared.
    Opaque,
}

impl Slot {
    const ALL: [Self; 4] = [Self::Unused, Self::Dead, Self::Live, Self::Opaque];

    /// What a row in this slot, or an entry that leads to it, counts for in its block's sum.
    #[inline]
    pub fn weight(self, row: TupleId, key: Fingerprint) -> u64 {
        match self {
            Self::Live => key.with_row(row).0,
            Self::Opaque => Fingerprint::default().with_row(row).0,
            Self::Unused | Self::Dead => 0,
        }
    }
}

/// The fingerprint of a row's key, unless that would take detoasting.
#[inline]
pub(super) fn key_of(keys: &[CheckedKey], fields: &[Option<Varlena<'_>>]) -> Option<Fingerprint> {
    let mut print: Fingerprint = Fingerprint::default();
    for key in keys {
        if let Some((column, _)) = key.source {
            print = match *fields.get(column)? {
                None => print.with_datum(key, None),
                Some(Varlena::Plain(datum)) => print.with_datum(key, Some(datum)),
                Some(_) => return None,
            };
        }
    }
    Some(print)
}

/// What became of a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It is a finding already, and says nothing of its rows.
    Damaged,
    Zeroed,
    /// Its slots take these bytes.
    Counted {
        start: usize,
        length: u8,
    },
}

#[derive(Debug, Default)]
pub(super) struct RowSummary {
    first: BlockNumber,
    pages: Vec<State>,
    slots: Vec<u8>,
    /// For each B-tree that must hold every row, one for each page.
    sums: Vec<Vec<AtomicU64>>,
    /// The out-of-line values of the live rows.
    pub values: Vec<Value>,
    /// The live rows of a TOAST table, which are taken out range by range.
    pub chunks: Vec<Chunk>,
}

impl RowSummary {
    /// That of `blocks`, all damaged until they are counted.
    pub fn new(blocks: &BlockRange, trees: usize) -> Self {
        let sums = |_| blocks.clone().map(|_| AtomicU64::new(0)).collect();
        Self {
            first: blocks.start,
            pages: vec![State::Damaged; blocks.block_count() as usize],
            sums: (0..trees).map(sums).collect(),
            ..Self::default()
        }
    }

    pub fn blocks(&self) -> BlockRange {
        BlockRange::new(self.first.0, self.first.plus(self.pages.len() as u32).0)
    }

    pub fn size_bytes(&self) -> usize {
        let per_page: usize = size_of::<State>() + self.sums.len() * size_of::<u64>();
        self.pages.len() * per_page + self.slots.len() + self.values.len() * Value::FOOTPRINT_BYTES
    }

    pub fn record_zeroed(&mut self, block: BlockNumber) {
        let position: usize = self.position(block);
        self.pages[position] = State::Zeroed;
    }

    /// Records a sound page's items, in order, and its sum for each tree.
    pub fn record(&mut self, block: BlockNumber, slots: &[Slot], sums: &[u64]) {
        let (position, start): (usize, usize) = (self.position(block), self.slots.len());
        let pack = |four: &[Slot]| {
            four.iter()
                .rfold(0, |byte: u8, &slot| byte << 2 | slot as u8)
        };
        self.slots.extend(slots.chunks(SLOTS_PER_BYTE).map(pack));
        let length: u8 = (self.slots.len() - start) as u8;
        self.pages[position] = State::Counted { start, length };
        for (tree, &sum) in self.sums.iter_mut().zip(sums) {
            *tree[position].get_mut() = sum;
        }
    }

    /// `None` for a block of some other summary.
    #[inline]
    pub fn state(&self, block: BlockNumber) -> Option<State> {
        self.pages.get(self.position(block)).copied()
    }

    /// An item of a page whose state is `Counted`.
    #[inline]
    pub fn slot(&self, start: usize, length: u8, item: ItemNumber) -> Slot {
        let (byte, shift) = (
            item.index() / SLOTS_PER_BYTE,
            2 * (item.index() % SLOTS_PER_BYTE),
        );
        match byte < usize::from(length) {
            true => Slot::ALL[usize::from(self.slots[start + byte] >> shift & 0b11)],
            false => Slot::Unused,
        }
    }

    #[inline]
    pub fn subtract(&self, tree: usize, block: BlockNumber, weight: u64) {
        self.sums[tree][self.position(block)].fetch_sub(weight, Ordering::Relaxed);
    }

    /// A tree's sums as they are now, for [`Self::restore_sums`] before it is read again.
    pub fn sums(&self, tree: usize) -> Vec<u64> {
        let sums = self.sums[tree].iter();
        sums.map(|sum| sum.load(Ordering::Relaxed)).collect()
    }

    pub fn restore_sums(&self, tree: usize, saved: Vec<u64>) {
        for (sum, saved) in self.sums[tree].iter().zip(saved) {
            sum.store(saved, Ordering::Relaxed);
        }
    }

    /// The blocks whose live rows are not what a tree, having been subtracted, holds.
    pub fn unbalanced(&self, tree: usize) -> impl Iterator<Item = BlockNumber> {
        (self.blocks().zip(&self.sums[tree]))
            .filter_map(|(block, sum)| (sum.load(Ordering::Relaxed) != 0).then_some(block))
    }

    #[inline]
    fn position(&self, block: BlockNumber) -> usize {
        block.0.wrapping_sub(self.first.0) as usize
    }
}

impl Merge for RowSummary {
    fn merge(&mut self, later: Self) {
        if self.pages.is_empty() {
            *self = later;
            return;
        }
        let offset: usize = self.slots.len();
        self.pages
            .extend(later.pages.into_iter().map(|state: State| match state {
                State::Counted { start, length } => State::Counted {
                    start: start + offset,
                    length,
                },
                other => other,
            }));
        self.slots.extend(later.slots);
        self.values.extend(later.values);
        for (sums, later) in self.sums.iter_mut().zip(later.sums) {
            sums.extend(later);
        }
    }
}
