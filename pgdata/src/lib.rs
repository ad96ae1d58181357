//! Opens a PostgreSQL 14–18 data directory without a server: its control file, its catalogs and the
//! status of its transactions.
//!
//! Nothing in the directory is ever created, changed or locked. Differences between major versions
//! end here: the layers below get them as plain values.
//!
//! ```no_run
//! use pgdata::common::{BufferPool, PoolSettings, ReadOptions};
//! use pgdata::{DataDirectory, DirectoryState};
//!
//! let directory = DataDirectory::open("/var/lib/postgresql/18/main")?;
//! let pool = BufferPool::new(directory.adapt(PoolSettings::default()))?;
//! let options = ReadOptions::default();
//! for database in directory.databases(&pool, &options)? {
//!     let catalog = directory.catalog(&pool, &options, &database)?;
//!     for relation in catalog.relations() {
//!         if let Some(file) = catalog.open(relation)? {
//!             println!("{} {}: {} blocks", relation.kind, relation.name, file.block_count());
//!         }
//!     }
//! }
//! // Otherwise some changes may be only in the WAL.
//! assert_eq!(directory.state(), DirectoryState::Consistent);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. To look
//! inside a file, add `access-heap` or the index's crate, such as `access-nbtree`. To read rows by the
//! names and types of their columns, use `engine`.

mod backup_label;
mod catalog;
mod control;
mod directory;
mod encoding;
mod error;
mod files;
mod identifier;
mod places;
mod schema;
mod server;
mod slots;
mod startup;
mod transactions;
mod version;
mod wal;

pub use access_common as common;
pub use catalog::{
    AccessMethod, Catalog, DatabaseEntry, Oid, Persistence, RelationEntry, RelationKind,
};
pub use directory::{DataDirectory, DirectoryState};
pub use encoding::Encoding;
pub use error::Error;
pub use places::{OutsidePlace, TablespaceMapping};
pub use slots::{PreparedTransaction, ReplicationSlot};
pub use startup::Startup;
pub use version::Version;
pub use schema::{
    Collation, Column, ColumnType, Described, Generation, IndexDefinition, IndexKey, Schema,
    StorageOptions,
};
