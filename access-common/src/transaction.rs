//! Transactions, as far as a reader of tuple headers needs to know them.

use std::fmt::Debug;

use types::{MultiXactId, Outcome, TransactionId};

use crate::Error;

/// Says what became of transactions. Callers cache the answers for the length of a scan.
pub trait TransactionStatus: Debug + Send + Sync {
    /// The outcome of a transaction, which may be one with a [reserved](TransactionId::reserved_outcome) number.
    fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error>;

    /// The outcome of the member that updated or deleted the row; `Aborted` if all only locked it.
    fn updater_outcome(&self, multixact: MultiXactId) -> Result<Outcome, Error>;

    /// The first transaction that has not begun, if that is known.
    fn next_transaction(&self) -> Option<TransactionId> {
        None
    }

    /// A PostgreSQL cluster's next transaction and multixact, as of the moment that is being read.
    fn counters(&self) -> Option<(TransactionId, MultiXactId)> {
        None
    }
}
