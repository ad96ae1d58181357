//! Model checks of the buffer pool: `tests/model/run`.
//!
//! The code under test is the real source of `storage-aio`, `storage-bufmgr` and
//! `storage-readstream`. The manifests in `checked` build it against the crates in `stand-ins`,
//! which put [loom]'s atomics, locks and threads behind the usual names. Loom then runs each
//! scenario under every schedule with up to a given number of preemptions. It does so again with
//! one preemption less, and with every stale value that each load's ordering allows.
//!
//! Beside a scenario's own assertions, every schedule must
//!
//! - end: loom reports a deadlock, and so a lost wake-up;
//! - give each reader its own block's bytes;
//! - order each filling of a frame against each look at it, even on a weakly ordered processor;
//! - leave no frame pinned, and no read or memory behind.
//!
//! The search is deterministic. A failure prints the steps of its schedule, and running that test
//! again fails in the same one. `MORE_PREEMPTIONS=1` searches deeper.
//!
//! Not modelled: the insides of `parking_lot`, `crossbeam-channel`, `Arc` and the kernel; the locks
//! of `storage-smgr` and `storage-wal`; the thread that writes large batches back; and loads that
//! see a store which comes later in the schedule. The writer's copy into a frame is checked by what
//! readers see, and not for its ordering.

#![cfg(test)]

/// Makes tests of scenarios, each with the number of preemptions that it is explored to.
macro_rules! explore {
    (under each method: $($scenario:ident: $preemptions:literal),+ $(,)?) => {$(
        mod $scenario {
            explore!(@method $scenario, $preemptions, sync, Sync);
            explore!(@method $scenario, $preemptions, worker, Worker);
            explore!(@method $scenario, $preemptions, io_uring, IoUring);
        }
    )+};
    ($($scenario:ident: $preemptions:literal),+ $(,)?) => {$(
        mod $scenario {
            #[test]
            fn holds() {
                crate::search::explore($preemptions, super::$scenario);
            }
        }
    )+};
    (@method $scenario:ident, $preemptions:literal, $name:ident, $method:ident) => {
        #[test]
        fn $name() {
            let scenario = || super::$scenario(storage_readstream::IoMethod::$method);
            crate::search::explore($preemptions, scenario);
        }
    };
}

mod disk;
mod rig;
mod search;

mod eviction;
mod reads;
mod streams;
mod writing;
