//! The back ends. Each only has to *begin* reads early: whatever it leaves undone, the first waiter
//! does. That is why `sync` needs no code of its own.

#[cfg_attr(not(target_os = "linux"), path = "no_uring.rs")]
mod uring;
mod workers;

pub(crate) use uring::{Uring, UringPool};
pub(crate) use workers::Workers;

#[derive(Debug)]
pub(crate) enum Backend {
    Sync,
    Workers(Workers),
    Uring(UringPool),
}
