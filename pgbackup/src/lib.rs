//! PostgreSQL's backups, read where they lie.
//!
//! A [`Backup`] shows the files that a restore would make, as [`ReadFiles`]. It can be one of `pg_basebackup`, in plain
//! or tar format, full or incremental, or a set in a pgBackRest repository. Each file is held against the backup's
//! manifest: its length whenever it is used, and its checksum by [`Backup::verify`].
//!
//! ```no_run
//! use std::sync::Arc;
//! use pgbackup::{Backup, BackupOptions, Coverage, OsFileSystem};
//!
//! let files = pgbackup::with_object_stores(Arc::new(OsFileSystem));
//! let backup = Backup::open(files, "s3://backups/monday".as_ref(), &BackupOptions::default())?;
//! let backup = backup.ok_or("it is no backup")?;
//! println!("{:?}", backup.files().list(&backup.root().join("base"))?);
//! for problem in backup.verify(Coverage::All).problems {
//!     println!("{problem}");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Nothing is written, except to temporary files that have no name. A read that meets damage fails with
//! [`std::io::ErrorKind::InvalidData`]. For the tables in those files, and the WAL that they need, use `pgdata`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `s3` | Paths that start with `s3://` |
//! | `libzstd` | The C library, which decodes zstd several times faster |

mod backup;
mod error;
mod files;
mod incremental;
mod label;
mod manifest;
mod options;
mod pgbackrest;
mod s3;
mod tars;

pub use backup::{Backup, BackupKind, is_part_of_backup};
pub use error::Error;
pub use label::Label;
pub use manifest::{Coverage, Verification};
pub use options::{BackupOptions, ByteProgress};
pub use pgbackrest::{BackupSet, sets};
pub use s3::{is_in_object_store, with_object_stores};
#[doc(no_inline)]
pub use storage_smgr::{OsFileSystem, ReadFiles};
