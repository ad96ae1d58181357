//! Loom's atomics, traced, and boxed so that a frame still fits its cache line.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use crate::trace;

thread_local! {
    /// Whether a load may see any value that its ordering allows, and not just the latest. That
    /// multiplies the schedules about as much as one more preemption does.
    pub static LOADS_MAY_BE_STALE: Cell<bool> = const { Cell::new(false) };
}

/// Makes loom try both orders of the threads that pass it. It orders no memory.
///
/// Every use of an atomic passes one, because loom remembers only the latest access to it. A thread's
/// own load would hide another's from its next store, and that race would never be tried the other way.
#[derive(Debug, Default)]
pub struct Crossing(loom::sync::atomic::AtomicU8);

impl Crossing {
    /// Passes and does `action`, as one step.
    #[track_caller]
    pub fn pass<T>(&self, name: &'static str, action: impl FnOnce() -> T) -> T {
        self.0.fetch_add(1, Ordering::Relaxed);
        loom::stop_exploring();
        let result = action();
        loom::explore();
        trace::record(name);
        result
    }
}

/// Within a step, has loom try every value that `load` may see.
fn try_every_value<T>(load: impl FnOnce() -> T) -> T {
    let steps = trace::length();
    loom::explore();
    let value = load();
    loom::stop_exploring();
    if trace::length() != steps {
        // The same happens when the other thread goes before the crossing, and is explored there.
        loom::skip_branch();
    }
    value
}

macro_rules! atomic {
    ($name:ident($value:ty): $($change:ident),+) => {
        #[derive(Debug, Default)]
        pub struct $name(Box<(loom::sync::atomic::$name, Crossing)>);

        impl $name {
            pub fn new(value: $value) -> Self {
                Self(Box::new((value.into(), Crossing::default())))
            }

            fn look(&self, order: Ordering) -> $value {
                let (atomic, _) = &*self.0;
                match LOADS_MAY_BE_STALE.get() {
                    true => try_every_value(|| atomic.load(order)),
                    // An exchange always sees the latest value.
                    false => atomic.fetch_or(<$value>::default(), order),
                }
            }

            #[track_caller]
            pub fn load(&self, order: Ordering) -> $value {
                let (_, crossing) = &*self.0;
                crossing.pass("load", || self.look(order))
            }

            #[track_caller]
            pub fn store(&self, value: $value, order: Ordering) {
                let (atomic, crossing) = &*self.0;
                crossing.pass("store", || match LOADS_MAY_BE_STALE.get() {
                    true => atomic.store(value, order),
                    // Loom would leave a plain store unordered against the exchanges in `look`.
                    false => _ = atomic.swap(value, order),
                });
            }

            #[track_caller]
            pub fn fetch_update(
                &self,
                set_order: Ordering,
                fetch_order: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let (atomic, crossing) = &*self.0;
                crossing.pass("update", || {
                    let mut seen = self.look(fetch_order);
                    while let Some(new) = change(seen) {
                        match atomic.compare_exchange(seen, new, set_order, fetch_order) {
                            Ok(_) => return Ok(seen),
                            Err(latest) => seen = latest,
                        }
                        // The same happens when the first look sees this value.
                        loom::skip_branch();
                    }
                    Err(seen)
                })
            }

            $(
                #[track_caller]
                pub fn $change(&self, value: $value, order: Ordering) -> $value {
                    let (atomic, crossing) = &*self.0;
                    crossing.pass(stringify!($change), || atomic.$change(value, order))
                }
            )+
        }
    };
}

atomic!(AtomicBool(bool): swap);
atomic!(AtomicU32(u32): swap, fetch_add, fetch_sub);
atomic!(AtomicU64(u64): swap, fetch_add, fetch_sub, fetch_and, fetch_or, fetch_xor);
atomic!(AtomicUsize(usize): swap, fetch_add, fetch_sub);
