//! Counting the pages that tuples fill when each goes on the last page or a new one.

use storage_page::{PAGE_HEADER_SIZE, PAGE_SIZE, item_space};

use super::MovedValue;
use crate::write::CHUNK_BYTES;

/// A chunk's tuple header, value ID, number and length word.
const CHUNK_OVERHEAD_BYTES: usize = 36;

impl MovedValue {
    /// How many chunks it is cut into.
    pub fn chunk_count(self) -> u32 {
        self.bytes.div_ceil(CHUNK_BYTES as u32)
    }
}

pub(super) struct Packing {
    pub blocks: u64,
    /// On the last page.
    free_bytes: usize,
    reserve_bytes: usize,
}

impl Packing {
    pub fn new(reserve_bytes: usize) -> Self {
        Self {
            blocks: 0,
            free_bytes: 0,
            reserve_bytes,
        }
    }

    #[inline]
    pub fn add(&mut self, tuple_length: usize) {
        let space: usize = item_space(tuple_length);
        if space + self.reserve_bytes > self.free_bytes {
            self.blocks += 1;
            self.free_bytes = PAGE_SIZE - PAGE_HEADER_SIZE;
        }
        self.free_bytes = self.free_bytes.saturating_sub(space);
    }

    pub fn add_chunks(&mut self, value: MovedValue) {
        let bytes: usize = value.bytes as usize;
        for start in (0..bytes).step_by(CHUNK_BYTES) {
            self.add(CHUNK_OVERHEAD_BYTES + CHUNK_BYTES.min(bytes - start));
        }
    }
}
