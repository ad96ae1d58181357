//! Reads B-tree indexes in PostgreSQL's format.
//!
//! [`index_statistics`] is the server's `pgstatindex`, and [`tuple_statistics`] its `pgstattuple`. A
//! [`BtreeIndex`] finds the TIDs of the entries that pass some conditions, in order.
//!
//! ```
//! use access_nbtree::common::{value::Type, *};
//! use access_nbtree::{BtreeIndex, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! # let database = engine::Database::create(folder.path(), engine::Options::default())?;
//! # let transaction = database.begin_write()?;
//! # let orders = transaction.create_table("orders", "id int4")?;
//! # (0..1000).try_for_each(|id: i32| orders.insert(&[&id]))?;
//! # transaction.create_index("orders_index", "orders", engine::NewIndex::btree("id"))?;
//! # transaction.commit()?;
//! # let path = folder.path().join(database.begin_read().relation("orders_index")?.path().unwrap());
//! # database.close()?;
//! // The index at `path` is on an int4 column that holds 0 to 999.
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! assert_eq!(index_statistics(&file, FreeSpaceRule::Exact)?.leaf_pages, 3);
//!
//! let index = BtreeIndex::open(file, vec![KeyColumn::ascending(&Type::Int4)])?;
//! let ten = Constant { value_type: Type::Int4, datum: Type::Int4.parse(b"10")? };
//! let keys = [ScanKey { column: 0, test: Test::Compare(Comparison::Less, ten) }];
//! let owner = ResourceOwner::new(&pool, "example");
//! let mut search = index.search(&owner, &keys, Direction::Forward);
//! let mut found: Vec<TupleId> = Vec::new();
//! while search.next_batch(&mut found)? {}
//! assert_eq!(found.len(), 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, `access-heap` fetches the rows, and `engine` builds and
//! changes indexes.

mod ahead;
mod bounds;
mod check;
mod fill;
mod index;
mod page;
mod rebuild;
mod search;
mod statistics;
mod tuple;
mod write;

pub use access_common as common;
pub use index::BtreeIndex;
pub use search::Search;
pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
pub use {
    check::{BtreeCheck, Plan},
    rebuild::{BtreeForecast, BtreeShape, ChunkIndexForecast, forecast},
    write::BtreeWriter,
};
