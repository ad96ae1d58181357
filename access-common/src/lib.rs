//! What Millrace's table and index crates share. Each re-exports this crate as `common`.
//!
//! * A [`RelationFile`] is read through a [`BufferPool`], as its [`ReadOptions`] say. A *block* is a place
//!   in the file, and a *page* is the 8 KiB that it holds.
//! * A *tuple* is one stored version of a *row*. Its address, or *TID*, is a [`TupleId`].
//! * A [`ScanKey`] is a condition on one column. An index answers with a [`TidSource`] or a [`TidBitmap`].
//! * A [`TransactionStatus`] says which tuples count, and [`TupleStatistics`] counts them.

mod bitmap;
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
mod walk;
pub mod write;

pub use types as value;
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
