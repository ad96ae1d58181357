//! What Millrace's table and index crates share. Each re-exports this crate as `common`.
//!
//! * A [`RelationFile`] is read through a [`BufferPool`], as its [`ReadOptions`] say. A *block* is a place
//!   in the file, and a *page* is the 8 KiB that it holds.
//! * A *tuple* is one stored version of a *row*. Its address, or *TID*, is a [`TupleId`].
//! * A [`ScanKey`] is a condition on one column. An index answers with a [`TidSource`] or a [`TidBitmap`].
//! * A [`TransactionStatus`] says which tuples count, and [`TupleStatistics`] counts them.
//! * An [`IndexMethod`](method::IndexMethod) is all that one kind of index can do. Its pages are changed
//!   through [`write`](mod@write), and verified through [`check`].
//!
//! The example `outside_method` is a whole access method in one file: logged pages, recovery and a streamed scan.

mod bitmap;
pub mod check;
mod direction;
mod error;
mod fields;
mod index;
mod index_tuple;
mod key;
pub mod method;
mod options;
mod parallel;
mod relation;
mod space;
mod statistics;
mod transaction;
mod visit;
mod walk;
pub mod write;

pub use bitmap::{ItemSet, PageItems, TidBitmap};
pub use direction::Direction;
pub use error::Error;
pub use fields::Fields;
pub use index::{ChunkIndex, KeyColumn, TidSource};
pub use index_tuple::{IndexTuple, partition_point};
pub use key::{Comparison, Constant, ScanKey, Test};
pub use options::{Progress, ReadOptions};
pub use parallel::{Emit, Merge, RangeLength, on_threads, run_inline};
pub use pgwal as wal;
pub use relation::RelationFile;
pub use space::{SpaceMap, Stretch};
pub use statistics::{FreeSpaceRule, TupleStatistics, percent, round_to_hundredths};
pub use transaction::TransactionStatus;
pub use types as value;
pub use types::{FullTransactionId, MultiXactId, Outcome, TransactionId};
pub use visit::{VisitError, inspect, revise};
pub use walk::Walk;

// What it takes to open and read a file, so that no storage crate need be a dependency.
#[doc(no_inline)]
pub use storage_page::{BlockNumber, BlockRange, ItemNumber, Page, PageError, TupleId};
#[doc(no_inline)]
pub use storage_readstream::{
    BufferPool, Error as StorageError, Fork, PoolSettings, ReadMode, ResourceOwner, StreamSettings,
};
