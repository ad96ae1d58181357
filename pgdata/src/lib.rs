//! Opens a PostgreSQL 14–18 data directory without a server: its control file, its catalogs and the
//! status of its transactions. One that is not shut down is recovered in memory, to any moment that its WAL
//! reaches. Any [`backup`] opens in the same way.
//!
//! Every file is read through a [`ReadFiles`], and nothing is ever created, changed or locked. Differences
//! between major versions end here: each database is a [`Catalog`] like any other.
//!
//! ```no_run
//! use pgdata::common::{BufferPool, Fork, PoolSettings, ReadOptions};
//! use pgdata::{Catalog, DataDirectory, RelationFiles};
//!
//! let directory = DataDirectory::open("/var/lib/postgresql/18/main")?;
//! let pool = BufferPool::new(directory.adapt(PoolSettings::default()))?;
//! let options = ReadOptions::default();
//! for database in directory.databases(&pool, &options)? {
//!     let catalog = directory.catalog(&pool, &options, &database)?;
//!     let relations: Vec<_> = catalog.relations().collect();
//!     let mut descriptions = catalog.describe(&relations)?;
//!     for relation in relations {
//!         if let Some(file) = catalog.open(relation, Fork::Main, options.clone())? {
//!             println!("{} {}: {} blocks", relation.kind, relation.name, file.block_count());
//!         }
//!         for column in descriptions.remove(&relation.oid).ok_or("undescribed")??.columns {
//!             println!("  {}", column.name);
//!         }
//!     }
//! }
//! // Otherwise a server has been started on it meanwhile.
//! assert!(directory.state().is_exact());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate re-exports `catalog`, and [`common`] has the rest of what these calls take, so it can be the only
//! dependency. To look inside a file, add `access-heap` or the index's crate, such as `access-nbtree`. To read
//! rows by the names of their columns, add `query`.

mod backup_label;
mod backups;
mod changes;
mod control;
mod directory;
mod files;
mod layouts;
mod moment;
mod places;
mod recovery;
mod schema;
mod server;
mod slots;
mod startup;
mod system;
mod transactions;

pub use access_common as common;
pub use backups::{backup_error, open_backup};
pub use catalog::*;
pub use changes::{Change, ChangeEvent};
pub use directory::DataDirectory;
pub use moment::{ClusterState, Moment};
pub use pgbackup as backup;
pub use pgwal::{LogPosition, Target, Timeline};
pub use places::{OutsidePlace, TablespaceMapping};
pub use recovery::{RecoveryOptions, WalProgress};
#[doc(no_inline)]
pub use storage_readstream::ReadFiles;
pub use system::PostgresCatalog;
