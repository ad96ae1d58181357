//! Read streams: say which blocks you will want, and get them pinned, in order, without waiting.
//!
//! A [`ReadStream`] asks a [`BlockSource`] for block numbers ahead of its consumer, merges
//! neighbours into large reads and keeps several in flight. It looks further ahead while the disk
//! makes it wait, and not at all while every page is cached.
//!
//! A [`BlockReader`] is either a stream or a plain loop over the same source, as a [`ReadMode`] says,
//! so that a routine is written once and measured both ways. The example `move_a_loop` does that.
//!
//! Any file of 8 KiB [`Page`]s can be streamed, and no other crate is needed. Each page must be all
//! zeros, or have a sound header and, unless [`PoolSettings::verify_checksums`] is off, its checksum.
//! A file longer than 1 GiB needs a larger [`StorageSettings::segment_blocks`].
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

pub use reader::{BlockReader, ReadMode, prewarm};
pub use settings::StreamSettings;
pub use source::{BlockSource, Blocks, Next};
pub use stream::{ReadStream, StreamStatistics};

// What it takes to open a pool and read its pages, so that this crate can be the only dependency.
pub use storage_bufmgr::{
    BufferPool, COMBINE_LIMIT_MAX, Caching, Damage, Error, FileError, Fork, IoMethod, IoSettings,
    Leak, LockMode, MemoryFiles, OnDamage, OsFileSystem, Pin, PoolError, PoolFile, PoolSettings,
    PoolStatistics, ReadFile, ReadFiles, ResourceOwner, SharedGuard, StartError, StorageSettings,
    Strategy,
};
pub use storage_page::{
    BlockNumber, BlockRange, ItemNumber, ItemState, LinePointer, LogPosition, PAGE_SIZE, Page,
    PageError, PageHeader,
};
