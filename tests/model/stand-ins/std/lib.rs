//! The standard library, with loom's atomics and threads. Cargo passes it to the checked crates
//! under the name `std`, so they need no switch of their own.

pub use std::*;

mod atomics;
pub mod trace;

pub mod sync {
    // Nothing that blocks is passed on: it would stop all of loom's threads at once.
    pub use std::sync::{Arc, Weak};
    // Except this, which only remote files reach, and the model has none.
    pub use std::sync::OnceLock;

    pub mod atomic {
        pub use std::sync::atomic::Ordering;

        pub use crate::atomics::*;
    }
}

pub mod thread {
    use std::io;
    use std::time::Duration;

    pub use loom::thread::{JoinHandle, panicking, yield_now};

    /// Loom's default has no room for a few pages.
    const STACK_WORDS: usize = 32 * 1024;

    /// Any thread may be held up at any step, so sleeping adds nothing.
    pub fn sleep(_: Duration) {}

    #[derive(Default)]
    pub struct Builder;

    impl Builder {
        pub fn new() -> Self {
            Self
        }

        pub fn name(self, _: String) -> Self {
            self
        }

        pub fn spawn<T: Send + 'static>(
            self,
            work: impl FnOnce() -> T + Send + 'static,
        ) -> io::Result<JoinHandle<T>> {
            loom::thread::Builder::new()
                .stack_size(STACK_WORDS)
                .spawn(work)
        }
    }
}
