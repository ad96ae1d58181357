//! What Millrace's access methods share: how they read blocks, in parallel and in either read mode;
//! column values and the conditions on them; sets of TIDs; how they learn what became of a
//! transaction; and how they report faults and statistics.

mod bitmap;
mod error;
mod fields;
mod index;
mod key;
mod parallel;
mod relation;
mod statistics;
mod transaction;
pub mod value;
mod walk;

pub use bitmap::{ItemSet, PageItems, TidBitmap};
pub use error::{Error, Fault, inspect};
pub use fields::Fields;
pub use index::{ChunkIndex, IndexTuple, KeyColumn, TidSource, partition_point};
pub use key::{Comparison, Constant, ScanKey, Test};
pub use parallel::{Emit, Merge, run_inline};
pub use relation::{Progress, ReadOptions, RelationFile};
pub use statistics::{FreeSpaceRule, TupleStatistics, percent, round_to_hundredths};
pub use transaction::{MultiXactId, Outcome, TransactionId, TransactionStatus};
pub use walk::Walk;
