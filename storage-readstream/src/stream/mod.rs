//! The read stream. A block passes through it from right to left:
//!
//! ```text
//! consumer <- | pinned: cached or being read | pending run | pushback | <- source
//! ```
//!
//! The *pending run* gathers adjacent blocks until they are worth a read. A block that does not
//! continue it waits in *pushback* until the run has been started. Started blocks are *pinned*, in
//! the source's order, and the consumer takes them from the front.
//!
//! While every block is a hit, all three stay empty: the stream pins each block as it is asked for
//! and costs what a plain loop does. Told to keep a distance, it passes hits through a short queue of their own.

mod advice;
mod distance;
mod hits;
mod look_ahead;
mod pending;

use std::collections::VecDeque;
use std::fmt;

use storage_bufmgr::{
    COMBINE_LIMIT_MAX, Caching, Error, InFlight, IoMethod, PendingPin, Pin, PoolFile,
    ResourceOwner, RunReader, Strategy,
};
use storage_page::{BlockNumber, PAGE_SIZE};

use crate::source::Feed;
use crate::{BlockSource, StreamSettings};
use advice::Advice;
use distance::Distance;
use hits::HitQueue;
use look_ahead::Consumer;
use pending::PendingRun;

/// Where the kernel reads ahead too, more than 1 MB of our own only takes memory and processor cache.
const BEHIND_KERNEL_PINS_MAX: usize = 128;

/// How many blocks ahead the processor is asked for a cached page: enough to cover a trip to main memory.
const PREFETCH_BLOCKS: u32 = 6;

/// What one stream has done. The owner's [`PoolStatistics`](crate::PoolStatistics) count blocks,
/// hits and time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamStatistics {
    /// Reads that the consumer has reached, its own and those shared with other readers.
    pub reads: u64,
    /// Those of them that it had to wait for.
    pub waits: u64,
    /// The most reads outstanding at once.
    pub reads_in_flight_max: usize,
    /// The most blocks pinned ahead at once.
    pub pins_max: usize,
    /// The read-ahead distance now, in blocks.
    pub read_ahead_distance: usize,
    /// The combine distance now, in blocks.
    pub combine_distance: usize,
}

/// A started block that the consumer has not taken.
struct Pinned<'a> {
    /// On the first block of each read. Declared first, so that the read ends before its pin does.
    read: Option<InFlight<'a>>,
    pin: PendingPin<'a>,
}

/// Delivers the blocks that a [`BlockSource`] names, pinned and in order, reading ahead as needed.
///
/// Dropping a stream cancels the reads that have not begun and waits for the rest. Forgetting one
/// blocks nobody: it leaks its pins until its owner ends, and its io_uring or workers for good.
pub struct ReadStream<'a, Source: BlockSource> {
    owner: &'a ResourceOwner,
    file: &'a PoolFile,
    feed: Feed<Source>,
    settings: StreamSettings,
    reads_max: usize,
    distance: Distance,
    advice: Option<Advice>,

    pinned: VecDeque<Pinned<'a>>,
    pending: PendingRun,
    pushback: Option<BlockNumber>,
    /// The source's data for every block in the three stages above, in order.
    data: VecDeque<Source::Data>,
    reads_in_flight: usize,
    runs: RunReader<'a>,
    /// Holds the window in place of the three stages, while it is all hits.
    hit_queue: HitQueue<'a, Source::Data>,

    statistics: StreamStatistics,
}

impl<'a, Source: BlockSource> ReadStream<'a, Source> {
    /// A stream of the blocks of `file` that `source` names. Nothing is read until it is asked.
    pub fn new(
        owner: &'a ResourceOwner,
        file: &'a PoolFile,
        source: Source,
        mut settings: StreamSettings,
    ) -> Self {
        settings.combine_limit = settings.combine_limit.clamp(1, COMBINE_LIMIT_MAX);
        let synchronous = owner.pool().io_method() == IoMethod::Sync && !file.is_remote();
        let buffered: bool = owner.pool().settings().storage.caching == Caching::Buffered;
        let advises: bool = synchronous && buffered && !settings.sequential;
        if synchronous && !advises {
            // Nothing could overlap, so more reads in flight would only hold more pins.
            settings.concurrency = 0;
        }

        let mut distance: Distance = Distance::new(
            settings.distance_min as usize,
            pins_max(owner, file, &settings),
            settings.combine_limit as usize,
        );
        if settings.full {
            distance.start_full();
        }
        Self {
            owner,
            file,
            feed: Feed::new(source),
            settings,
            reads_max: settings.concurrency.max(1) as usize,
            distance,
            advice: (advises && settings.concurrency > 0).then(Advice::default),
            pinned: VecDeque::new(),
            pending: PendingRun::default(),
            pushback: None,
            data: VecDeque::new(),
            reads_in_flight: 0,
            runs: RunReader::new(owner, file).sequential(settings.sequential),
            hit_queue: HitQueue::new(),
            statistics: StreamStatistics::default(),
        }
    }

    /// The next block and its data, or `None` when the source has paused or ended and everything
    /// before that has been delivered.
    ///
    /// An error stands in for one block: the stream can carry on with the next.
    #[inline]
    pub fn next_block(&mut self) -> Result<Option<(Pin<'a>, Source::Data)>, Error> {
        if self.data.is_empty() && self.distance.is_minimal() {
            let Some((block, data)) = self.feed.pull() else {
                return self.feed.exhausted();
            };
            if let Some(pin) = self
                .owner
                .pin_cached(self.file, block, self.settings.strategy)
            {
                self.prefetch_after(block);
                return Ok(Some((pin, data)));
            }
            self.pushback = Some(block);
            self.data.push_back(data);
        } else if !self.hit_queue.is_empty() {
            if let Some((pin, data)) = self.turn_hit_queue() {
                return Ok(Some((pin.wait()?, data)));
            }
            self.leave_hit_queue();
        }
        self.next_from_queue()
    }

    /// A page in the pool still has to come from main memory. A sequential stream can guess which page
    /// follows, and asks the processor for its two ends, which nearly every consumer looks at first.
    #[inline]
    fn prefetch_after(&self, block: BlockNumber) {
        if self.settings.sequential {
            let later: BlockNumber = BlockNumber(block.0.wrapping_add(PREFETCH_BLOCKS));
            self.owner.prefetch(self.file, later, [0, PAGE_SIZE - 1]);
        }
    }

    fn next_from_queue(&mut self) -> Result<Option<(Pin<'a>, Source::Data)>, Error> {
        if self.pinned.is_empty()
            && let Err(error) = self.look_ahead(Consumer::Waiting)
        {
            self.skip_pending_block();
            return Err(error);
        }
        let Some(Pinned { read, pin }) = self.pinned.pop_front() else {
            return self.feed.exhausted();
        };
        let data: Source::Data = self.data.pop_front().expect("every block has its data");
        if let Some(read) = read {
            self.finish_read(read, pin.block());
        }
        let pin: Pin<'a> = pin
            .wait()
            .map_err(|error: Error| self.count_bad_pages(error))?;

        // An idle stream that has just lost its distance goes back to the fast path instead. A full
        // pool is no error until the consumer needs the block.
        if !self.distance.is_minimal() {
            let _ = self.look_ahead(Consumer::Served);
            self.board_hit_queue_if_resting();
        }
        Ok(Some((pin, data)))
    }

    fn finish_read(&mut self, read: InFlight<'a>, first_block: BlockNumber) {
        let waited: bool = read.wait();
        self.reads_in_flight -= 1;
        self.distance.after_read(waited);
        self.statistics.reads += 1;
        self.statistics.waits += u64::from(waited);
        if let Some(advice) = &mut self.advice {
            advice.reached(first_block);
        }
    }

    /// Gives up the first block of the pending run, for which no frame was free.
    #[cold]
    fn skip_pending_block(&mut self) {
        self.pending.remove_front(1);
        self.data.pop_front();
    }

    #[cold]
    fn count_bad_pages(&self, mut error: Error) -> Error {
        if let Error::Damaged(damage) = &mut error {
            let mut bad: Vec<BlockNumber> = (self.pinned.iter().map(|entry| &entry.pin))
                .filter(|pin| pin.is_rejected() && pin.block() != damage.block)
                .map(PendingPin::block)
                .collect();
            bad.sort_unstable();
            bad.dedup();
            damage.more_bad_pages = bad.len();
        }
        error
    }

    /// The source. It is ahead of the consumer: to move it elsewhere, [`Self::reset`] as well.
    #[inline]
    pub fn source_mut(&mut self) -> &mut Source {
        &mut self.feed.source
    }

    /// Whether the source's last answer was [`Next::Pause`](crate::Next::Pause). Blocks from before
    /// the pause may still be waiting.
    pub fn is_paused(&self) -> bool {
        self.feed.is_paused()
    }

    /// Lets a paused source be asked again. The stream keeps its distances.
    pub fn resume(&mut self) {
        self.feed.resume();
    }

    /// Forgets everything that was looked ahead to, and lets the source be asked again however it
    /// stopped. The distances start again from one block.
    pub fn reset(&mut self) {
        self.hit_queue = HitQueue::new();
        self.pinned.clear();
        self.runs.release_forwarded();
        self.pending = PendingRun::default();
        self.pushback = None;
        self.data.clear();
        self.reads_in_flight = 0;
        self.distance.restart();
        self.advice = self.advice.take().map(|_| Advice::default());
        self.feed.reopen();
    }

    /// Changes where missing pages get their frames, as a vacuum does when it must hurry.
    pub fn set_strategy(&mut self, strategy: Strategy) {
        self.leave_hit_queue();
        self.settings.strategy = strategy;
        self.distance
            .set_pins_max(pins_max(self.owner, self.file, &self.settings));
    }

    /// What the stream has done so far.
    pub fn statistics(&self) -> StreamStatistics {
        StreamStatistics {
            read_ahead_distance: self.distance.read_ahead,
            combine_distance: self.distance.combine,
            ..self.statistics
        }
    }
}

impl<Source: BlockSource> fmt::Debug for ReadStream<'_, Source> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ReadStream")
            .field("settings", &self.settings)
            .field("statistics", &self.statistics())
            .finish_non_exhaustive()
    }
}

/// Enough pins for every read in flight and the one being consumed, if the owner can spare them.
fn pins_max(owner: &ResourceOwner, file: &PoolFile, settings: &StreamSettings) -> usize {
    let reads: usize = (settings.concurrency as usize).saturating_add(1);
    let mut useful: usize = reads.saturating_mul(settings.combine_limit as usize);
    let is_buffered = owner.pool().settings().storage.caching == Caching::Buffered;
    if settings.sequential && is_buffered && !file.is_remote() {
        useful = useful.min(BEHIND_KERNEL_PINS_MAX);
    }
    (useful.max(settings.distance_min as usize))
        .min(owner.pin_allowance(settings.strategy))
        .max(1)
}
