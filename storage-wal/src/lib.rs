//! A write-ahead log: append, flush, iterate. It does not know what its records mean.
//!
//! The log is one file. With a single writer, a checkpoint makes every record needless at once, so
//! the file is then *restarted* and written over from its beginning. That bounds its size, and
//! overwriting is quicker to sync than growing. A [`ManifestFile`] beside it can describe the state that
//! each checkpoint leaves.
//!
//! ```
//! use storage_smgr::OsFileSystem;
//! use storage_wal::Log;
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("wal");
//! let mut log = Log::create(&OsFileSystem, &path)?;
//! let end = log.append(|record| record.extend(b"hello"))?;
//! log.flush(end)?;
//!
//! let mut records = Log::open(&OsFileSystem, &path)?.records()?;
//! assert_eq!(records.next_record()?, Some((end, &b"hello"[..])));
//! assert_eq!(records.next_record()?, None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod buffer;
mod error;
mod flush;
mod format;
mod log;
mod manifest;
mod records;

pub use error::Error;
pub use flush::Flush;
pub use format::ManifestPlace;
pub use format::RECORD_BYTES_MAX;
pub use log::{Log, LogStatus};
pub use manifest::{ManifestFile, StoredManifest};
pub use records::Records;
