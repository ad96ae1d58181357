//! When to tell the kernel of coming reads, which is the only way for the `sync` method to overlap
//! them.
//!
//! The kernel detects a sequential run once it has seen real reads of it, and advice would only
//! disturb that. So after a jump each read is advised, until the real reads reach the jump.

use storage_page::{BlockNumber, BlockRange};

#[derive(Debug, Default)]
pub(super) struct Advice {
    /// Where the latest read ended.
    expected: Option<BlockNumber>,
    /// The start of the current sequential stretch, while no real read has reached it.
    unreached_jump: Option<BlockNumber>,
}

impl Advice {
    /// Notes a read that was started, and says whether it needs advice.
    pub fn is_needed_for(&mut self, blocks: &BlockRange) -> bool {
        if self.expected != Some(blocks.start) {
            self.unreached_jump = Some(blocks.start);
        }
        self.expected = Some(blocks.end);
        self.unreached_jump.is_some()
    }

    /// Notes that the read starting at `block` has really happened.
    pub fn reached(&mut self, block: BlockNumber) {
        if self.unreached_jump == Some(block) {
            self.unreached_jump = None;
        }
    }
}
