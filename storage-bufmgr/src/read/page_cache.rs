//! Making the most of the kernel's page cache.
//!
//! A read that the cache can serve has nothing to overlap with, and is quickest done on the spot. So that
//! is tried first, until the cache turns out not to have the file.
//!
//! The kernel reads a cold file ahead in far larger pieces than a stream does, but only while it sees one
//! unbroken run. So a sequential reader of a cold file also reads the short gaps that the pool has, and
//! throws them away. And it sends a [`Scout`] ahead, so that the kernel has several pieces in flight.

use std::io::ErrorKind;

use storage_aio::{IoMethod, Read};
use storage_page::{BlockNumber, BlockRange};
use storage_smgr::{Caching, ForkFile};

use super::scout::Scout;
use crate::{BufferPool, PoolSettings};

/// For how many reads a file counts as cold after a miss.
const COLD_READS: u32 = 32;

/// The longest gap that is read over: 128 kB.
const GAP_BLOCKS_MAX: u32 = 16;

#[derive(Debug)]
pub(super) struct PageCache {
    is_tried: bool,
    has_missed: bool,
    pub is_sequential: bool,
    cold_reads_left: u32,
    previous_end: Option<BlockNumber>,
    scout: Option<Scout>,
}

impl PageCache {
    pub fn new(pool: &BufferPool) -> Self {
        let settings: &PoolSettings = pool.settings();
        let is_buffered: bool = settings.storage.caching == Caching::Buffered;
        Self {
            // Workers copy and verify on other cores, which is their gain.
            is_tried: is_buffered && pool.io_method() != IoMethod::Worker,
            has_missed: false,
            is_sequential: false,
            cold_reads_left: 0,
            previous_end: None,
            // Whoever limits the rate does not want the device kept busy.
            scout: (is_buffered && settings.io.rate_max.is_none()).then(Scout::default),
        }
    }

    /// How many blocks before `start` should be read with it.
    #[inline]
    pub fn gap_before(&self, start: BlockNumber) -> u32 {
        match self.is_sequential && self.cold_reads_left > 0 {
            true => self.short_gap_before(start).unwrap_or(0),
            false => 0,
        }
    }

    /// The blocks between the previous read and `start`, unless that is a jump.
    #[inline]
    fn short_gap_before(&self, start: BlockNumber) -> Option<u32> {
        let gap: u32 = start.0.checked_sub(self.previous_end?.0)?;
        (gap <= GAP_BLOCKS_MAX).then_some(gap)
    }

    /// Carries out `read` if that takes no waiting, and says whether it has.
    #[inline]
    pub fn serves(&mut self, read: &Read) -> bool {
        if !self.is_tried || self.cold_reads_left > 0 {
            self.cold_reads_left = self.cold_reads_left.saturating_sub(1);
            return false;
        }
        let Err(error) = read.perform_from_cache() else {
            return true;
        };
        match error.kind() {
            ErrorKind::WouldBlock => (self.has_missed, self.cold_reads_left) = (true, COLD_READS),
            _ => self.is_tried = false,
        }
        false
    }

    /// Notes that `blocks` of `fork` are being read.
    #[inline]
    pub fn follow(&mut self, fork: &ForkFile, blocks: BlockRange) {
        let has_jumped: bool = self.short_gap_before(blocks.start).is_none();
        self.previous_end = Some(blocks.end);
        let may_be_cold: bool = self.has_missed || !self.is_tried;
        if let Some(scout) = &mut self.scout
            && self.is_sequential
            && may_be_cold
        {
            if has_jumped {
                *scout = Scout::default();
            }
            if scout.lead(fork, &blocks).is_err() {
                self.scout = None;
            }
        }
    }
}
