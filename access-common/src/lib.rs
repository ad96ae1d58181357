//! PostgreSQL's column values, and what Millrace's table and index crates share.
//!
//! The [`value`] module works on its own. It turns stored bytes into Rust's types and the server's text,
//! and compares them as the server does:
//!
//! ```
//! use access_common::value::{FromValue, Type};
//!
//! let mut text = Vec::new();
//! Type::Date.write_text(&[60, 0, 0, 0], &mut text)?;
//! assert_eq!(text, b"2000-03-01");
//!
//! let numbers = Type::Array(Box::new(Type::Int4));
//! let datum = numbers.parse(b"{1,NULL,3}")?;
//! let elements = Vec::<Option<i32>>::from_value(Some(numbers.decode(&datum)?))?;
//! assert_eq!(elements, [Some(1), None, Some(3)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The rest is the vocabulary of `access-heap`, the index crates and `pgdata`, each of which re-exports
//! this crate as `common`:
//!
//! * A [`RelationFile`] is read through a [`BufferPool`], as its [`ReadOptions`] say. A *block* is a place
//!   in the file, and a *page* is the 8 KiB that it holds.
//! * A *tuple* is one stored version of a *row*. Its address, or *TID*, is a [`TupleId`].
//! * A [`ScanKey`] is a condition on one column. An index answers with a [`TidSource`] or a [`TidBitmap`].
//! * A [`TransactionStatus`] says which tuples count, and [`TupleStatistics`] counts them.

mod bitmap;
#[doc(hidden)]
pub mod check;
mod direction;
mod error;
mod fault;
mod fields;
mod index;
mod index_tuple;
mod key;
mod options;
mod parallel;
mod relation;
mod space;
mod statistics;
mod transaction;
pub mod value;
mod walk;
#[doc(hidden)]
pub mod write;

pub use bitmap::TidBitmap;
pub use direction::Direction;
pub use error::Error;
pub use index::{ChunkIndex, KeyColumn, TidSource};
pub use key::{Comparison, Constant, ScanKey, Test};
pub use options::{Progress, ReadOptions};
pub use parallel::Emit;
pub use relation::RelationFile;
pub use space::Stretch;
pub use statistics::{FreeSpaceRule, TupleStatistics};
pub use transaction::{MultiXactId, Outcome, TransactionId, TransactionStatus};

// What it takes to open and read a file, so that no storage crate need be a dependency.
#[doc(no_inline)]
pub use storage_page::{BlockNumber, BlockRange, ItemNumber, TupleId};
#[doc(no_inline)]
pub use storage_readstream::{
    BufferPool, Error as StorageError, PoolSettings, ReadMode, ResourceOwner, StreamSettings,
};

// For Millrace's other crates. These may change with any release.
#[doc(hidden)]
pub use {
    bitmap::{ItemSet, PageItems},
    fault::{Fault, inspect, revise},
    fields::Fields,
    index_tuple::{IndexTuple, partition_point},
    parallel::{Merge, run_inline},
    space::SpaceMap,
    statistics::{percent, round_to_hundredths},
    transaction::FullTransactionId,
    walk::Walk,
};
