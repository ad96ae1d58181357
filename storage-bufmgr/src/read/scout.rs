//! Drawing the kernel's read-ahead further along than it would go by itself.
//!
//! Linux reads a cold file in *windows*. It marks the first page of the newest window, and starts the
//! next one when somebody asks for that page, even before it has arrived. A reader that waits for its
//! pages therefore has two windows in flight at most, and the device often none.
//!
//! ```text
//!   reader                                 mark      frontier
//!     v                                     v           v
//!  ===|== window ==|== window ==|== window ==|== window ==|   not asked for yet
//! ```
//!
//! The scout asks for one byte at the mark without waiting, sees how far the frontier has moved, and
//! asks again at the old frontier, where the new mark is. Advice would also start reads, but the kernel
//! serves advice page by page, at four times the processor time of its own read-ahead.
//!
//! The scout touches only pages that the kernel has begun on. So if the marks are elsewhere, nothing
//! happens, and it picks up the trail when the reader next moves the frontier.

use std::io::{self, IoSliceMut};

use storage_page::{BlockNumber, BlockRange, PAGE_SIZE};
use storage_smgr::ForkFile;

const PAGE_BYTES: u64 = PAGE_SIZE as u64;

/// How far ahead of the reads the kernel is drawn.
const LEAD_BYTES_MAX: u64 = 8 << 20;

/// The lead grows with the run so far, which bounds the waste when a scan stops or jumps.
const LEAD_PER_BYTE_READ: u64 = 3;

/// Follows one unbroken run of reads. Positions are bytes from the start of the fork.
#[derive(Debug, Default)]
pub(super) struct Scout {
    bytes_read: u64,
    /// Where the kernel's reads ended when it last looked.
    frontier: u64,
}

impl Scout {
    /// Keeps the kernel ahead of `blocks`, the run's latest read. An error means that it cannot.
    pub fn lead(&mut self, fork: &ForkFile, blocks: &BlockRange) -> io::Result<()> {
        self.bytes_read += u64::from(blocks.block_count()) * PAGE_BYTES;
        let lead: u64 = LEAD_BYTES_MAX.min(LEAD_PER_BYTE_READ * self.bytes_read);
        let goal: u64 = u64::from(blocks.end.0) * PAGE_BYTES + lead;

        self.frontier = self.frontier.max(u64::from(blocks.start.0) * PAGE_BYTES);
        while self.frontier < goal {
            match pass_window(fork, self.frontier)? {
                0 => break,
                bytes => self.frontier += bytes,
            }
        }
        Ok(())
    }
}

/// Trips the mark at `position`, and says how much the kernel had begun on from there.
fn pass_window(fork: &ForkFile, position: u64) -> io::Result<u64> {
    let block: Option<BlockNumber> = u32::try_from(position / PAGE_BYTES).ok().map(BlockNumber);
    let Some(Ok((segment, block_offset))) = block.map(|block: BlockNumber| fork.locate(block))
    else {
        return Ok(0);
    };
    let offset: u64 = block_offset + position % PAGE_BYTES;
    if segment.cached_bytes(offset, 1)? == 0 {
        return Ok(0);
    }
    let begun: u64 = segment.cached_bytes(offset, LEAD_BYTES_MAX)?;
    // Only the asking matters: the byte has usually not arrived.
    let _ = segment.read_cached(&mut [IoSliceMut::new(&mut [0])], offset);
    Ok(begun)
}
