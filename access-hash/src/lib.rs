//! Reads hash indexes in PostgreSQL's format.
//!
//! [`index_statistics`] is the server's `pgstathashindex`, and [`tuple_statistics`] its `pgstattuple`. A
//! [`HashIndex`] finds the TIDs of the entries with one hash.
//!
//! ```
//! use access_hash::common::{value::Type, *};
//! use access_hash::{HashIndex, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! # let database = engine::Database::create(folder.path(), engine::Options::default())?;
//! # let transaction = database.begin_write()?;
//! # let orders = transaction.create_table("orders", "customer int4")?;
//! # (0..1000).try_for_each(|id: i32| orders.insert(&[&(id % 100)]))?;
//! # transaction.create_index("orders_index", "orders", engine::NewIndex::hash("customer"))?;
//! # transaction.commit()?;
//! # let path = folder.path().join(database.begin_read().relation("orders_index")?.path().unwrap());
//! # database.close()?;
//! // The index at `path` is on an int4 column that holds 0 to 99, ten times each.
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! assert_eq!(index_statistics(&file)?.live_items, 1000);
//!
//! let index = HashIndex::open(file)?;
//! let hash = Type::Int4.hash(&Type::Int4.parse(b"42")?)?.ok_or("the type has no hash")?;
//! let owner = ResourceOwner::new(&pool, "example");
//! let mut search = index.search(&owner, hash);
//! let mut found: Vec<TupleId> = Vec::new();
//! while search.next_batch(&mut found)? {}
//! assert_eq!(found.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, `access-heap` fetches the rows, and `engine` builds and
//! changes indexes.

mod check;
mod metadata;
mod page;
mod search;
mod statistics;
mod write;

pub use access_common as common;
pub use search::{HashIndex, Search};
pub use statistics::{HashStatistics, index_statistics, tuple_statistics};
pub use {
    check::check_page,
    write::{HashForecast, HashShape, HashWriter, forecast},
};
