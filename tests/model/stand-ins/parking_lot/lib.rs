//! The parts of `parking_lot` that the checked crates use, over loom's locks.

mod rw_lock;

use std::fmt;
use std::ops::{Deref, DerefMut};

pub use lock_api;
pub use rw_lock::RawRwLock;
use stand_in_std::trace;

#[derive(Debug, Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a Mutex<T>,
    /// Absent only while the lock is let go for a moment.
    guard: Option<loom::sync::MutexGuard<'a, T>>,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    #[track_caller]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let guard = Some(self.0.lock().unwrap());
        trace::record("lock");
        MutexGuard { mutex: self, guard }
    }

    #[track_caller]
    /// Loom has no time, so it never runs out.
    pub fn try_lock_for(&self, _: std::time::Duration) -> Option<MutexGuard<'_, T>> {
        Some(self.lock())
    }

    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        let guard = Some(self.0.try_lock().ok()?);
        trace::record("lock");
        Some(MutexGuard { mutex: self, guard })
    }
}

impl<T> MutexGuard<'_, T> {
    #[track_caller]
    pub fn bump(this: &mut Self) {
        this.guard = None;
        *this = this.mutex.lock();
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.guard.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.guard.as_mut().unwrap()
    }
}

impl<T: fmt::Debug> fmt::Debug for MutexGuard<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, formatter)
    }
}

#[derive(Debug, Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    #[track_caller]
    pub fn wait<T>(&self, guard: &mut MutexGuard<'_, T>) {
        trace::record("sleep");
        guard.guard = guard.guard.take().map(|guard| self.0.wait(guard).unwrap());
    }

    #[track_caller]
    pub fn notify_all(&self) {
        self.0.notify_all();
        trace::record("wake");
    }
}
