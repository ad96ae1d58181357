//! Starting one read for a run of adjacent blocks, without waiting for it.

use std::collections::VecDeque;
use std::collections::vec_deque::Drain;

use storage_aio::{IoQueue, Read};
use storage_page::{BlockNumber, BlockRange};

use super::fill::{self, Claim};
use super::page_cache::PageCache;
use crate::frames::Frame;
use crate::{Error, OnDamage, PendingPin, PoolFile, ResourceOwner, Strategy};

/// The most blocks in one read: 1 MB, as in PostgreSQL.
pub const COMBINE_LIMIT_MAX: u32 = 128;

/// Starts reads of runs of blocks in one file.
///
/// A run is split where it meets a block that is cached or already being read. That block's pin has
/// been taken by then, so it is *forwarded*: kept here, for the start that continues the run.
#[derive(Debug)]
pub struct RunReader<'a> {
    owner: &'a ResourceOwner,
    file: &'a PoolFile,
    queue: IoQueue,
    page_cache: PageCache,
    /// Pins on adjacent blocks. Between starts, these are the forwarded ones.
    pins: VecDeque<PendingPin<'a>>,
}

/// The front part of a run, which [`RunReader::start`] has dealt with.
#[derive(Debug)]
#[non_exhaustive]
pub struct StartedRun<'reader, 'a> {
    /// One pin for each block of that part: at least one.
    pub pins: Drain<'reader, PendingPin<'a>>,
    /// The read that is bringing those blocks, if they were not all there.
    pub read: Option<InFlight<'a>>,
}

impl<'a> RunReader<'a> {
    /// A reader with nothing started.
    pub fn new(owner: &'a ResourceOwner, file: &'a PoolFile) -> Self {
        Self {
            owner,
            file,
            queue: owner.pool().0.io.queue(),
            page_cache: PageCache::new(owner.pool()),
            pins: VecDeque::new(),
        }
    }

    /// Says whether its runs ascend through the file with few gaps, so that the kernel's read-ahead
    /// suits them.
    #[must_use]
    pub fn sequential(mut self, is_sequential: bool) -> Self {
        self.page_cache.is_sequential = is_sequential;
        self
    }

    /// Pins the front of `run` and stages one read for it, which [`Self::submit`] sets going.
    ///
    /// The front is one block if that block is cached or already being read. Otherwise it reaches to
    /// the first such block, the end of the segment or the last free frame. An empty `run` counts as
    /// its start alone.
    ///
    /// This fails only if not even one frame is free. Other trouble shows in [`PendingPin::wait`].
    pub fn start(
        &mut self,
        run: BlockRange,
        strategy: Strategy,
    ) -> Result<StartedRun<'_, 'a>, Error> {
        let missing: usize = self.pin_missing(&run, strategy)?;
        let gap: u32 = self.page_cache.gap_before(run.start);
        let (blocks, read) =
            match fill::claim(self.pins.range(..missing), gap, OnDamage::Fail, None) {
                Ok(Some(Claim { read, blocks })) => {
                    let claimed: BlockRange = BlockRange {
                        start: run.start,
                        end: run.start.plus(blocks as u32),
                    };
                    if !self.page_cache.serves(&read) {
                        self.queue.stage(&read);
                    }
                    self.page_cache.follow(&self.file.fork, claimed);
                    (blocks, Some(InFlight::new(self.owner, read, true)))
                }
                Ok(None) => {
                    self.owner.counters().hits += 1;
                    (1, self.join_other_read())
                }
                // Whoever waits for the pin tries the file again, and gets the error in its turn.
                Err(_) => (1, None),
            };
        let pins: Drain<'_, PendingPin<'a>> = self.pins.drain(..blocks);
        Ok(StartedRun { pins, read })
    }

    /// Pins blocks up to and including the first that needs no read, and counts those before it.
    ///
    /// All frames are found before any is claimed, because finding one can block.
    fn pin_missing(&mut self, run: &BlockRange, strategy: Strategy) -> Result<usize, Error> {
        if self
            .pins
            .front()
            .is_some_and(|pin| pin.block() != run.start)
        {
            self.release_forwarded();
        }
        let blocks_max: usize = (run.block_count().clamp(1, COMBINE_LIMIT_MAX))
            .min(self.file.fork.blocks_left_in_segment(run.start))
            as usize;
        for position in 0..blocks_max {
            if position == self.pins.len() {
                let block: BlockNumber = run.start.plus(position as u32);
                match self.owner.reserve(self.file, block, strategy) {
                    Ok(pin) => self.pins.push_back(pin),
                    Err(error) if position == 0 => return Err(error),
                    Err(_) => return Ok(position),
                }
            }
            if !self.pins[position].0.frame().state().needs_read() {
                return Ok(position);
            }
        }
        Ok(blocks_max)
    }

    fn join_other_read(&self) -> Option<InFlight<'a>> {
        let frame: &Frame = self.pins.front()?.0.frame();
        if !frame.state().is_reading() {
            return None;
        }
        Some(InFlight::new(self.owner, frame.latest_read()?, false))
    }

    /// Hands the staged reads to the I/O method, as one batch.
    #[inline]
    pub fn submit(&mut self) {
        self.queue.submit();
    }

    /// How many pins are forwarded. They count against the owner's budget.
    #[inline]
    pub fn forwarded(&self) -> usize {
        self.pins.len()
    }

    /// Drops the forwarded pins, when their run will not be continued.
    pub fn release_forwarded(&mut self) {
        self.pins.clear();
    }
}

/// A read that may not have ended. Dropping one that its holder started cancels it if it has not
/// begun, and otherwise waits for it.
#[derive(Debug)]
pub struct InFlight<'a> {
    owner: &'a ResourceOwner,
    read: Read,
    started_here: bool,
}

impl<'a> InFlight<'a> {
    fn new(owner: &'a ResourceOwner, read: Read, started_here: bool) -> Self {
        Self {
            owner,
            read,
            started_here,
        }
    }

    /// Tells the kernel that the read will come, if nothing has begun it.
    pub fn advise(&self) {
        self.read.advise();
    }

    /// Waits for the read to end, and says whether there was anything to wait for.
    pub fn wait(self) -> bool {
        let must_wait: bool = !self.read.poll();
        if must_wait {
            self.owner.timed(|| self.read.wait());
        }
        must_wait
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if self.started_here {
            self.read.cancel();
        }
    }
}
