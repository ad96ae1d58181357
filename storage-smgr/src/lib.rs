//! Relation files: forks, segments, vectored and direct I/O, and a bounded descriptor cache.
//!
//! A relation is stored as up to four *forks*, and each fork as a series of *segment* files:
//! `16384`, `16384.1`, `16384_fsm` and so on. A [`ForkFile`] turns block numbers into places in
//! those files. All reading goes through [`ReadFiles`], and all writing through [`WriteFiles`]. Unless
//! the settings say `writable`, files are only ever opened for reading.
//!
//! ```
//! use storage_page::BlockNumber;
//! use storage_smgr::{Fork, StorageManager, StorageSettings};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("16384");
//! std::fs::write(&path, [7; 3 * 8192])?;
//!
//! let file = StorageManager::new(StorageSettings::default()).fork(&path, Fork::Main);
//! assert_eq!(file.block_count()?, 3);
//!
//! let (segment, offset) = file.locate(BlockNumber(2))?;
//! let mut page = [0; 8192];
//! segment.read_at(&mut [std::io::IoSliceMut::new(&mut page)], offset)?;
//! assert_eq!(page, [7; 8192]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod descriptors;
mod error;
mod fork;
mod growth;
mod job;
mod manager;
mod memory;
mod os;
mod read_files;
mod write_files;

pub use error::FileError;
pub use fork::{Fork, ForkFile};
pub use job::Job;
pub use manager::{StorageManager, StorageSettings};
pub use memory::MemoryFiles;
pub use os::OsFileSystem;
pub use read_files::{Caching, LockMode, ReadFile, ReadFiles};
pub use write_files::{WriteFile, WriteFiles};
