//! One frame's bookkeeping, in one cache line.
//!
//! ```text
//!  empty ──claim_read──> READING ──end_read──> VALID ──seize──> EVICTING ──> empty
//!    ^                      │
//!    └──failed or REJECTED──┘
//! ```
//!
//! The flags share a word with the pin count, so that "unpinned, and not being read" can be tested
//! and acted on in one compare-and-swap. `READING` serves as the read's own pin, and `DIRTY` as
//! the writer's.

#![expect(unsafe_code, reason = "releases content locks that have no guard")]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::lock_api::RawRwLock as _;
use parking_lot::{Mutex, MutexGuard, RawRwLock};
use storage_aio::Read;
use storage_page::BlockNumber;

/// A frame's position in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameId(pub(super) u32);

impl FrameId {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Which page a frame holds: the file in the high half, the block in the low.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tag(pub(super) u64);

impl Tag {
    /// No file has the ID 0.
    pub(super) const NONE: Self = Self(0);

    #[inline]
    pub fn new(file_id: u32, block: BlockNumber) -> Self {
        Self(u64::from(file_id) << 32 | u64::from(block.0))
    }

    #[inline]
    pub fn block(self) -> BlockNumber {
        BlockNumber(self.0 as u32)
    }
}

const PIN: u64 = 1;
const PINS: u64 = (1 << 48) - 1;
const USE: u64 = 1 << 48;
const USES: u64 = 0b111 << 48;
const VALID: u64 = 1 << 51;
const READING: u64 = 1 << 52;
const REJECTED: u64 = 1 << 53;
const EVICTING: u64 = 1 << 54;
const DIRTY: u64 = 1 << 55;
const WRITING: u64 = 1 << 56;
/// It has had the most uses, so someone may [hold its lock without a pin](Frame::lock_unpinned). Only eviction clears this.
const POPULAR: u64 = 1 << 57;

/// How many sweeps of the clock a much-used page survives.
pub(super) const USES_MAX: u64 = 5;

/// A frame's pin count, usage count and flags at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct State(u64);

impl State {
    /// The frame holds its page, verified.
    #[inline]
    pub fn is_valid(self) -> bool {
        self.0 & VALID != 0
    }

    /// A read has claimed the frame.
    #[inline]
    pub fn is_reading(self) -> bool {
        self.0 & READING != 0
    }

    /// The last read brought bytes that failed verification.
    pub fn is_rejected(self) -> bool {
        self.0 & REJECTED != 0
    }

    /// Somebody has yet to read the page.
    #[inline]
    pub fn needs_read(self) -> bool {
        self.0 & (VALID | READING) == 0
    }

    /// Its bytes are being copied to its file, and must not change.
    #[inline]
    pub fn is_writing(self) -> bool {
        self.0 & WRITING != 0
    }

    pub fn is_dirty_and_used_once(self) -> bool {
        self.0 & DIRTY != 0 && self.uses() <= 1
    }

    pub fn is_pinned(self) -> bool {
        self.0 & PINS != 0
    }

    pub fn is_in_use(self) -> bool {
        self.0 & (PINS | READING | DIRTY | WRITING) != 0
    }

    fn uses(self) -> u64 {
        (self.0 & USES) / USE
    }
}

/// How a read left a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ReadOutcome {
    Valid,
    Rejected,
    Failed,
}

#[repr(align(64))]
pub(crate) struct Frame {
    state: AtomicU64,
    tag: AtomicU64,
    /// The next frame in the same bucket of the page table.
    pub(super) next: AtomicU32,
    pub content_lock: RawRwLock,
    /// The latest read into this frame, through which anyone can wait for it. It is left in place
    /// when the read ends.
    read: Mutex<Option<Read>>,
}

const _: () = assert!(size_of::<Frame>() == 64);

impl Frame {
    pub(super) fn new() -> Self {
        Self {
            state: AtomicU64::new(0),
            tag: AtomicU64::new(Tag::NONE.0),
            next: AtomicU32::new(0),
            content_lock: RawRwLock::INIT,
            read: Mutex::new(None),
        }
    }

    #[inline]
    pub fn state(&self) -> State {
        State(self.state.load(Ordering::Acquire))
    }

    #[inline]
    pub fn tag(&self) -> Tag {
        Tag(self.tag.load(Ordering::Acquire))
    }

    pub(super) fn set_tag(&self, tag: Tag) {
        self.tag.store(tag.0, Ordering::Release);
    }

    /// Applies `change` atomically, unless it declines.
    #[inline]
    fn update(&self, mut change: impl FnMut(State) -> Option<u64>) -> bool {
        self.state
            .fetch_update(Ordering::AcqRel, Ordering::Acquire, |word: u64| {
                change(State(word))
            })
            .is_ok()
    }

    /// Pins the frame if it holds `tag`, raising its usage count to at most `uses_max`.
    #[inline]
    pub(super) fn pin_if_holding(&self, tag: Tag, uses_max: u64) -> bool {
        if self.tag() != tag {
            return false;
        }
        let pinned: bool = self.update(|state: State| {
            let used: u64 = if state.uses() < uses_max { USE } else { 0 };
            let popular = POPULAR * u64::from(state.uses() == USES_MAX);
            (state.0 & EVICTING == 0).then_some((state.0 + PIN + used) | popular)
        });
        // The frame may have changed hands between the first look and the pin.
        if pinned && self.tag() != tag {
            self.unpin();
            return false;
        }
        pinned
    }

    #[inline]
    pub fn unpin(&self) {
        self.state.fetch_sub(PIN, Ordering::Release);
    }

    /// Takes the shared lock without a pin, if the frame has the page `tag` and a pin would not raise its usage count.
    #[inline]
    pub(super) fn lock_unpinned(&self, tag: Tag) -> bool {
        // The state comes first. Once it has been seen to be popular under the lock, the tag cannot change.
        let has_page = || {
            const WANTED: u64 = POPULAR | VALID | (USES_MAX * USE);
            self.state().0 & (POPULAR | VALID | USES) == WANTED && self.tag() == tag
        };
        if !has_page() || !self.content_lock.try_lock_shared() {
            return false;
        }
        let still_has_it = has_page();
        if !still_has_it {
            // SAFETY: the lock was taken above, and has no guard.
            unsafe { self.content_lock.unlock_shared() };
        }
        still_has_it
    }

    /// Takes an idle frame with at most `uses_max` uses, pinned and closed to everyone else.
    pub(super) fn seize(&self, uses_max: u64) -> bool {
        let is_idle = |state: State| !state.is_in_use() && state.uses() <= uses_max;
        if self.update(|it| (is_idle(it) && it.0 & POPULAR == 0).then_some(EVICTING | PIN)) {
            return true;
        }
        if !is_idle(self.state()) || !self.content_lock.try_lock_exclusive() {
            return false;
        }
        let is_seized = self.update(|it| is_idle(it).then_some(EVICTING | PIN));
        // SAFETY: the lock was taken above, and has no guard.
        unsafe { self.content_lock.unlock_exclusive() };
        is_seized
    }

    /// Opens a seized frame again, now empty, still pinned, and used once.
    pub(super) fn finish_eviction(&self) {
        self.state.store(PIN | USE, Ordering::Release);
    }

    /// Takes one use off an idle frame.
    pub(super) fn age(&self) -> bool {
        self.update(|state: State| (!state.is_in_use() && state.uses() > 0).then(|| state.0 - USE))
    }

    /// Claims a pinned frame for a read. The winner must publish that read without blocking.
    pub fn claim_read(&self) -> bool {
        self.update(|state: State| state.needs_read().then_some(state.0 & !REJECTED | READING))
    }

    pub(super) fn lock_read(&self) -> MutexGuard<'_, Option<Read>> {
        self.read.lock()
    }

    pub fn latest_read(&self) -> Option<Read> {
        self.lock_read().clone()
    }

    pub fn end_read(&self, outcome: ReadOutcome) {
        let flag: u64 = match outcome {
            ReadOutcome::Valid => VALID,
            ReadOutcome::Rejected => REJECTED,
            ReadOutcome::Failed => 0,
        };
        // The claim left READING set and the other two clear, so one flip does it all.
        self.state.fetch_xor(READING | flag, Ordering::Release);
    }

    /// Keeps a pinned, valid frame in the pool until it is marked clean. Says whether it was clean.
    #[inline]
    pub fn mark_dirty(&self) -> bool {
        self.state().0 & DIRTY == 0 && self.state.fetch_or(DIRTY, Ordering::AcqRel) & DIRTY == 0
    }

    pub fn set_writing(&self, is_writing: bool) {
        self.update(|state: State| Some(state.0 & !WRITING | if is_writing { WRITING } else { 0 }));
    }

    pub fn mark_clean(&self) {
        self.state.fetch_and(!DIRTY, Ordering::Release);
    }

    /// Returns once no read holds the frame, finishing that read here if need be.
    pub fn wait_while_reading(&self) {
        while self.state().is_reading() {
            if let Some(read) = self.latest_read() {
                read.wait();
            }
            if self.state().is_reading() {
                // That was an older read: the claimant is about to publish its own.
                std::thread::yield_now();
            }
        }
    }
}
