//! Millrace's entry point: opens a database and hands out its relations.
//!
//! It reads PostgreSQL 14–18 data directories, with no server, and never writes to them.
//!
//! ```no_run
//! use engine::{Database, Options};
//!
//! let database = Database::open("data", Options::default())?;
//! let orders = database.relation("orders")?.pgstattuple()?;
//! println!("{} dead rows, {}% free", orders.dead_tuple_count, orders.free_percent());
//! # Ok::<(), engine::Error>(())
//! ```

mod cluster;
mod database;
mod error;
mod names;
mod options;
mod relation;
mod statistics;

pub use cluster::Cluster;
pub use database::Database;
pub use error::{Error, Verdict};
pub use options::{Options, ReadModes};
pub use relation::Relation;
pub use statistics::Report;

pub use access_bloom::BloomStatistics;
pub use access_common::{Progress, TupleStatistics};
pub use access_gin::GinStatistics;
pub use access_hash::HashStatistics;
pub use access_heap::ApproximateStatistics;
pub use access_nbtree::BtreeStatistics;
pub use pgdata::{AccessMethod, DirectoryState, RelationKind};
pub use storage_readstream::{
    BufferPool, COMBINE_LIMIT_MAX, Caching, IoMethod, PoolSettings, PoolStatistics, ReadMode,
    ResourceOwner, StreamSettings,
};
