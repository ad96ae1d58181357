//! What indexes and TOAST must know of some blocks of a table: two bits for each item, and for each block
//! and index a sum of the fingerprints of its live rows.
//!
//! An index adds up its entries' fingerprints in whatever order it has them. If the totals differ, it is read again and
//! subtracts each from its block's sum. Where that does not come to nothing, the two disagree. A table whose
//! summary would not fit its memory is taken in parts, and its indexes are read once for each.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use access_common::Merge;
use access_common::check::Fingerprint;
use storage_page::{BlockNumber, BlockRange, ItemNumber, TupleId};

use super::chunks::FOOTPRINT_BYTES;
use super::values::Value;

const SLOTS_PER_BYTE: usize = 4;

/// What an item is to an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    /// No entry may lead to it.
    Unused = 0b00,
    Dead = 0b01,
    Live = 0b10,
    /// Live, but some key of it cannot be worked out, so that only its address is compared.
    Opaque = 0b11,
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
    /// For each index whose rows are known, one for each page.
    sums: Vec<Vec<AtomicU64>>,
    /// Each of those indexes, with the blocks that have a row which it may or may not hold.
    pub unsure: BTreeSet<(usize, BlockNumber)>,
    /// The out-of-line values of the live rows.
    pub values: Vec<Value>,
}

impl RowSummary {
    /// That of `blocks`, all damaged until they are counted.
    pub fn new(blocks: &BlockRange, indexes: usize) -> Self {
        let sums = |_| blocks.clone().map(|_| AtomicU64::new(0)).collect();
        Self {
            first: blocks.start,
            pages: vec![State::Damaged; blocks.block_count() as usize],
            sums: (0..indexes).map(sums).collect(),
            ..Self::default()
        }
    }

    pub fn blocks(&self) -> BlockRange {
        BlockRange::new(self.first.0, self.first.plus(self.pages.len() as u32).0)
    }

    pub fn size_bytes(&self) -> usize {
        let per_page: usize = size_of::<State>() + self.sums.len() * size_of::<u64>();
        self.pages.len() * per_page
            + self.slots.len()
            + self.values.len() * FOOTPRINT_BYTES
            + self.unsure.len() * size_of::<(usize, BlockNumber)>()
    }

    pub fn record_zeroed(&mut self, block: BlockNumber) {
        let position: usize = self.position(block);
        self.pages[position] = State::Zeroed;
    }

    /// Records a sound page's items, in order, and its sum for each index.
    pub fn record(&mut self, block: BlockNumber, slots: &[Slot], sums: &[u64]) {
        let (position, start): (usize, usize) = (self.position(block), self.slots.len());
        let pack = |four: &[Slot]| {
            four.iter()
                .rfold(0, |byte: u8, &slot| byte << 2 | slot as u8)
        };
        let (fours, rest) = slots.as_chunks::<SLOTS_PER_BYTE>();
        self.slots.extend(fours.iter().map(|four| pack(four)));
        self.slots.extend((!rest.is_empty()).then(|| pack(rest)));
        let length: u8 = (self.slots.len() - start) as u8;
        self.pages[position] = State::Counted { start, length };
        for (index, &sum) in self.sums.iter_mut().zip(sums) {
            *index[position].get_mut() = sum;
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

    /// Whether no item is dead or opaque.
    pub fn has_only_live_rows(&self) -> bool {
        const LOW_BITS: u8 = 0b0101_0101;
        self.slots.iter().fold(0, |all, four| all | four) & LOW_BITS == 0
    }

    /// More than any [`Self::slot_number`].
    pub fn slot_count(&self) -> usize {
        self.slots.len() * SLOTS_PER_BYTE
    }

    /// Tells an item in use from all others.
    #[inline]
    pub fn slot_number(start: usize, item: ItemNumber) -> usize {
        start * SLOTS_PER_BYTE + item.index()
    }

    #[inline]
    pub fn subtract(&self, index: usize, block: BlockNumber, weight: u64) {
        self.sums[index][self.position(block)].fetch_sub(weight, Ordering::Relaxed);
    }

    /// An index's sums as they are now, for [`Self::restore_sums`] before it is read again.
    pub fn sums(&self, index: usize) -> Vec<u64> {
        let sums = self.sums[index].iter();
        sums.map(|sum| sum.load(Ordering::Relaxed)).collect()
    }

    pub fn restore_sums(&self, index: usize, saved: &[u64]) {
        for (sum, &saved) in self.sums[index].iter().zip(saved) {
            sum.store(saved, Ordering::Relaxed);
        }
    }

    /// The blocks whose live rows are not what an index, having been subtracted, holds.
    pub fn unbalanced(&self, index: usize) -> impl Iterator<Item = BlockNumber> {
        (self.blocks().zip(&self.sums[index]))
            .filter_map(|(block, sum)| (sum.load(Ordering::Relaxed) != 0).then_some(block))
            .filter(move |&block| !self.unsure.contains(&(index, block)))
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
        self.unsure.extend(later.unsure);
        for (sums, later) in self.sums.iter_mut().zip(later.sums) {
            sums.extend(later);
        }
    }
}
