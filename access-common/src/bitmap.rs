//! Sets of TIDs, which turn an index's matches into one pass over the table in file order.
//!
//! A page is kept *exactly*, as a bit for each item, or *lossily*, as one bit that stands for all its
//! items. Past a memory limit exact pages become lossy. The set then holds too much, never too
//! little, so whoever scans it tests the rows of lossy pages again.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use storage_page::{BlockNumber, ItemNumber, TupleId};

use crate::{Error, TidSource};

/// Enough bits for the 291 items that a table's page can have.
const ITEM_WORDS: usize = 5;

/// What an exact page costs, in a hash table that may be little more than half full.
const EXACT_PAGE_BYTES: usize = 2 * size_of::<(BlockNumber, ItemSet)>();

/// Lossy pages are kept in groups of adjacent ones, a word for each group.
const GROUP_BLOCKS: u32 = u64::BITS;

/// Some items of one page, which iterate in ascending order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ItemSet([u64; ITEM_WORDS]);

impl ItemSet {
    /// `None` if some item is out of range.
    fn of(ids: &[TupleId]) -> Option<Self> {
        let mut set: Self = Self::default();
        for id in ids {
            *set.0.get_mut(id.item.index() / 64)? |= 1 << (id.item.index() % 64);
        }
        Some(set)
    }

    fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        self.0 = std::array::from_fn(|word: usize| operation(self.0[word], other.0[word]));
    }

    /// The items.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = ItemNumber> {
        let (mut word, mut bits): (usize, u64) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let index: usize = 64 * word + bits.trailing_zeros() as usize;
            bits &= bits - 1;
            Some(ItemNumber::from_index(index))
        })
    }
}

#[inline]
fn set_bits(mut word: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        let lowest: Option<u32> = (word != 0).then(|| word.trailing_zeros());
        word &= word.wrapping_sub(1);
        lowest
    })
}

/// What a bitmap holds of one page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageItems {
    /// These items.
    Exact(ItemSet),
    /// Any of its items.
    All,
}

/// A set of TIDs in bounded memory. Past its limit, it keeps some pages *lossily*, as if it held all
/// their tuples.
#[derive(Clone, Debug)]
pub struct TidBitmap {
    /// No page is both here and in `lossy`.
    exact: HashMap<BlockNumber, ItemSet>,
    lossy: BTreeMap<u32, u64>,
    exact_pages_max: usize,
}

impl TidBitmap {
    /// An empty set whose exact pages take about `memory_bytes` at most. Lossy pages come on top, at
    /// about three bits for each page of the table.
    pub fn new(memory_bytes: usize) -> Self {
        Self {
            exact: HashMap::new(),
            lossy: BTreeMap::new(),
            exact_pages_max: (memory_bytes / EXACT_PAGE_BYTES).max(1),
        }
    }

    /// Adds TIDs. It is quickest when those of one page come together.
    pub fn add(&mut self, ids: &[TupleId]) {
        for same_page in ids.chunk_by(|left, right| left.block == right.block) {
            let items: PageItems = ItemSet::of(same_page).map_or(PageItems::All, PageItems::Exact);
            self.add_page(same_page[0].block, items);
        }
    }

    /// Adds everything that a search finds.
    pub fn add_all(&mut self, source: &mut impl TidSource) -> Result<(), Error> {
        let mut batch: Vec<TupleId> = Vec::new();
        while source.next_batch(&mut batch)? {
            self.add(&batch);
            batch.clear();
        }
        Ok(())
    }

    /// OR: adds everything in `other`.
    pub fn union(&mut self, other: Self) {
        other
            .into_pages()
            .for_each(|(block, items)| self.add_page(block, items));
    }

    /// AND: keeps only what `other` may hold too.
    pub fn intersect(&mut self, other: &Self) {
        self.exact
            .retain(
                |block: &BlockNumber, items: &mut ItemSet| match other.exact.get(block) {
                    Some(other_items) => {
                        items.combine(other_items, |left, right| left & right);
                        *items != ItemSet::default()
                    }
                    None => other.is_lossy(*block),
                },
            );
        // Where only this side is lossy, the other side's items are the better bound.
        let narrowed: Vec<(&BlockNumber, &ItemSet)> = other
            .exact
            .iter()
            .filter(|(block, _)| self.is_lossy(**block))
            .collect();
        self.lossy.retain(|group: &u32, blocks: &mut u64| {
            *blocks &= other.lossy.get(group).unwrap_or(&0);
            *blocks != 0
        });
        for (&block, &items) in narrowed {
            self.add_page(block, PageItems::Exact(items));
        }
    }

    /// Whether it holds `id`, or has that page as a lossy one.
    pub fn may_contain(&self, id: TupleId) -> bool {
        match self.exact.get(&id.block) {
            Some(items) => items.iter().any(|item: ItemNumber| item == id.item),
            None => self.is_lossy(id.block),
        }
    }

    /// The pages, in file order.
    pub fn into_pages(self) -> impl Iterator<Item = (BlockNumber, PageItems)> {
        let mut exact: Vec<(BlockNumber, ItemSet)> = self.exact.into_iter().collect();
        exact.sort_unstable_by_key(|&(block, _)| block);
        let mut exact = exact.into_iter().peekable();
        let blocks_of = |(group, blocks): (u32, u64)| {
            set_bits(blocks).map(move |bit| BlockNumber(group * GROUP_BLOCKS + bit))
        };
        let mut lossy = self.lossy.into_iter().flat_map(blocks_of).peekable();
        std::iter::from_fn(move || {
            match lossy.next_if(|block| {
                exact
                    .peek()
                    .is_none_or(|(next_exact, _)| block < next_exact)
            }) {
                Some(block) => Some((block, PageItems::All)),
                None => exact
                    .next()
                    .map(|(block, items)| (block, PageItems::Exact(items))),
            }
        })
    }

    fn is_lossy(&self, block: BlockNumber) -> bool {
        let blocks: Option<&u64> = self.lossy.get(&(block.0 / GROUP_BLOCKS));
        blocks.is_some_and(|blocks| blocks >> (block.0 % GROUP_BLOCKS) & 1 != 0)
    }

    fn add_page(&mut self, block: BlockNumber, items: PageItems) {
        match items {
            PageItems::All => self.make_lossy(block),
            PageItems::Exact(_) if self.is_lossy(block) => {}
            PageItems::Exact(items) => {
                self.exact
                    .entry(block)
                    .or_default()
                    .combine(&items, |left, right| left | right);
                if self.exact.len() > self.exact_pages_max {
                    self.shed_exact_pages();
                }
            }
        }
    }

    fn make_lossy(&mut self, block: BlockNumber) {
        self.exact.remove(&block);
        *self.lossy.entry(block.0 / GROUP_BLOCKS).or_default() |= 1 << (block.0 % GROUP_BLOCKS);
    }

    /// Gives up the fuller half of the exact pages: their rows were nearly all to be read anyway.
    #[cold]
    fn shed_exact_pages(&mut self) {
        let fullness = |items: &ItemSet| items.0.iter().map(|word| word.count_ones()).sum::<u32>();
        let mut pages: Vec<(u32, BlockNumber)> = self
            .exact
            .iter()
            .map(|(&block, items)| (fullness(items), block))
            .collect();
        let kept: usize = pages.len() / 2;
        pages.select_nth_unstable(kept);
        pages[kept..]
            .iter()
            .for_each(|&(_, block)| self.make_lossy(block));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn random_set(random: &mut fastrand::Rng, memory: usize) -> (TidBitmap, BTreeSet<TupleId>) {
        let id = |random: &mut fastrand::Rng| TupleId {
            block: BlockNumber(random.u32(..200)),
            item: ItemNumber([1, 2, 64, 65, 291][random.usize(..5)]),
        };
        let ids: Vec<TupleId> = (0..random.usize(..400)).map(|_| id(random)).collect();
        let mut bitmap = TidBitmap::new(memory);
        bitmap.add(&ids);
        (bitmap, ids.into_iter().collect())
    }

    #[test]
    fn and_and_or_never_lose_a_member_and_are_exact_given_the_memory() {
        for seed in 0..400 {
            let mut random = fastrand::Rng::with_seed(seed);
            let memory = [0, 2_000, 1 << 20][seed as usize % 3];
            let (mut bitmap, mut model) = random_set(&mut random, memory);
            for _ in 0..3 {
                let (other, other_model) = random_set(&mut random, memory);
                if random.bool() {
                    bitmap.union(other);
                    model.extend(other_model);
                } else {
                    bitmap.intersect(&other);
                    model.retain(|id| other_model.contains(id));
                }
                assert!(bitmap.exact.len() <= bitmap.exact_pages_max, "seed {seed}");
            }

            assert!(
                model.iter().all(|&id| bitmap.may_contain(id)),
                "seed {seed}"
            );
            let pages: Vec<_> = bitmap.into_pages().collect();
            assert!(
                pages.is_sorted_by(|left, right| left.0 < right.0),
                "seed {seed}"
            );
            let mut held = BTreeSet::new();
            for (block, items) in pages {
                match items {
                    PageItems::Exact(items) => {
                        held.extend(items.iter().map(|item| TupleId { block, item }))
                    }
                    PageItems::All => held.extend((1..=291).map(|item| TupleId {
                        block,
                        item: ItemNumber(item),
                    })),
                }
            }
            assert!(held.is_superset(&model), "seed {seed}");
            assert!(memory < 1 << 20 || held == model, "seed {seed}");
        }
    }
}
