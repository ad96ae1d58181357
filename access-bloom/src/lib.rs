//! Reads and writes indexes in the format of PostgreSQL's `bloom` extension.
//!
//! A bloom index has a short *signature* for each row, in which every column's value sets a few bits.
//! [`index_statistics`] says how saturated they are. A [`BloomIndex`] finds the rows whose signatures
//! have the bits of some values.
//! [`Bloom`] is the whole access method, with its checks.
//!
//! ```
//! use access_bloom::common::write::*;
//! use access_bloom::common::{value::Type, *};
//! use access_bloom::{BloomIndex, BloomShape, BloomWriter, index_statistics};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut settings = PoolSettings::default();
//! settings.storage.writable = true;
//! let store = Store::create(folder.path(), BufferPool::new(settings)?, StoreSettings::default())?;
//! let writer = store.writer();
//! let file = RelationFile::create(&writer, FileNumber(1))?;
//! let free_space = FreeSpaceMap::new(store.file(FileNumber(1), Fork::FreeSpace));
//! let shape = BloomShape { signature_bits: 80, bits_per_column: vec![2, 2] };
//! let row = |number: u32| TupleId { block: BlockNumber(number), item: ItemNumber(1) };
//!
//! let index = BloomWriter::new(file.clone(), free_space, vec![Type::Int4; 2], shape);
//! let mut builder = index.build(WriteContext::new(&writer), 1000)?;
//! for number in 0..1000_u32 {
//!     builder.add(&[Some(&number.to_le_bytes()), Some(&(number % 100).to_le_bytes())], row(number))?;
//! }
//! builder.finish()?;
//! assert_eq!(index_statistics(&file)?.entries, 1000);
//!
//! let hash = Type::Int4.hash(&Type::Int4.parse(b"42")?)?.ok_or("the type has no hash")?;
//! let found = BloomIndex::open(file)?.search(&[(0, hash), (1, hash)], 1 << 20)?;
//! assert!(found.may_contain(row(42)) && !found.may_contain(row(43)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, and `access-heap` fetches the rows.

mod check;
mod method;
mod page;
mod rebuild;
mod search;
mod signature;
mod statistics;
mod write;

pub use access_common as common;
pub use method::Bloom;
pub use search::BloomIndex;
pub use statistics::{BloomStatistics, index_statistics};
pub use write::{BloomShape, BloomWriter, ShapeError};
