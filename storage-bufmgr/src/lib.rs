//! A thread-safe buffer pool: pins, content locks, clock-sweep eviction, multi-block reads, and
//! logged changes.
//!
//! The access rules are types, each borrowing the one before:
//!
//! 1. A [`ResourceOwner`] is one thread's account with the [`BufferPool`].
//! 2. A [`Pin`] keeps a verified page in its frame. It gives no access to the bytes.
//! 3. A [`SharedGuard`] holds the page's content lock, and dereferences to the page.
//!
//! [`ResourceOwner::read`] gets one block and waits for it. A [`RunReader`] starts reads of many
//! blocks without waiting, and is what read streams are built on. Pages are changed through the
//! [`Writer`] of a [`Store`], which pairs a pool with a log.
//!
//! ```
//! use storage_bufmgr::{BufferPool, Fork, PoolSettings, ResourceOwner, Strategy};
//! use storage_page::{BlockNumber, Page};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("16384");
//! let mut page = Page::empty();
//! page.set_checksum(BlockNumber(0));
//! std::fs::write(&path, page.bytes())?;
//!
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = pool.open(&path, Fork::Main);
//! let owner = ResourceOwner::new(&pool, "example");
//! let pin = owner.read(&file, BlockNumber(0), Strategy::Normal)?;
//! assert_eq!(pin.lock_shared().free_gap(), 8168);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
mod file;
mod frames;
mod hashes;
mod owner;
mod pin;
mod pin_list;
mod pool;
mod read;
mod statistics;
mod write;

pub use error::{Damage, Error, PoolError};
pub use file::{OnDamage, PoolFile};
pub use frames::Strategy;
pub use owner::{Leak, ResourceOwner};
pub use pin::{Pin, SharedGuard};
pub use pool::{BufferPool, PoolSettings};
pub use read::{COMBINE_LIMIT_MAX, InFlight, PendingPin, RunReader, StartedRun};
pub use statistics::PoolStatistics;
pub use write::{
    Draft, PAGES_PER_CHANGE_MAX, Patch, PendingFlush, Store, StoreFiles, StoreSettings, Writer,
};

pub use file::FileNumber;
pub use storage_aio::{IoMethod, IoSettings, StartError};
pub use storage_smgr::{
    Caching, FileError, Fork, LockMode, MemoryFiles, OsFileSystem, ReadFile, ReadFiles,
    StorageSettings,
};
pub use storage_wal::Error as LogError;
