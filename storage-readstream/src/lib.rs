//! Read streams: say which blocks you will want, and get them pinned, in order, without waiting.
//!
//! A [`ReadStream`] asks a [`BlockSource`] for block numbers ahead of its consumer, merges
//! neighbours into large reads and keeps several in flight. It looks further ahead while the disk
//! makes it wait, and not at all while every page is cached.
//!
//! Its twin, the [`PerBlockReader`], takes the same source and reads one block at a time. A
//! [`BlockReader`] is either, chosen by a [`ReadMode`], so that a loop is written once for both.
//!
//! ```
//! use storage_readstream::{
//!     BlockRange, BufferPool, Fork, PoolSettings, ReadStream, ResourceOwner, StreamSettings,
//! };
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("16384");
//! # std::fs::write(&path, vec![0; 64 * 8192])?;
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = pool.open(&path, Fork::Main);
//! let owner = ResourceOwner::new(&pool, "example");
//!
//! let blocks = BlockRange::new(0, file.block_count()?);
//! let mut stream = ReadStream::new(&owner, &file, blocks, StreamSettings::default().full_scan());
//! let mut new_pages = 0;
//! while let Some((pin, ())) = stream.next_block()? {
//!     new_pages += u32::from(pin.lock_shared().is_new());
//! }
//! assert_eq!(new_pages, 64);
//! assert_eq!(owner.statistics().reads, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod per_block;
mod reader;
mod settings;
mod source;
mod stream;

pub use per_block::PerBlockReader;
pub use reader::{BlockReader, ReadMode, prewarm};
pub use settings::StreamSettings;
pub use source::{BlockSource, Blocks, Next};
pub use stream::{ReadStream, StreamStatistics};

// What it takes to open a pool, so that this crate can be the only dependency.
pub use storage_bufmgr::{
    BufferPool, COMBINE_LIMIT_MAX, Caching, Damage, Draft, Error, FileError, FileNumber, Fork,
    IoMethod, IoSettings, LogError, OnDamage, PAGES_PER_CHANGE_MAX, Pin, PoolError, PoolFile,
    PoolSettings, PoolStatistics, ResourceOwner, SharedGuard, StorageSettings, Store,
    StoreSettings, Strategy, Writer,
};
pub use storage_page::{BlockNumber, BlockRange, Page};
