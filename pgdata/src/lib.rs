//! Opens a PostgreSQL 14–18 data directory without a server: its control file, its catalogs and the
//! status of its transactions.
//!
//! Nothing in the directory is ever created, changed or locked. Differences between major versions
//! end here: the layers below get them as plain values.
//!
//! ```no_run
//! use pgdata::DataDirectory;
//! use storage_readstream::{BufferPool, PoolSettings};
//!
//! let directory = DataDirectory::open("data".as_ref())?;
//! let pool = BufferPool::new(directory.adapt(PoolSettings::default()))?;
//! let options = access_common::ReadOptions::default();
//! for database in directory.databases(&pool, &options)? {
//!     let catalog = directory.catalog(&pool, &options, &database)?;
//!     println!("{}: {} relations", database.name, catalog.relations().len());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod catalog;
mod control;
mod directory;
mod encoding;
mod error;
mod files;
mod identifier;
mod schema;
mod transactions;
mod version;

pub use catalog::{
    AccessMethod, Catalog, DatabaseEntry, Oid, Persistence, RelationEntry, RelationKind,
};
pub use directory::{DataDirectory, DirectoryState};
pub use encoding::Encoding;
pub use error::Error;
pub use schema::{
    Collation, Column, ColumnType, Described, Generation, IndexDefinition, IndexKey, Schema,
    StorageOptions,
};
pub use version::Version;
