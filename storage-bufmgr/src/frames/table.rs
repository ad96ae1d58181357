//! Finds the frame that holds a page: a chained hash table whose links live in the frames.
//!
//! Lookups take no lock. One that races with a change can be led into the wrong chain, but then it
//! only misses, and a miss is checked again under the lock before anything is inserted.
//!
//! Adjacent blocks get adjacent buckets, so a scan walks the table as it would an array. Unlike an
//! array per file, the table's size depends on the pool alone.

use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::{Frame, FrameId, Strategy, Tag};

/// Blocks are hashed in groups of `1 << GROUP_BITS`, and keep their order within a group.
const GROUP_BITS: u32 = 6;
const LOCKS: usize = 128;

/// A lookup without the lock could follow moving links for ever. Real chains are far shorter.
const UNLOCKED_HOPS_MAX: usize = 64;

/// A link holds a frame's number plus one, so that 0 ends a chain.
#[inline]
fn follow(link: &AtomicU32) -> Option<FrameId> {
    link.load(Ordering::Acquire).checked_sub(1).map(FrameId)
}

#[derive(Default)]
#[repr(align(64))]
struct PaddedLock(Mutex<()>);

pub(super) struct PageTable {
    /// A power of two of them.
    buckets: Box<[AtomicU32]>,
    locks: Box<[PaddedLock]>,
}

impl PageTable {
    pub fn new(frames: usize) -> Self {
        let buckets: usize = (2 * frames).next_power_of_two();
        Self {
            buckets: (0..buckets).map(|_| AtomicU32::new(0)).collect(),
            locks: (0..LOCKS).map(|_| PaddedLock::default()).collect(),
        }
    }

    #[inline]
    fn bucket_of(&self, tag: Tag) -> usize {
        let group: u64 = (tag.0 >> GROUP_BITS).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let within_group: u64 = tag.0 & ((1 << GROUP_BITS) - 1);
        (group + within_group) as usize & (self.buckets.len() - 1)
    }

    fn lock(&self, bucket: usize) -> MutexGuard<'_, ()> {
        self.locks[(bucket >> GROUP_BITS) % LOCKS].0.lock()
    }

    #[inline]
    fn chain(&self, frames: &[Frame], bucket: usize) -> impl Iterator<Item = FrameId> {
        let first: Option<FrameId> = follow(&self.buckets[bucket]);
        std::iter::successors(first, |id: &FrameId| follow(&frames[id.index()].next))
    }

    /// The first frame in the chain for `tag`. Chains are so short that it is nearly always the one.
    #[inline]
    pub fn guess(&self, tag: Tag) -> Option<FrameId> {
        follow(&self.buckets[self.bucket_of(tag)])
    }

    #[inline]
    pub fn contains(&self, frames: &[Frame], tag: Tag) -> bool {
        let mut chain = self
            .chain(frames, self.bucket_of(tag))
            .take(UNLOCKED_HOPS_MAX);
        chain.any(|id: FrameId| frames[id.index()].tag() == tag)
    }

    /// Pins the frame that holds `tag`, without taking a lock.
    #[inline]
    pub fn pin(&self, frames: &[Frame], tag: Tag, strategy: Strategy) -> Option<FrameId> {
        self.chain(frames, self.bucket_of(tag))
            .take(UNLOCKED_HOPS_MAX)
            .find(|id: &FrameId| frames[id.index()].pin_if_holding(tag, strategy.uses_max()))
    }

    /// Finds it, and [locks it without a pin](Frame::lock_unpinned).
    #[inline]
    pub fn lock_unpinned(&self, frames: &[Frame], tag: Tag) -> Option<FrameId> {
        self.chain(frames, self.bucket_of(tag))
            .take(UNLOCKED_HOPS_MAX)
            .find(|id: &FrameId| frames[id.index()].lock_unpinned(tag))
    }

    /// Gives `tag` to the empty frame `spare` and returns it, unless another frame has the tag by
    /// now: then that one is pinned and returned.
    pub fn insert(
        &self,
        frames: &[Frame],
        spare: FrameId,
        tag: Tag,
        strategy: Strategy,
    ) -> FrameId {
        let bucket: usize = self.bucket_of(tag);
        let _lock: MutexGuard<'_, ()> = self.lock(bucket);
        // A frame that has the tag but refuses the pin is being evicted, and counts as gone.
        let existing: Option<FrameId> = self
            .chain(frames, bucket)
            .find(|id: &FrameId| frames[id.index()].pin_if_holding(tag, strategy.uses_max()));
        existing.unwrap_or_else(|| {
            let head: &AtomicU32 = &self.buckets[bucket];
            let frame: &Frame = &frames[spare.index()];
            frame
                .next
                .store(head.load(Ordering::Relaxed), Ordering::Release);
            frame.set_tag(tag);
            head.store(spare.0 + 1, Ordering::Release);
            spare
        })
    }

    /// Takes a seized frame's tag away, if it has one.
    pub fn remove(&self, frames: &[Frame], victim: FrameId) {
        let frame: &Frame = &frames[victim.index()];
        if frame.tag() == Tag::NONE {
            return;
        }
        let bucket: usize = self.bucket_of(frame.tag());
        let _lock: MutexGuard<'_, ()> = self.lock(bucket);
        let mut link: &AtomicU32 = &self.buckets[bucket];
        loop {
            match follow(link).expect("a frame with a tag is in that tag's chain") {
                id if id == victim => break,
                id => link = &frames[id.index()].next,
            }
        }
        link.store(frame.next.load(Ordering::Relaxed), Ordering::Release);
        frame.set_tag(Tag::NONE);
    }
}
