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
//!
//! Rows come from a [`Scan`], which a [`Query`] describes:
//!
//! ```no_run
//! use engine::{Database, Options, Query, value::Value};
//!
//! let database = Database::open("data", Options::default())?;
//! let query = Query::new().columns(["id"]).filter("id > 1000".parse()?).index("orders_pkey");
//! let scan = database.relation("orders")?.scan(&query)?;
//!
//! let owner = database.owner();
//! let mut rows = scan.rows(&owner);
//! while let Some(row) = rows.next_row()? {
//!     if let Some(Value::Int4(id)) = row.get(0)? {
//!         println!("{id}");
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cluster;
mod database;
mod error;
mod names;
mod options;
mod relation;
mod scan;
mod statistics;

pub use cluster::Cluster;
pub use database::Database;
pub use error::{Error, Verdict};
pub use options::{Options, ReadModes};
pub use relation::Relation;
pub use scan::{Condition, ConditionError, Query, Row, Rows, Scan};
pub use statistics::Report;

pub use access_bloom::BloomStatistics;
pub use access_common::{Comparison, Emit, Progress, TupleStatistics, value};
pub use access_gin::GinStatistics;
pub use access_hash::HashStatistics;
pub use access_heap::ApproximateStatistics;
pub use access_nbtree::BtreeStatistics;
pub use pgdata::{AccessMethod, DirectoryState, RelationKind};
pub use storage_readstream::{
    BufferPool, COMBINE_LIMIT_MAX, Caching, IoMethod, PoolSettings, PoolStatistics, ReadMode,
    ResourceOwner, StreamSettings,
};
