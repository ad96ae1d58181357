//! Reads GIN indexes in PostgreSQL's format.
//!
//! GIN is an inverted index. A B-tree of *keys*, here the arrays' elements, leads to the rows that have
//! each key: a compressed *posting list* if they are few, a *posting tree* of such lists if not. New
//! rows may first wait, unsorted, in the *pending list*.
//!
//! [`index_statistics`] is the server's `pgstatginindex`, and takes any GIN index. A [`GinIndex`] searches
//! one that is on arrays.
//!
//! ```
//! use access_gin::common::{value::Type, *};
//! use access_gin::{ArrayMatch, GinIndex, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! # let database = engine::Database::create(folder.path(), engine::Options::default())?;
//! # let transaction = database.begin_write()?;
//! # let orders = transaction.create_table("orders", "tags text[]")?;
//! # (0..1000).try_for_each(|id: i32| orders.insert(&[&["tea", if id == 0 { "green" } else { "black" }]]))?;
//! # transaction.create_index("orders_index", "orders", engine::NewIndex::gin("tags"))?;
//! # transaction.commit()?;
//! # let path = folder.path().join(database.begin_read().relation("orders_index")?.path().unwrap());
//! # database.close()?;
//! // The index at `path` is on a text[] column. Only the table's first row has {tea,green}.
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! assert_eq!(index_statistics(&file)?.pending_tuples, 0);
//!
//! let index = GinIndex::open(file, vec![KeyColumn::ascending(&Type::Text)])?;
//! let owner = ResourceOwner::new(&pool, "example");
//! let found = index.search(&owner, 0, &Type::Text, &[b"tea", b"green"], ArrayMatch::All, 1 << 20)?;
//! assert!(found.may_contain(TupleId { block: BlockNumber(0), item: ItemNumber(1) }));
//! assert!(!found.may_contain(TupleId { block: BlockNumber(0), item: ItemNumber(2) }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, `access-heap` fetches the rows, and `engine` builds and
//! changes indexes.

mod check;
mod entry;
mod page;
mod pending;
mod posting;
mod search;
mod statistics;
mod varint;
mod write;

pub use access_common as common;
pub use search::{ArrayMatch, GinIndex};
pub use statistics::{GinStatistics, index_statistics};
pub use {check::check_page, write::GinWriter};
