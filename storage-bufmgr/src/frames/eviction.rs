//! Which frame to reuse.
//!
//! The clock sweep approximates "least recently used" without a shared list: a hit raises a small
//! counter in the frame, and a hand that goes round lowers it and takes the first frame at zero.
//!
//! A large scan would push every useful page out that way, so it recycles a ring of its own frames.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::frame::USES_MAX;
use super::{Frame, FrameId};

/// Passes over all frames before the pool counts as exhausted.
const LAST_RESORT_PASSES: usize = 3;

/// A ring starts recycling at this size, 256 kB, which still fits in a processor's cache.
const RING_FRAMES_MIN: usize = 32;

/// Room in a ring for the pages that a consumer holds behind the look-ahead: its current one and the
/// one before. Without it, a full window would push a frame out of the ring on every round.
const CONSUMER_FRAMES: usize = 2;

/// Where a reader's missing pages get their frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// From the whole pool, for pages that may be wanted again.
    #[default]
    Normal,
    /// From the owner's ring, for pages that are read or written once. They displace little else.
    BulkRead,
}

impl Strategy {
    /// How far a pin may raise a page's usage count.
    #[inline]
    pub(super) fn uses_max(self) -> u64 {
        match self {
            Self::Normal => USES_MAX,
            Self::BulkRead => 1,
        }
    }
}

/// Aligned so that moving the hand does not disturb the fields that every lookup reads.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Clock {
    hand: AtomicUsize,
}

impl Clock {
    pub fn seize_victim(&self, frames: &[Frame]) -> Option<FrameId> {
        let mut steps_left: usize = frames.len();
        while steps_left > 0 {
            let index: usize = self.hand.fetch_add(1, Ordering::Relaxed) % frames.len();
            if frames[index].seize(0) {
                return Some(FrameId(index as u32));
            }
            steps_left = if frames[index].age() {
                frames.len()
            } else {
                steps_left - 1
            };
        }
        (0..LAST_RESORT_PASSES).find_map(|_| seize_any(frames))
    }
}

/// Threads share the hand, so one of them can be unlucky for a whole round. This looks at every
/// frame, and finishes the reads that nobody is waiting for.
#[cold]
fn seize_any(frames: &[Frame]) -> Option<FrameId> {
    std::thread::yield_now();
    let index: usize = frames.iter().position(|frame: &Frame| {
        if !frame.state().is_pinned()
            && let Some(read) = frame.latest_read()
        {
            read.wait();
        }
        frame.seize(USES_MAX)
    })?;
    Some(FrameId(index as u32))
}

/// The frames that one owner's bulk reads have used, oldest first.
///
/// The ring grows only when its oldest frame is still busy, so it is as large as the look-ahead
/// needs and no larger.
#[derive(Debug)]
pub(crate) struct Ring {
    members: VecDeque<FrameId>,
    capacity: usize,
}

impl Ring {
    /// A ring for an owner with `budget` pins. Its look-ahead gets at most an eighth of the pool.
    pub fn new(pool_pages: usize, budget: usize) -> Self {
        Self {
            members: VecDeque::new(),
            capacity: (budget + RING_FRAMES_MIN).min(pool_pages / 8 + CONSUMER_FRAMES),
        }
    }

    /// The writer's ring, which bulk writes and vacuums share. It also holds the pages that wait to
    /// be written, and the longer they can wait, the fewer times the log is flushed for them.
    pub fn for_writer(pool_pages: usize) -> Self {
        Self::new(pool_pages, pool_pages)
    }

    /// The most frames that look-ahead can pin without outgrowing the ring.
    pub fn pin_allowance(&self) -> usize {
        self.capacity - CONSUMER_FRAMES
    }

    pub(super) fn seize_victim(&mut self, frames: &[Frame], clock: &Clock) -> Option<FrameId> {
        let recycled: Option<FrameId> = self.recycle_oldest(frames);
        let victim: FrameId = recycled.or_else(|| clock.seize_victim(frames))?;
        self.members.push_back(victim);
        Some(victim)
    }

    fn recycle_oldest(&mut self, frames: &[Frame]) -> Option<FrameId> {
        if self.members.len() < RING_FRAMES_MIN.min(self.capacity) {
            return None;
        }
        if self.members.len() >= self.capacity {
            // Pages that wait to be written will be free again soon, and keep their places.
            let awaits_write = |id: &&FrameId| frames[id.index()].state().is_dirty_and_used_once();
            self.members
                .rotate_left(self.members.iter().take_while(awaits_write).count());
        }
        let oldest: &Frame = &frames[self.members.front()?.index()];
        if oldest.seize(Strategy::BulkRead.uses_max()) {
            return self.members.pop_front();
        }
        // An idle frame that cannot be seized has found other users, and leaves the ring to them.
        if !oldest.state().is_in_use() || self.members.len() >= self.capacity {
            self.members.pop_front();
        }
        None
    }
}
