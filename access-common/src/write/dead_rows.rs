//! The rows that a vacuum is about to remove.
//!
//! Every index entry is looked up here, in no useful order. So this is an array by block, of bitmaps
//! no longer than their highest item needs: two loads, from a few bytes for each page of the table.

use storage_page::{BlockNumber, BlockRange, ItemNumber, TupleId};

/// A set of TIDs, filled in block order.
#[derive(Clone, Debug, Default)]
pub struct DeadRows {
    first_block: u32,
    /// Where each block's bitmap starts in `words`, and last of all where the final one ends.
    starts: Vec<u32>,
    words: Vec<u32>,
    count: u64,
}

impl DeadRows {
    /// Adds the dead items of a block.
    ///
    /// # Panics
    ///
    /// Unless the block comes after all those before.
    pub fn push(&mut self, block: BlockNumber, items: impl IntoIterator<Item = ItemNumber>) {
        if self.starts.is_empty() {
            self.first_block = block.0;
        }
        assert!(block >= self.span().end, "dead rows come in block order");
        let start: usize = self.words.len();
        self.starts
            .resize((block.0 - self.first_block) as usize + 1, start as u32);
        for item in items {
            let word: usize = start + usize::from(item.0 / 32);
            self.words.resize(self.words.len().max(word + 1), 0);
            self.words[word] |= 1 << (item.0 % 32);
            self.count += 1;
        }
        self.starts.push(self.words.len() as u32);
    }

    /// Whether `row` is among them.
    #[inline]
    pub fn contains(&self, row: TupleId) -> bool {
        let word: Option<&u32> = self.bitmap(row.block).get(usize::from(row.item.0 / 32));
        word.is_some_and(|word| word >> (row.item.0 % 32) & 1 != 0)
    }

    #[inline]
    fn bitmap(&self, block: BlockNumber) -> &[u32] {
        let position: usize = block.0.wrapping_sub(self.first_block) as usize;
        match self.starts.get(position..position + 2) {
            Some(&[start, end]) => &self.words[start as usize..end as usize],
            _ => &[],
        }
    }

    /// The blocks that have dead rows, in order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockNumber> {
        self.span().filter(|&block| !self.bitmap(block).is_empty())
    }

    fn span(&self) -> BlockRange {
        let blocks: u32 = self.starts.len().saturating_sub(1) as u32;
        BlockRange::new(self.first_block, self.first_block + blocks)
    }

    /// How many rows there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The memory that it takes.
    pub fn size_bytes(&self) -> usize {
        size_of_val(&*self.starts) + size_of_val(&*self.words)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_holds_what_a_set_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut dead, mut model) = (DeadRows::default(), BTreeSet::new());
        for block in (5..60).filter(|block| block % 7 != 0).map(BlockNumber) {
            let items: BTreeSet<_> = (0..random.u8(..4)).map(|_| random.u16(1..=291)).collect();
            dead.push(block, items.iter().copied().map(ItemNumber));
            model.extend(items.into_iter().map(|item| (block, ItemNumber(item))));
        }
        for block in BlockRange::new(0, 70) {
            for item in (0..400).map(ItemNumber) {
                assert_eq!(
                    dead.contains(TupleId { block, item }),
                    model.contains(&(block, item))
                );
            }
        }
        let blocks: BTreeSet<_> = model.iter().map(|row| row.0).collect();
        assert!(dead.blocks().eq(blocks));
        assert_eq!(dead.count(), model.len() as u64);
    }
}
