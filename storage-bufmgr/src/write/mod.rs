//! Changing pages: drafts, log records, write-back, checkpoints and redo.
//!
//! There is one writer at a time, and but for a small [`Patch`] it changes no page in place. It edits a private copy, a
//! [`Draft`], and then *applies* all the drafts of one structural change together:
//!
//! 1. What differs from the pool's pages becomes one log record. Nothing can fail after this.
//! 2. All the pages are locked, the drafts copied in, and the pages unlocked.
//!
//! So a change that fails midway leaves the pool as it was, readers are locked out only for a copy,
//! and one redo routine serves every access method.
//!
//! Only the writer has pages written back, log first. A dirty frame cannot be evicted, and the writer
//! keeps such frames to a fixed share of the pool. Readers therefore never write, and carry on when
//! the disk is full.

mod batch;
mod checkpoint;
mod dirty;
mod draft;
mod files;
mod manifest;
mod patch;
mod record;
mod redo;
mod relations;
mod store;
mod verify;
mod writer;

pub use draft::Draft;
pub use files::StoreFiles;
pub use patch::{Patch, PendingFlush};
pub use store::{Store, StoreSettings};
pub use writer::{PAGES_PER_CHANGE_MAX, Writer};
