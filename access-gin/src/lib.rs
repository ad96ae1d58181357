//! Reads and writes GIN indexes in PostgreSQL's format.
//!
//! GIN is an inverted index. A B-tree of *keys*, here the arrays' elements, leads to the rows that have
//! each key: a compressed *posting list* if they are few, a *posting tree* of such lists if not. New
//! rows may first wait, unsorted, in the *pending list*.
//!
//! [`index_statistics`] is the server's `pgstatginindex`, and takes any GIN index. A [`GinIndex`] searches
//! one that is on arrays.
//! [`Gin`] is the whole access method, with its checks.
//!
//! ```
//! use access_gin::common::write::*;
//! use access_gin::common::{value::Type, *};
//! use access_gin::{ArrayMatch, GinIndex, GinWriter, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut settings = PoolSettings::default();
//! settings.storage.writable = true;
//! let store = Store::create(folder.path(), BufferPool::new(settings)?, StoreSettings::default())?;
//! let writer = store.writer();
//! let file = RelationFile::create(&writer, FileNumber(1))?;
//! let free_space = FreeSpaceMap::new(store.file(FileNumber(1), Fork::FreeSpace));
//! let tags = Type::Array(Box::new(Type::Text));
//! let row = |number: u32| TupleId { block: BlockNumber(number), item: ItemNumber(1) };
//!
//! let index = GinWriter::new(file.clone(), free_space, vec![Type::Text]);
//! let mut builder = index.build(WriteContext::new(&writer), 1000)?;
//! for number in 0..1000_u32 {
//!     let datum = tags.parse(if number == 7 { b"{tea,green}" } else { b"{tea,black}" })?;
//!     builder.add(&[Some(&datum)], row(number))?;
//! }
//! builder.finish()?;
//! assert_eq!(index_statistics(&file)?.pending_tuples, 0);
//!
//! let index = GinIndex::open(file, vec![KeyColumn::ascending(&Type::Text)])?;
//! let found = index.search(writer.owner(), 0, &Type::Text, &[b"tea", b"green"], ArrayMatch::All, 1 << 20)?;
//! assert!(found.may_contain(row(7)) && !found.may_contain(row(8)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, and `access-heap` fetches the rows.

mod check;
mod entry;
mod method;
mod page;
mod pending;
mod posting;
mod rebuild;
mod redo;
mod search;
mod statistics;
mod varint;
mod write;

pub use access_common as common;
pub use method::Gin;
pub use search::{ArrayMatch, GinIndex};
pub use statistics::{GinStatistics, index_statistics};
pub use write::GinWriter;
