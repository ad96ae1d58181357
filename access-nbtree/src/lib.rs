//! Reads and writes B-tree indexes in PostgreSQL's format.
//!
//! [`index_statistics`] is the server's `pgstatindex`, and [`tuple_statistics`] its `pgstattuple`. A
//! [`BtreeIndex`] finds the TIDs of the entries that pass some conditions, in order.
//! [`Btree`] is the whole access method, with its checks.
//!
//! ```
//! use access_nbtree::common::write::*;
//! use access_nbtree::common::{value::Type, *};
//! use access_nbtree::{BtreeIndex, BtreeWriter, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut settings = PoolSettings::default();
//! settings.storage.writable = true;
//! let store = Store::create(folder.path(), BufferPool::new(settings)?, StoreSettings::default())?;
//! let writer = store.writer();
//! let file = RelationFile::create(&writer, FileNumber(1))?;
//! let free_space = FreeSpaceMap::new(store.file(FileNumber(1), Fork::FreeSpace));
//! let row = |number: u32| TupleId { block: BlockNumber(number), item: ItemNumber(1) };
//!
//! let index = BtreeWriter::new(file.clone(), free_space, vec![Type::Int4], true);
//! let mut builder = index.build(WriteContext::new(&writer), 1000)?;
//! for number in 0..1000_u32 {
//!     builder.add(&[Some(&number.to_le_bytes())], row(number))?;
//! }
//! builder.finish()?;
//! assert_eq!(index_statistics(&file, FreeSpaceRule::Exact)?.leaf_pages, 3);
//!
//! let index = BtreeIndex::open(file, vec![KeyColumn::ascending(&Type::Int4)])?;
//! let two = Constant { value_type: Type::Int4, datum: Type::Int4.parse(b"2")? };
//! let keys = [ScanKey { column: 0, test: Test::Compare(Comparison::Less, two) }];
//! let mut search = index.search(writer.owner(), &keys, Direction::Backward);
//! let mut found = Vec::new();
//! while search.next_batch(&mut found)? {}
//! assert_eq!(found, [row(1), row(0)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, and `access-heap` fetches the rows.

mod ahead;
mod bounds;
mod check;
mod fill;
mod form;
mod index;
mod method;
mod page;
mod rebuild;
mod redo;
mod search;
mod statistics;
mod tuple;
mod write;

pub use access_common as common;
pub use index::BtreeIndex;
pub use method::Btree;
pub use rebuild::ChunkIndexForecast;
pub use search::Search;
pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
pub use write::{BtreeWriter, KeyFinder};
