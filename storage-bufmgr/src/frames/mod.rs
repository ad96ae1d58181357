//! The frames, the table that finds a page among them, and the choice of which to reuse.
//!
//! This layer counts pins but does not know who holds them. The rules:
//!
//! 1. A frame's tag changes only while one thread, the evictor, holds its only pin. So a reader may
//!    find a frame without any lock, provided that it pins first and checks the tag afterwards.
//! 2. A frame is never evicted while it is pinned, being read into, or dirty. Nor is a popular one while it is
//!    locked, so a short look at such a page needs no pin.
//! 3. Its bytes belong to the one read that has claimed it, until that read ends. Once the frame is
//!    valid they are reached only under its content lock. In a pool that is not writable, a pin does as well.

mod eviction;
mod frame;
mod memory;
mod table;

use std::fmt;
use std::io;

use parking_lot::MutexGuard;
use smallvec::SmallVec;
use storage_aio::Read;
use storage_page::Page;

use eviction::Clock;
pub(crate) use eviction::Ring;
pub use eviction::Strategy;
pub(crate) use frame::{Frame, FrameId, ReadOutcome, Tag};
use memory::PageMemory;
use table::PageTable;

pub(crate) struct Frames {
    frames: Box<[Frame]>,
    memory: PageMemory,
    table: PageTable,
    clock: Clock,
}

impl Frames {
    pub fn new(count: usize) -> io::Result<Self> {
        // The largest allocation comes first, because it is the one that can fail politely.
        let memory: PageMemory = PageMemory::new(count)?;
        Ok(Self {
            frames: (0..count).map(|_| Frame::new()).collect(),
            memory,
            table: PageTable::new(count),
            clock: Clock::default(),
        })
    }

    #[inline]
    pub fn get(&self, id: FrameId) -> &Frame {
        &self.frames[id.index()]
    }

    /// The frame's bytes. Rule 3 says who may dereference this.
    #[inline]
    pub fn page(&self, id: FrameId) -> *mut Page {
        self.memory.page(id.index())
    }

    /// Pins the frame that holds `tag`, valid or not. May miss one that is being moved about.
    #[inline]
    pub fn pin_existing(&self, tag: Tag, strategy: Strategy) -> Option<FrameId> {
        self.table.pin(&self.frames, tag, strategy)
    }

    /// Takes the shared lock of the frame that holds `tag`, if that is valid and popular.
    #[inline]
    pub fn lock_unpinned(&self, tag: Tag) -> Option<FrameId> {
        self.table.lock_unpinned(&self.frames, tag)
    }

    #[inline]
    pub fn contains(&self, tag: Tag) -> bool {
        self.table.contains(&self.frames, tag)
    }

    /// Prefetches the frame that probably holds `tag`, and the bytes at `offsets` of its page.
    #[inline(always)]
    pub fn prefetch(
        &self,
        tag: Tag,
        offsets: impl IntoIterator<Item = usize>,
        prefetch: impl Fn(*const u8),
    ) {
        if let Some(id) = self.table.guess(tag) {
            prefetch(std::ptr::from_ref(self.get(id)).cast());
            let page: *const u8 = self.page(id).cast();
            offsets
                .into_iter()
                .for_each(|offset: usize| prefetch(page.wrapping_add(offset)));
        }
    }

    /// Pins the frame for `tag`, evicting another page if there is none. Fails if all are pinned.
    pub fn pin_or_assign(&self, tag: Tag, strategy: Strategy, ring: &mut Ring) -> Option<FrameId> {
        if let Some(id) = self.pin_existing(tag, strategy) {
            return Some(id);
        }
        let victim: FrameId = match strategy {
            Strategy::Normal => self.clock.seize_victim(&self.frames)?,
            Strategy::BulkRead => ring.seize_victim(&self.frames, &self.clock)?,
        };
        self.table.remove(&self.frames, victim);
        self.get(victim).finish_eviction();

        let winner: FrameId = self.table.insert(&self.frames, victim, tag, strategy);
        if winner != victim {
            self.get(victim).unpin();
        }
        Some(winner)
    }

    /// Makes `read` known through all the frames that it has claimed, in one step.
    ///
    /// One by one, a waiter could find the read early and see it fail. Another read could then
    /// claim a later frame, and be hidden from its waiters when this one was published over it.
    pub fn publish_read(&self, claimed: &[FrameId], read: &Read) {
        let slots: SmallVec<[MutexGuard<'_, Option<Read>>; 16]> =
            claimed.iter().map(|&id| self.get(id).lock_read()).collect();
        for mut slot in slots {
            *slot = Some(read.clone());
        }
    }

    pub fn count_in_use(&self) -> usize {
        self.frames
            .iter()
            .filter(|frame| frame.state().is_pinned() || frame.state().is_reading())
            .count()
    }
}

impl fmt::Debug for Frames {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} frames", self.frames.len())
    }
}
