//! Conditions, the choice of an index, and scans, over any [`Catalog`](catalog::Catalog).
//!
//! `engine` opens a directory and hands out a [`ReadTransaction`]. Without it, that takes a catalog and a pool:
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use pgdata::DataDirectory;
//! use pgdata::common::{BufferPool, PoolSettings};
//! use query::{Condition, Query, ReadSettings, ReadTransaction};
//!
//! let directory = DataDirectory::open("/var/lib/postgresql/18/main")?;
//! let settings = ReadSettings::new(BufferPool::new(directory.adapt(PoolSettings::default()))?);
//! let databases = directory.databases(&settings.pool, &settings.options)?;
//! let catalog = directory.catalog(&settings.pool, &settings.options, &databases[0])?;
//!
//! let snapshot = ReadTransaction::new(Arc::new(catalog), &settings);
//! let query = Query::new().columns(["item"]).filter(Condition::equal("id", 7));
//! let items: Vec<(String,)> = snapshot.select("orders", &query)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod definitions;
mod error;
pub mod names;
mod read;
mod relation;
mod scan;
mod settings;
mod statistics;
mod value_error;

pub use catalog::{INDEX_METHODS, index_method};
pub use definitions::Definitions;
pub use error::{Error, ErrorClass, Remedy};
pub use read::ReadTransaction;
pub use relation::Relation;
pub use scan::{
    ColumnIndex, Condition, ConditionError, FromRow, Loss, OnLoss, Parameter, Prepared, Query, Row,
    Rows, Scan, Share, printed_as,
};
pub use settings::{ReadModes, ReadSettings};
pub use statistics::StatisticsFunction;
pub use value_error::ValueError;

pub use access_bloom::BloomStatistics;
pub use access_common::{Comparison, Emit, TupleStatistics};
pub use access_gin::GinStatistics;
pub use access_hash::HashStatistics;
pub use access_heap::{ApproximateStatistics, Lost};
pub use access_nbtree::BtreeStatistics;
