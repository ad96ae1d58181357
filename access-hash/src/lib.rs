//! Reads and writes hash indexes in PostgreSQL's format.
//!
//! [`index_statistics`] is the server's `pgstathashindex`, and [`tuple_statistics`] its `pgstattuple`. A
//! [`HashIndex`] finds the TIDs of the entries with one hash.
//! [`Hash`](struct@Hash) is the whole access method, with its checks.
//!
//! ```
//! use access_hash::common::write::*;
//! use access_hash::common::{value::Type, *};
//! use access_hash::{HashIndex, HashWriter, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut settings = PoolSettings::default();
//! settings.storage.writable = true;
//! let store = Store::create(folder.path(), BufferPool::new(settings)?, StoreSettings::default())?;
//! let writer = store.writer();
//! let file = RelationFile::create(&writer, FileNumber(1))?;
//! let row = |number: u32| TupleId { block: BlockNumber(number), item: ItemNumber(1) };
//!
//! let index = HashWriter::new(file.clone(), Type::Int4);
//! let mut builder = index.build(WriteContext::new(&writer), 1000)?;
//! for number in 0..1000_u32 {
//!     builder.add(&[Some(&(number % 100).to_le_bytes())], row(number))?;
//! }
//! builder.finish()?;
//! assert_eq!(index_statistics(&file)?.live_items, 1000);
//!
//! let hash = Type::Int4.hash(&Type::Int4.parse(b"42")?)?.ok_or("the type has no hash")?;
//! let mut found = Vec::new();
//! HashIndex::open(file)?.search(writer.owner(), hash).next_batch(&mut found)?;
//! assert!(found.len() == 10 && found.contains(&row(942)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, and `access-heap` fetches the rows.

mod check;
mod metadata;
mod method;
mod page;
mod redo;
mod search;
mod statistics;
mod write;

pub use access_common as common;
pub use method::Hash;
pub use search::{HashIndex, Search};
pub use statistics::{HashStatistics, index_statistics, tuple_statistics};
pub use write::HashWriter;
