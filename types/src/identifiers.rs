//! The numbers of objects and transactions.

use std::fmt;

/// The number by which the catalogs refer to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub u32);

impl Oid {
    /// Whether the object was made by `initdb`.
    pub fn is_builtin(self) -> bool {
        self.0 < 16_384
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A transaction's 32-bit number. Numbers wrap around, so they have no total order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct TransactionId(pub u32);

impl TransactionId {
    /// Whether it began before `other`. Only numbers within two billion of each other compare rightly.
    #[inline]
    pub fn precedes(self, other: Self) -> bool {
        self.0.wrapping_sub(other.0).cast_signed() < 0
    }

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
