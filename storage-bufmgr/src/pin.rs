//! Pins, and the lock guards through which alone a page's bytes are reached.

#![expect(unsafe_code, reason = "turns a frame's memory into a reference")]

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use parking_lot::RawRwLock;
use parking_lot::lock_api::{RawRwLock as _, RawRwLockRecursive as _, RawRwLockTimed as _};
use storage_page::{BlockNumber, Page, PageError};

use crate::frames::{Frame, FrameId, Frames};
use crate::pin_list::EntryId;
use crate::{Error, PoolFile, ResourceOwner, Strategy};

/// Keeps one verified page in the pool until it is dropped.
// Inside this crate a `PendingPin` wraps a `Pin` whose page is not valid yet. It never locks it.
pub struct Pin<'a> {
    pub(crate) owner: &'a ResourceOwner,
    pub(crate) file: &'a PoolFile,
    pub(crate) frame_id: FrameId,
    entry: EntryId,
}

impl<'a> Pin<'a> {
    /// Wraps a pin that has just been counted in the frame.
    #[inline]
    pub(crate) fn new(owner: &'a ResourceOwner, file: &'a PoolFile, frame_id: FrameId) -> Self {
        Self {
            owner,
            file,
            frame_id,
            entry: owner.record(frame_id),
        }
    }

    #[inline]
    pub(crate) fn frame(&self) -> &'a Frame {
        self.owner.frames().get(self.frame_id)
    }

    /// Which block is pinned.
    #[inline]
    pub fn block(&self) -> BlockNumber {
        self.frame().tag().block()
    }

    /// Locks the page for reading, alongside other readers.
    ///
    /// A thread may lock a page that it has locked already.
    #[inline]
    pub fn lock_shared(&self) -> SharedGuard<'_> {
        if self.owner.needs_locks {
            if !self.frame().content_lock.try_lock_shared() {
                wait_for_shared(&self.frame().content_lock);
            }
            *self.owner.locks(self.entry) += 1;
        }
        SharedGuard(self)
    }

    /// An error that places `page_error` on this page.
    pub fn damage(&self, page_error: PageError) -> Error {
        self.file.damage(self.block(), page_error)
    }
}

/// Queues behind the writer, so that overlapping readers cannot starve it. But the writer may be
/// waiting for this very thread, so after a while it overtakes.
#[cold]
fn wait_for_shared(lock: &RawRwLock) {
    if !lock.try_lock_shared_for(Duration::from_millis(1)) {
        lock.lock_shared_recursive();
    }
}

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        self.owner.release(self.entry);
    }
}

impl fmt::Debug for Pin<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Pin(block {})", self.block())
    }
}

/// A page, locked for reading. Changes are made to a [`Draft`](crate::Draft).
#[derive(Debug)]
pub struct SharedGuard<'pin>(&'pin Pin<'pin>);

impl Deref for SharedGuard<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        // SAFETY: the frame is valid and pinned, so no read is filling it and none can start. The
        // guard's lock keeps the writer out, if the pool can have one, and the reference borrows the guard.
        unsafe { &*self.0.owner.frames().page(self.0.frame_id) }
    }
}

impl Drop for SharedGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.0.owner.needs_locks {
            *self.0.owner.locks(self.0.entry) -= 1;
            // SAFETY: `lock_shared` took the lock for this guard.
            unsafe { self.0.frame().content_lock.unlock_shared() };
        }
    }
}

impl ResourceOwner {
    /// Runs `look` on a page under a shared lock. That is quicker than [`Self::read`], as a much-used page needs no pin.
    #[inline(always)]
    pub fn inspect<T>(
        &self,
        file: &PoolFile,
        block: BlockNumber,
        look: impl FnOnce(&Page) -> T,
    ) -> Result<T, Error> {
        let (unpinned, pin, guard);
        let page = match self.lock_unpinned(file, block) {
            Some(guard) => {
                unpinned = guard;
                &*unpinned
            }
            None => {
                pin = self.read(file, block, Strategy::Normal)?;
                guard = pin.lock_shared();
                &*guard
            }
        };
        Ok(look(page))
    }

    /// The same, but only for a page that needs no pin. So it never waits.
    #[inline(always)]
    pub fn inspect_if_popular<T>(
        &self,
        file: &PoolFile,
        block: BlockNumber,
        look: impl FnOnce(&Page) -> T,
    ) -> Option<T> {
        Some(look(&*self.lock_unpinned(file, block)?))
    }

    #[inline(always)]
    fn lock_unpinned(&self, file: &PoolFile, block: BlockNumber) -> Option<UnpinnedGuard<'_>> {
        let guard = UnpinnedGuard(self.frames(), self.frames().lock_unpinned(file.tag(block))?);
        self.counters().hits += 1;
        Some(guard)
    }
}

/// The shared lock of a popular frame. It is never handed out, since no owner would release it if it were forgotten.
struct UnpinnedGuard<'a>(&'a Frames, FrameId);

impl Deref for UnpinnedGuard<'_> {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        // SAFETY: the frame is valid, and its lock keeps out both the writer and eviction.
        unsafe { &*self.0.page(self.1) }
    }
}

impl Drop for UnpinnedGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `lock_unpinned` took the lock for this guard.
        unsafe { self.0.get(self.1).content_lock.unlock_shared() };
    }
}
