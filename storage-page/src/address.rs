//! Where things are: blocks within a fork, items within a block, and records within the log.
//!
//! PostgreSQL defines the format in `storage/itemptr.h`.

use std::fmt;

/// A page's position in its fork, counted from 0 across all segment files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockNumber(pub u32);

impl BlockNumber {
    /// What links on disk hold when they lead nowhere.
    pub const INVALID: Self = Self(u32::MAX);

    /// The block `count` places further on, or [`Self::INVALID`] if there is none.
    #[inline]
    #[must_use]
    pub const fn plus(self, count: u32) -> Self {
        Self(self.0.saturating_add(count))
    }
}

impl fmt::Display for BlockNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// Adjacent blocks, which iterate in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockRange {
    /// The first block.
    pub start: BlockNumber,
    /// The block after the last.
    pub end: BlockNumber,
}

impl BlockRange {
    /// The blocks from `start` up to, but not including, `end`.
    #[inline]
    pub const fn new(start: u32, end: u32) -> Self {
        Self {
            start: BlockNumber(start),
            end: BlockNumber(end),
        }
    }

    /// How many blocks the range holds.
    #[inline]
    pub const fn block_count(&self) -> u32 {
        self.end.0.saturating_sub(self.start.0)
    }

    /// Whether the range holds no block.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.start.0 >= self.end.0
    }

    /// Removes up to `count` blocks from the front and returns them.
    #[inline]
    #[must_use]
    pub fn split_front(&mut self, count: u32) -> Self {
        let start: BlockNumber = self.start;
        self.start = start.plus(count.min(self.block_count()));
        Self {
            start,
            end: self.start,
        }
    }
}

impl Iterator for BlockRange {
    type Item = BlockNumber;

    #[inline]
    fn next(&mut self) -> Option<BlockNumber> {
        if self.is_empty() {
            return None;
        }
        let block: BlockNumber = self.start;
        self.start.0 += 1;
        Some(block)
    }
}

impl DoubleEndedIterator for BlockRange {
    #[inline]
    fn next_back(&mut self) -> Option<BlockNumber> {
        if self.is_empty() {
            return None;
        }
        self.end.0 -= 1;
        Some(self.end)
    }
}

/// A line pointer's position on its page, counted from 1. PostgreSQL calls it an offset number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemNumber(pub u16);

impl ItemNumber {
    /// The number of the line pointer at `index` in [`Page::line_pointers`](crate::Page::line_pointers).
    #[inline]
    pub const fn from_index(index: usize) -> Self {
        Self((index as u16).wrapping_add(1))
    }

    /// The inverse of [`Self::from_index`]. The invalid item 0 maps past the end of every page.
    #[inline]
    pub const fn index(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

impl fmt::Display for ItemNumber {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A place in the write-ahead log, in bytes since the database was made: PostgreSQL's LSN.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LogPosition(pub u64);

impl LogPosition {
    /// Reads one as PostgreSQL prints it, such as `0/3000148`.
    pub fn parse(text: &str) -> Option<Self> {
        let (high, low) = text.split_once('/')?;
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        Some(Self(half(high)? << 32 | half(low)?))
    }
}

impl fmt::Display for LogPosition {
    /// As PostgreSQL prints an LSN.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

/// The address of a tuple, known as a TID. Addresses sort in file order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TupleId {
    /// The page that holds the tuple.
    pub block: BlockNumber,
    /// Its line pointer on that page.
    pub item: ItemNumber,
}

impl TupleId {
    /// The size of a TID on disk.
    pub const SIZE: usize = 6;

    /// Decodes three 16-bit words: the block's high half, its low half, and the item.
    #[inline]
    pub const fn from_bytes(bytes: [u8; Self::SIZE]) -> Self {
        Self {
            block: BlockNumber(u32::from_le_bytes([bytes[2], bytes[3], bytes[0], bytes[1]])),
            item: ItemNumber(u16::from_le_bytes([bytes[4], bytes[5]])),
        }
    }

    /// The inverse of [`Self::from_bytes`].
    #[inline]
    pub const fn to_bytes(self) -> [u8; Self::SIZE] {
        let (block, item) = (self.block.0.to_le_bytes(), self.item.0.to_le_bytes());
        [block[2], block[3], block[0], block[1], item[0], item[1]]
    }
}

impl fmt::Display for TupleId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "({},{})", self.block, self.item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_never_passes_the_end() {
        let mut range = BlockRange::new(u32::MAX - 5, u32::MAX);
        assert_eq!(range.split_front(3).block_count(), 3);
        assert_eq!(range.split_front(u32::MAX).block_count(), 2);
        assert!(range.split_front(1).is_empty());
    }

    #[test]
    fn a_tuple_id_stores_its_high_half_first() {
        let id = TupleId::from_bytes([1, 0, 2, 0, 3, 0]);
        assert_eq!(id.to_string(), "(65538,3)");
    }

    #[test]
    fn the_invalid_item_passes_through_an_index() {
        assert_eq!(ItemNumber::from_index(ItemNumber(0).index()), ItemNumber(0));
    }
}
