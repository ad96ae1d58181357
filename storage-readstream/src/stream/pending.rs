//! The run of adjacent blocks that is being gathered for one read.

use storage_page::{BlockNumber, BlockRange};

#[derive(Debug, Default)]
pub(super) struct PendingRun {
    first: BlockNumber,
    length: u32,
}

impl PendingRun {
    #[inline]
    pub fn len(&self) -> usize {
        self.length as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// Takes `block` if the run is empty or continues there. Only ascending blocks combine.
    #[inline]
    pub fn try_push(&mut self, block: BlockNumber) -> bool {
        if self.is_empty() {
            self.first = block;
        } else if self.first.0.checked_add(self.length) != Some(block.0) {
            return false;
        }
        self.length += 1;
        true
    }

    /// The first `count` blocks.
    pub fn front(&self, count: usize) -> BlockRange {
        BlockRange {
            start: self.first,
            end: self.first.plus(count as u32),
        }
    }

    pub fn remove_front(&mut self, count: usize) {
        self.first = self.first.plus(count as u32);
        self.length -= count as u32;
    }
}
