//! Transactions, as far as a reader of tuple headers needs to know them.

use std::fmt::Debug;

use crate::Error;

/// A transaction's 32-bit number. Numbers wrap around, so they have no order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TransactionId(pub u32);

impl TransactionId {
    /// The outcome of the three reserved numbers: invalid, bootstrap and frozen.
    pub fn reserved_outcome(self) -> Option<Outcome> {
        match self.0 {
            0 => Some(Outcome::Aborted),
            1 | 2 => Some(Outcome::Committed),
            _ => None,
        }
    }
}

/// A transaction's number with its wraparounds counted, which has an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FullTransactionId(pub u64);

impl FullTransactionId {
    /// The part that tuples hold.
    #[inline]
    pub fn short(self) -> TransactionId {
        TransactionId(self.0 as u32)
    }

    /// The transaction with that short number which is nearest to this one.
    #[inline]
    #[must_use]
    pub fn widen(self, short: TransactionId) -> Self {
        let distance: i32 = short.0.wrapping_sub(self.short().0).cast_signed();
        Self(self.0.saturating_add_signed(distance.into()))
    }
}

/// The number of a group of transactions that hold one row together. At most one of them changed it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MultiXactId(pub u32);

/// What became of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Its changes hold.
    Committed,
    /// It rolled back, or was cut off by a crash.
    Aborted,
    /// It has not ended, or its end is not known.
    Running,
}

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
}
