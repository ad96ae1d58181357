//! Resource owners: who holds which pins, and how many more they may take.

use std::cell::{Cell, RefCell, RefMut};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::lock_api::RawRwLock as _;
use storage_page::BlockNumber;

use crate::frames::{Frame, FrameId, Frames, Ring, Tag};
use crate::pin_list::{Entry, EntryId, PinList};
use crate::{BufferPool, Error, PendingPin, Pin, PoolFile, PoolStatistics, Strategy};

/// The largest budget that an owner gets without asking.
const DEFAULT_BUDGET_MAX: usize = 1024;

/// Room in the pin list for pins taken beyond the budget.
const LEDGER_SLACK: usize = 64;

/// What an owner shares with those nested in it.
#[derive(Debug)]
struct Account {
    pool: BufferPool,
    budget: usize,
    pins_held: Cell<usize>,
    ring: RefCell<Ring>,
    statistics: RefCell<PoolStatistics>,
}

impl Drop for Account {
    fn drop(&mut self) {
        self.pool
            .close_account(self.budget, self.statistics.get_mut());
    }
}

/// One thread's account with a pool. Every pin borrows an owner.
///
/// The *budget* limits look-ahead, which is optional; a page that is needed now can always be
/// pinned while the pool has a free frame. Pins that were forgotten rather than dropped are
/// released when the owner ends.
#[derive(Debug)]
pub struct ResourceOwner {
    name: &'static str,
    /// The pool's frames, one pointer nearer.
    frames: Arc<Frames>,
    /// Only a store changes pages, and only a writable pool can have a store.
    pub(crate) needs_locks: bool,
    account: Rc<Account>,
    pin_list: RefCell<PinList>,
}

impl ResourceOwner {
    /// An owner with a budget of up to a quarter of the pool. `name` appears in [`Leak`]s.
    pub fn new(pool: &BufferPool, name: &'static str) -> Self {
        Self::with_budget(
            pool,
            name,
            DEFAULT_BUDGET_MAX.min(pool.settings().pages / 4),
        )
    }

    /// An owner with a budget of `pins`, or less if other owners have claimed much of the pool.
    pub fn with_budget(pool: &BufferPool, name: &'static str, pins: usize) -> Self {
        let budget: usize = pool.grant_budget(pins);
        let account: Account = Account {
            pool: pool.clone(),
            budget,
            pins_held: Cell::new(0),
            ring: RefCell::new(Ring::new(pool.settings().pages, budget)),
            statistics: RefCell::default(),
        };
        Self::on_account(Rc::new(account), name)
    }

    pub(crate) fn for_writer(pool: &BufferPool) -> Self {
        let owner: Self = Self::new(pool, "writer");
        owner
            .account
            .ring
            .replace(Ring::for_writer(pool.settings().pages));
        owner
    }

    /// An owner for part of the work. It draws on this one's budget, ring and counters, but releases
    /// its own leaks when it ends.
    pub fn nested(&self, name: &'static str) -> Self {
        Self::on_account(Rc::clone(&self.account), name)
    }

    fn on_account(account: Rc<Account>, name: &'static str) -> Self {
        Self {
            name,
            needs_locks: account.pool.settings().storage.writable,
            frames: Arc::clone(&account.pool.0.frames),
            // One without a budget may well never pin.
            pin_list: RefCell::new(PinList::with_capacity(match account.budget {
                0 => 0,
                budget => budget + LEDGER_SLACK,
            })),
            account,
        }
    }

    /// The pool that it draws on.
    #[inline]
    pub fn pool(&self) -> &BufferPool {
        &self.account.pool
    }

    /// Pins a page, first reading it on this thread if it is not in the pool.
    #[inline]
    pub fn read<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
        strategy: Strategy,
    ) -> Result<Pin<'a>, Error> {
        match self.pin_cached(file, block, strategy) {
            Some(pin) => Ok(pin),
            None => self.reserve(file, block, strategy)?.wait(),
        }
    }

    /// Pins a page only if it is in the pool and ready.
    #[inline]
    pub fn pin_cached<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
        strategy: Strategy,
    ) -> Option<Pin<'a>> {
        let frame: FrameId = self.frames.pin_existing(file.tag(block), strategy)?;
        if !self.frames.get(frame).state().is_valid() {
            self.frames.get(frame).unpin();
            return None;
        }
        self.counters().hits += 1;
        Some(Pin::new(self, file, frame))
    }

    /// Whether a page is in the pool or on its way there, which may be untrue a moment later.
    #[inline]
    pub fn is_cached(&self, file: &PoolFile, block: BlockNumber) -> bool {
        self.frames.contains(file.tag(block))
    }

    /// Hints to the processor that the bytes at `offsets` of a page will be wanted soon. It takes no
    /// pin and starts no read, so it does nothing for a page that is not in the pool.
    #[inline]
    pub fn prefetch(
        &self,
        file: &PoolFile,
        block: BlockNumber,
        offsets: impl IntoIterator<Item = usize>,
    ) {
        self.frames
            .prefetch(file.tag(block), offsets, storage_page::prefetch);
    }

    /// The same with [`prefetch_far`](storage_page::prefetch_far), for a caller that asks for many places.
    #[inline]
    pub fn prefetch_far(
        &self,
        file: &PoolFile,
        block: BlockNumber,
        offsets: impl IntoIterator<Item = usize>,
    ) {
        self.frames
            .prefetch(file.tag(block), offsets, storage_page::prefetch_far);
    }

    /// Pins the frame where a page is or will be.
    pub(crate) fn reserve<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
        strategy: Strategy,
    ) -> Result<PendingPin<'a>, Error> {
        let ring: &mut Ring = &mut self.account.ring.borrow_mut();
        match self.frames.pin_or_assign(file.tag(block), strategy, ring) {
            Some(frame) => Ok(PendingPin(Pin::new(self, file, frame))),
            None => Err(Error::PoolExhausted {
                pages: self.pool().settings().pages,
            }),
        }
    }

    /// The pins held by this owner and all that share its budget.
    pub fn pins_held(&self) -> usize {
        self.account.pins_held.get()
    }

    /// How many more pins look-ahead may take now.
    #[inline]
    pub fn spare_pins(&self) -> usize {
        self.account.budget.saturating_sub(self.pins_held())
    }

    /// The most pins that one reader should ever hold under `strategy`.
    pub fn pin_allowance(&self, strategy: Strategy) -> usize {
        match strategy {
            Strategy::Normal => self.account.budget,
            Strategy::BulkRead => self
                .account
                .budget
                .min(self.account.ring.borrow().pin_allowance()),
        }
    }

    /// The counters of this owner and all that share its budget. They pass to the pool at the end.
    pub fn statistics(&self) -> PoolStatistics {
        *self.account.statistics.borrow()
    }

    /// Ends the owner, and names the pins that it had to release.
    pub fn close(self) -> Vec<Leak> {
        let leaked: Vec<Tag> = self.release_leaks();
        let describe = |tag: Tag| Leak {
            owner: self.name,
            path: self.pool().path_of(tag),
            block: tag.block(),
        };
        leaked.into_iter().map(describe).collect()
    }

    /// Called only when no pin can borrow the owner any more.
    fn release_leaks(&self) -> Vec<Tag> {
        let leaked: Vec<Entry> = self.pin_list.borrow_mut().take_remaining();
        self.counters().pins_leaked += leaked.len() as u64;
        let release = |entry: Entry| {
            let frame: &Frame = self.frames.get(entry.frame);
            let tag: Tag = frame.tag();
            // A forgotten read would keep its frames, and through them all the pool's memory.
            frame.wait_while_reading();
            self.release_entry(entry);
            tag
        };
        leaked.into_iter().map(release).collect()
    }

    #[inline]
    pub(crate) fn frames(&self) -> &Arc<Frames> {
        &self.frames
    }

    #[inline]
    pub(crate) fn counters(&self) -> RefMut<'_, PoolStatistics> {
        self.account.statistics.borrow_mut()
    }

    /// Runs `wait`, and counts the time as waiting for I/O.
    pub(crate) fn timed(&self, wait: impl FnOnce()) {
        let start: Instant = Instant::now();
        wait();
        self.counters().io_wait += start.elapsed();
    }

    /// Takes responsibility for a pin that has just been counted in `frame`.
    #[inline]
    pub(crate) fn record(&self, frame: FrameId) -> EntryId {
        let held: usize = self.pins_held() + 1;
        self.account.pins_held.set(held);
        let counters: &mut PoolStatistics = &mut self.counters();
        counters.pins_max = counters.pins_max.max(held);
        self.pin_list.borrow_mut().record(frame)
    }

    #[inline]
    pub(crate) fn locks(&self, entry: EntryId) -> RefMut<'_, u32> {
        RefMut::map(self.pin_list.borrow_mut(), |pin_list: &mut PinList| {
            pin_list.locks(entry)
        })
    }

    #[inline]
    pub(crate) fn release(&self, entry: EntryId) {
        let entry: Entry = self.pin_list.borrow_mut().erase(entry);
        self.release_entry(entry);
    }

    #[inline]
    fn release_entry(&self, entry: Entry) {
        let frame: &Frame = self.frames.get(entry.frame);
        if entry.locks != 0 {
            release_forgotten_locks(frame, entry.locks);
        }
        frame.unpin();
        self.account.pins_held.set(self.pins_held() - 1);
    }
}

#[cold]
#[expect(unsafe_code, reason = "unlocks on behalf of forgotten guards")]
fn release_forgotten_locks(frame: &Frame, locks: u32) {
    // SAFETY: the pin list counts exactly the locks that this thread took through the pin and has not
    // released. Their guards borrowed the pin, which is gone, so none of them can be used again.
    (0..locks).for_each(|_| unsafe { frame.content_lock.unlock_shared() });
}

impl Drop for ResourceOwner {
    fn drop(&mut self) {
        self.release_leaks();
    }
}

/// A pin that was still held when its owner ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leak {
    /// The owner's name.
    pub owner: &'static str,
    /// The segment file, unless the pool has forgotten it.
    pub path: Option<PathBuf>,
    /// The pinned block.
    pub block: BlockNumber,
}

impl fmt::Display for Leak {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "{} leaked a pin on block {}",
            self.owner, self.block
        )?;
        match &self.path {
            Some(path) => write!(formatter, " of {path:?}"),
            None => Ok(()),
        }
    }
}
