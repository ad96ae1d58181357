//! Making the most of the kernel's page cache.
//!
//! A read that the cache can serve has nothing to overlap with, and is quickest done on the spot. So that
//! is tried first, until the cache turns out not to have the file.
//!
//! The kernel reads a cold file ahead in far larger pieces than a stream does, but only while it sees one
//! unbroken run. So a sequential reader of a cold file also reads the short gaps that the pool has, and
//! throws them away.

use std::io::ErrorKind;

use storage_aio::{IoMethod, Read};
use storage_page::{BlockNumber, BlockRange};
use storage_smgr::Caching;

use crate::BufferPool;

/// For how many reads a file counts as cold after a miss.
const COLD_READS: u32 = 32;

/// The longest gap that is read over: 128 kB.
const GAP_BLOCKS_MAX: u32 = 16;

#[derive(Debug)]
pub(super) struct PageCache {
    is_tried: bool,
    pub is_sequential: bool,
    cold_reads_left: u32,
    previous_end: Option<BlockNumber>,
}

impl PageCache {
    pub fn new(pool: &BufferPool) -> Self {
        // Workers copy and verify on other cores, which is their gain.
        let is_buffered: bool = pool.settings().storage.caching == Caching::Buffered;
        Self {
            is_tried: is_buffered && pool.io_method() != IoMethod::Worker,
            is_sequential: false,
            cold_reads_left: 0,
            previous_end: None,
        }
    }

    /// How many blocks before `start` should be read with it.
    #[inline]
    pub fn gap_before(&self, start: BlockNumber) -> u32 {
        (self
            .previous_end
            .filter(|_| self.is_sequential && self.cold_reads_left > 0))
        .and_then(|end: BlockNumber| start.0.checked_sub(end.0))
        .filter(|&gap: &u32| gap <= GAP_BLOCKS_MAX)
        .unwrap_or(0)
    }

    /// Carries out the read of `blocks` if that takes no waiting, and says whether it has.
    #[inline]
    pub fn serves(&mut self, read: &Read, blocks: BlockRange) -> bool {
        self.previous_end = Some(blocks.end);
        if !self.is_tried || self.cold_reads_left > 0 {
            self.cold_reads_left = self.cold_reads_left.saturating_sub(1);
            return false;
        }
        let Err(error) = read.perform_from_cache() else {
            return true;
        };
        match error.kind() {
            ErrorKind::WouldBlock => self.cold_reads_left = COLD_READS,
            _ => self.is_tried = false,
        }
        false
    }
}
