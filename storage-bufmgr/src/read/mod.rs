//! Getting pages from files into frames.
//!
//! A miss takes four steps: pin a frame, claim it, read into it, verify it. Only the claim is
//! exclusive, so two readers of one block pin the same frame and share one read.
//!
//! A read that runs ahead never reports anything. It marks the good pages valid and leaves the rest
//! alone; whoever then needs one of those reads it again, alone and on its own thread. So an error
//! reaches exactly the readers who want that block, in their order and under their own policy, and a
//! bad page that was only looked ahead to harms nobody.

mod fill;
mod page_cache;
mod pending;
mod run;
mod scout;

pub use pending::PendingPin;
pub use run::{COMBINE_LIMIT_MAX, InFlight, RunReader, StartedRun};
