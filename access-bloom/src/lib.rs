//! Reads indexes in the format of PostgreSQL's `bloom` extension.
//!
//! A bloom index has a short *signature* for each row, in which every column's value sets a few bits.
//! [`index_statistics`] says how saturated they are. A [`BloomIndex`] finds the rows whose signatures
//! have the bits of some values.
//!
//! ```
//! use access_bloom::common::{value::Type, *};
//! use access_bloom::{BloomIndex, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! # let database = engine::Database::create(folder.path(), engine::Options::default())?;
//! # let transaction = database.begin_write()?;
//! # let orders = transaction.create_table("orders", "id int4, customer int4")?;
//! # (0..1000).try_for_each(|id: i32| orders.insert(&[&id, &(id % 100)]))?;
//! # transaction.create_index("orders_index", "orders", engine::NewIndex::bloom("id, customer"))?;
//! # transaction.commit()?;
//! # let path = folder.path().join(database.begin_read().relation("orders_index")?.path().unwrap());
//! # database.close()?;
//! // The index at `path` is on (id, customer). The table's 43rd row has (42, 42).
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! assert_eq!(index_statistics(&file)?.entries, 1000);
//!
//! let hash = Type::Int4.hash(&Type::Int4.parse(b"42")?)?.ok_or("the type has no hash")?;
//! let found = BloomIndex::open(file)?.search(&[(0, hash), (1, hash)], 1 << 20)?;
//! assert!(found.may_contain(TupleId { block: BlockNumber(0), item: ItemNumber(43) }));
//! assert!(!found.may_contain(TupleId { block: BlockNumber(0), item: ItemNumber(44) }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, `access-heap` fetches the rows, and `engine` builds and
//! changes indexes.

mod check;
mod page;
mod rebuild;
mod search;
mod signature;
mod statistics;
mod write;

pub use access_common as common;
pub use search::BloomIndex;
pub use statistics::{BloomStatistics, index_statistics};
pub use {
    check::BloomCheck,
    rebuild::forecast,
    write::{BloomShape, BloomWriter, ShapeError},
};
