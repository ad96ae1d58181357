//! A reader-writer lock with `parking_lot`'s policy: a writer first shuts the door, and then waits
//! for the readers to leave. Only a recursive reader gets past it, and only while others are inside.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::{Condvar, Mutex};

#[derive(Clone, Copy, Default)]
struct Holders {
    readers: u32,
    has_writer: bool,
}

/// Loom's locks cannot be made in a constant, so they are made on first use.
pub struct RawRwLock(OnceLock<Box<(Mutex<Holders>, Condvar)>>);

impl RawRwLock {
    fn try_enter(&self, is_open: fn(Holders) -> bool, enter: fn(&mut Holders)) -> bool {
        let mut holders = self.0.get_or_init(Box::default).0.lock();
        is_open(*holders).then(|| enter(&mut holders)).is_some()
    }

    fn enter(&self, is_open: fn(Holders) -> bool, enter: fn(&mut Holders)) {
        let (holders, changed) = &**self.0.get_or_init(Box::default);
        let mut holders = holders.lock();
        while !is_open(*holders) {
            changed.wait(&mut holders);
        }
        enter(&mut holders);
    }

    fn leave(&self, leave: fn(&mut Holders)) {
        let (holders, changed) = &**self.0.get_or_init(Box::default);
        let mut holders = holders.lock();
        let had_writer = holders.has_writer;
        leave(&mut holders);
        // Nobody waits except a writer, or behind one.
        if had_writer {
            changed.notify_all();
        }
    }
}

// SAFETY: a writer returns only once it has shut the door and no reader is inside, and no reader
// enters in that state.
unsafe impl lock_api::RawRwLock for RawRwLock {
    const INIT: Self = Self(OnceLock::new());
    type GuardMarker = lock_api::GuardNoSend;

    fn lock_shared(&self) {
        self.enter(|now| !now.has_writer, |now| now.readers += 1);
    }

    fn try_lock_shared(&self) -> bool {
        self.try_enter(|now| !now.has_writer, |now| now.readers += 1)
    }

    unsafe fn unlock_shared(&self) {
        self.leave(|now| now.readers -= 1);
    }

    fn lock_exclusive(&self) {
        self.enter(|now| !now.has_writer, |now| now.has_writer = true);
        self.enter(|now| now.readers == 0, |_| ());
    }

    fn try_lock_exclusive(&self) -> bool {
        let is_free = |now: Holders| !now.has_writer && now.readers == 0;
        self.try_enter(is_free, |now| now.has_writer = true)
    }

    unsafe fn unlock_exclusive(&self) {
        self.leave(|now| now.has_writer = false);
    }
}

fn admits_recursion(now: Holders) -> bool {
    !now.has_writer || now.readers > 0
}

// SAFETY: as above.
unsafe impl lock_api::RawRwLockRecursive for RawRwLock {
    fn lock_shared_recursive(&self) {
        self.enter(admits_recursion, |now| now.readers += 1);
    }

    fn try_lock_shared_recursive(&self) -> bool {
        self.try_enter(admits_recursion, |now| now.readers += 1)
    }
}

// SAFETY: as above. The time is always up at once, since the other threads may be slow.
unsafe impl lock_api::RawRwLockTimed for RawRwLock {
    type Duration = Duration;
    type Instant = Instant;

    fn try_lock_shared_for(&self, _: Duration) -> bool {
        lock_api::RawRwLock::try_lock_shared(self)
    }

    fn try_lock_shared_until(&self, _: Instant) -> bool {
        lock_api::RawRwLock::try_lock_shared(self)
    }

    fn try_lock_exclusive_for(&self, _: Duration) -> bool {
        lock_api::RawRwLock::try_lock_exclusive(self)
    }

    fn try_lock_exclusive_until(&self, _: Instant) -> bool {
        lock_api::RawRwLock::try_lock_exclusive(self)
    }
}
