//! A limit on bytes read per second, shared by all threads.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

/// How far a late reader may catch up, so that oversleeping does not lower the rate.
const CATCH_UP: Duration = Duration::from_millis(10);

/// Gives each read its own slice of time, and makes it sleep until that slice has passed.
#[derive(Debug)]
pub(crate) struct Throttle {
    bytes_per_second: NonZeroU64,
    booked_until: Mutex<Instant>,
}

impl Throttle {
    pub fn new(bytes_per_second: NonZeroU64) -> Self {
        Self {
            bytes_per_second,
            booked_until: Mutex::new(Instant::now()),
        }
    }

    pub fn admit(&self, bytes: usize) {
        let seconds: f64 = bytes as f64 / self.bytes_per_second.get() as f64;
        let now: Instant = Instant::now();
        let mut booked_until: MutexGuard<'_, Instant> = self.booked_until.lock();
        let earliest: Instant = now.checked_sub(CATCH_UP).unwrap_or(now);
        *booked_until = earliest.max(*booked_until) + Duration::from_secs_f64(seconds);
        let pause: Duration = booked_until.saturating_duration_since(now);
        drop(booked_until);
        std::thread::sleep(pause);
    }
}
