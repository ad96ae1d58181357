//! What Millrace's access methods share: how they read blocks, in parallel and in either read mode;
//! how they learn what became of a transaction; and how they report faults and statistics.

mod error;
mod parallel;
mod relation;
mod statistics;
mod transaction;

pub use error::{Error, Fault, inspect};
pub use parallel::Merge;
pub use relation::{Progress, ReadOptions, RelationFile};
pub use statistics::{FreeSpaceRule, TupleStatistics, percent, round_to_hundredths};
pub use transaction::{MultiXactId, Outcome, TransactionId, TransactionStatus};
