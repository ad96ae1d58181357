//! Where in a file its live, dead and free space lie.

use storage_page::{BlockNumber, PAGE_SIZE};

/// A file is mapped in at most this many stretches.
const STRETCHES_MAX: u32 = 256;

/// Some consecutive pages of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stretch {
    /// Their size. All of a file's stretches have the same, but the last.
    pub size_bytes: u64,
    /// What live rows or their index entries take.
    pub live_bytes: u64,
    /// What dead ones take.
    pub dead_bytes: u64,
}

impl Stretch {
    /// The rest, with the pages' own headers.
    pub fn free_bytes(&self) -> u64 {
        (self.size_bytes).saturating_sub(self.live_bytes + self.dead_bytes)
    }
}

/// A file's stretches, while they are being counted.
#[derive(Clone, Debug)]
pub struct SpaceMap {
    blocks_per_stretch: u32,
    stretches: Vec<Stretch>,
}

impl SpaceMap {
    /// A file of this length that is all free.
    pub fn new(block_count: u32) -> Self {
        let blocks_per_stretch: u32 = block_count.div_ceil(STRETCHES_MAX).max(1);
        let starting_at = |first: u32| Stretch {
            size_bytes: u64::from(blocks_per_stretch.min(block_count - first)) * PAGE_SIZE as u64,
            ..Stretch::default()
        };
        let firsts = (0..block_count).step_by(blocks_per_stretch as usize);
        Self {
            blocks_per_stretch,
            stretches: firsts.map(starting_at).collect(),
        }
    }

    /// Counts some of a block's bytes. A block that has been added to the file since is left out.
    pub fn add(&mut self, block: BlockNumber, live_bytes: usize, dead_bytes: usize) {
        let position: usize = (block.0 / self.blocks_per_stretch) as usize;
        if let Some(stretch) = self.stretches.get_mut(position) {
            stretch.live_bytes += live_bytes as u64;
            stretch.dead_bytes += dead_bytes as u64;
        }
    }

    /// The stretches, from the start of the file to its end.
    pub fn into_stretches(self) -> Vec<Stretch> {
        self.stretches
    }
}
