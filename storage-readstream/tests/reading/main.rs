//! The whole read path, from files to streams, through its public API.
//!
//! Most scenarios are functions of an [`rig::Io`], and become one test for each I/O method.

#![allow(clippy::unwrap_used)]

/// Makes tests of the named functions, one for each I/O method, and with `and direct` one more each.
macro_rules! under_each_method {
    (and direct: $($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            under_each_method!(@tests $scenario, Buffered, sync, worker, io_uring);
            under_each_method!(@tests $scenario, Direct, sync_direct, worker_direct, io_uring_direct);
        }
    )+};
    ($($scenario:ident),+ $(,)?) => {$(
        mod $scenario {
            under_each_method!(@tests $scenario, Buffered, sync, worker, io_uring);
        }
    )+};
    (@tests $scenario:ident, $caching:ident, $sync:ident, $worker:ident, $io_uring:ident) => {
        under_each_method!(@test $scenario, $caching, $sync, Sync);
        under_each_method!(@test $scenario, $caching, $worker, Worker);
        under_each_method!(@test $scenario, $caching, $io_uring, IoUring);
    };
    (@test $scenario:ident, $caching:ident, $name:ident, $method:ident) => {
        #[test]
        fn $name() {
            super::$scenario(crate::rig::Io {
                method: storage_readstream::IoMethod::$method,
                caching: storage_readstream::Caching::$caching,
            });
        }
    };
}

mod disk;
mod rig;

mod damage;
mod eviction;
mod faults;
mod locks;
mod look_ahead;
mod methods;
mod owners;
mod property;
mod remote;
mod scout;
mod sequences;
mod shared_reads;
mod threads;
