//! What Millrace's access methods share: how they read blocks, in parallel and in either read mode;
//! column values and the conditions on them; sets of TIDs; how they learn what became of a
//! transaction; how they report faults and statistics; and what it takes to [`write`](mod@write).

mod bitmap;
pub mod check;
mod error;
mod fields;
mod index;
mod key;
mod parallel;
mod relation;
mod space;
mod statistics;
mod transaction;
pub mod value;
mod walk;
pub mod write;

pub use bitmap::{ItemSet, PageItems, TidBitmap};
pub use error::{Error, Fault, inspect, revise};
pub use fields::Fields;
pub use index::{ChunkIndex, IndexTuple, KeyColumn, TidSource, partition_point};
pub use key::{Comparison, Constant, ScanKey, Test};
pub use parallel::{Emit, Merge, run_inline};
pub use relation::{Progress, ReadOptions, RelationFile};
pub use space::{SpaceMap, Stretch};
pub use statistics::{FreeSpaceRule, TupleStatistics, percent, round_to_hundredths};
pub use transaction::{FullTransactionId, MultiXactId, Outcome, TransactionId, TransactionStatus};
pub use walk::Walk;
