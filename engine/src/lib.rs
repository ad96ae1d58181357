//! Millrace's entry point: an embedded, transactional database, and a reader of PostgreSQL's.
//!
//! ```
//! use engine::{Condition, Database, Options, Query, Record};
//!
//! #[derive(Debug, PartialEq, Record)]
//! struct Order {
//!     id: i32,
//!     item: String,
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! let database = Database::open_or_create(folder.path(), Options::default())?;
//!
//! let transaction = database.begin_write()?;
//! let orders = transaction.create_table("orders", "id int4 primary key, item text not null")?;
//! orders.insert(&[&1, &"tea"])?;
//! orders.add(&Order { id: 2, item: "cake".into() })?;
//! transaction.commit()?;
//!
//! let snapshot = database.begin_read();
//! assert_eq!(snapshot.get("orders", &[&1])?, Some(Order { id: 1, item: "tea".into() }));
//! let query = Query::new().filter(Condition::not_equal("item", "tea")).order_by("id desc");
//! assert_eq!(snapshot.select::<(i32, String)>("orders", &query)?, [(2, "cake".to_owned())]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A PostgreSQL 14–18 data directory or [`backup`] opens in the same way, with no server, and is never written to.
//! Its WAL is replayed in memory, to the moment that [`Options::recovery`] names. A [`Scan`] lends its rows one at a time:
//!
//! ```no_run
//! use engine::{Database, Options, Query};
//!
//! let database = Database::open("data", Options::default())?;
//! let snapshot = database.begin_read();
//! let orders = snapshot.relation("orders")?;
//! println!("{} dead rows", orders.pgstattuple()?.dead_tuple_count);
//!
//! let (scan, owner) = (orders.scan(&Query::new().columns(["item"]))?, database.owner());
//! let mut rows = scan.rows(&owner);
//! while let Some(row) = rows.next_row()? {
//!     println!("{}", row.get::<&str>(0)?);
//! }
//! # Ok::<(), engine::Error>(())
//! ```

mod changes;
mod cluster;
mod database;
mod embedded;
mod lookup;
mod options;
mod write;

pub use changes::ChangeFilter;
pub use cluster::Cluster;
pub use database::Database;
pub use lookup::Lookup;
pub use options::Options;
pub use write::{
    Loader, NewIndex, NewRow, NewTable, RowBatch, Savepoint, Table, ToRow, Vacuum, Vacuumed,
    WriteTransaction,
};

pub use access_common::Progress;
pub use catalog::{AccessMethod, DatabaseEntry, DirectoryState, Drift, RelationKind};
pub use engine_derive::Record;
pub use pgbackup as backup;
pub use pgdata::{
    Change, ChangeEvent, ClusterState, LogPosition, Moment, OutsidePlace, RecoveryOptions,
    TablespaceMapping, Target, Timeline, WalProgress,
};
pub use query::*;
pub use storage_bufmgr::StoreSettings;
pub use storage_readstream::{
    BufferPool, COMBINE_LIMIT_MAX, Caching, IoMethod, MemoryFiles, PoolSettings, PoolStatistics,
    ReadFile, ReadFiles, ReadMode, ResourceOwner, StreamSettings,
};
pub use types as value;
