//! What Millrace's access methods share: how they read blocks, in parallel and in either read mode;
//! column values and the conditions on them; sets of TIDs; how they learn what became of a
//! transaction; how they report faults and statistics; and what it takes to [`write`](mod@write).

mod bitmap;
pub mod check;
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
pub mod write;

pub use bitmap::{ItemSet, PageItems, TidBitmap};
pub use error::Error;
pub use fault::{Fault, inspect, revise};
pub use fields::Fields;
pub use index::{ChunkIndex, KeyColumn, TidSource};
pub use index_tuple::{IndexTuple, partition_point};
pub use key::{Comparison, Constant, ScanKey, Test};
pub use options::{Progress, ReadOptions};
pub use parallel::{Emit, Merge, run_inline};
pub use relation::RelationFile;
pub use space::{SpaceMap, Stretch};
pub use statistics::{FreeSpaceRule, TupleStatistics, percent, round_to_hundredths};
pub use transaction::{FullTransactionId, MultiXactId, Outcome, TransactionId, TransactionStatus};
pub use walk::Walk;
