//! Which tuples are alive.
//!
//! Hint bits are trusted first, because the status of old transactions is eventually thrown away.
//! Without them, the inserter's and the deleter's outcomes decide.

use access_common::{MultiXactId, Outcome, TransactionId, TransactionStatus, VisitError};

use crate::HeapTuple;
use crate::tuple::infomask::*;

/// Neighbouring tuples mostly share a few transactions, so a small cache catches nearly all. A lookup of one row
/// has to clear it too.
const CACHE_SLOTS: usize = 64;

/// Where a tuple stands. Queries see only the live ones; the reports differ on the uncommitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TupleState {
    /// Its insert committed, and no delete has.
    Live,
    /// Its inserter is still running.
    Uncommitted,
    /// Its insert aborted.
    Aborted,
    /// A delete or update of it committed.
    Deleted,
}

/// Decides the states of tuples for one thread, and remembers the outcomes that it had to look up.
pub(crate) struct Visibility<'a> {
    status: &'a dyn TransactionStatus,
    /// Whether an index entry that leads to an unused item is damage.
    pub is_settled: bool,
    /// Whether a tuple that an index entry leads to counts while its inserter seems to be running.
    pub trusts_inserts: bool,
    /// A transaction's slot is its number modulo the size.
    cache: [(TransactionId, Outcome); CACHE_SLOTS],
}

impl<'a> Visibility<'a> {
    pub fn new(status: &'a dyn TransactionStatus, is_settled: bool) -> Self {
        Self {
            status,
            is_settled,
            trusts_inserts: false,
            // True of the invalid transaction, and so a valid filler.
            cache: [(TransactionId(0), Outcome::Aborted); CACHE_SLOTS],
        }
    }

    #[inline(always)]
    pub fn state_of(&mut self, tuple: HeapTuple<'_>) -> Result<TupleState, VisitError> {
        match self.is_surely_live(tuple) {
            true => Ok(TupleState::Live),
            false => self.work_out_state(tuple),
        }
    }

    /// Whether it was never deleted, and its hint bits or the cache say that its insert committed.
    #[inline(always)]
    pub fn is_surely_live(&self, tuple: HeapTuple<'_>) -> bool {
        const PLAINLY_LIVE: u16 = XMIN_COMMITTED | XMAX_INVALID;
        const DECIDING: u16 = XMAX_INVALID | XMIN_INVALID | MOVED_IN | MOVED_OFF;
        let inserter = tuple.xmin();
        tuple.infomask() & PLAINLY_LIVE == PLAINLY_LIVE
            || (tuple.infomask() & DECIDING == XMAX_INVALID
                && self.cache[inserter.0 as usize % CACHE_SLOTS] == (inserter, Outcome::Committed))
    }

    fn work_out_state(&mut self, tuple: HeapTuple<'_>) -> Result<TupleState, VisitError> {
        Ok(match self.insert_outcome(tuple)? {
            Outcome::Aborted => TupleState::Aborted,
            Outcome::Running => TupleState::Uncommitted,
            Outcome::Committed if self.is_deleted(tuple)? => TupleState::Deleted,
            Outcome::Committed => TupleState::Live,
        })
    }

    #[inline]
    fn insert_outcome(&mut self, tuple: HeapTuple<'_>) -> Result<Outcome, VisitError> {
        let mask: u16 = tuple.infomask();
        // A frozen tuple has both bits, so the order of these tests matters.
        if mask & XMIN_COMMITTED != 0 {
            Ok(Outcome::Committed)
        } else if mask & XMIN_INVALID != 0 {
            Ok(Outcome::Aborted)
        } else if mask & (MOVED_IN | MOVED_OFF) != 0 {
            self.move_outcome(tuple)
        } else {
            self.outcome(tuple.xmin())
        }
    }

    /// Of a moved tuple's two copies, the new one counts if the move committed, else the old one.
    #[cold]
    fn move_outcome(&mut self, tuple: HeapTuple<'_>) -> Result<Outcome, VisitError> {
        let moved: bool = self.outcome(tuple.mover())? == Outcome::Committed;
        let is_new_copy: bool = tuple.infomask() & MOVED_IN != 0;
        Ok(if moved == is_new_copy {
            Outcome::Committed
        } else {
            Outcome::Aborted
        })
    }

    #[inline]
    fn is_deleted(&mut self, tuple: HeapTuple<'_>) -> Result<bool, VisitError> {
        let mask: u16 = tuple.infomask();
        // Servers before 9.3 marked an exclusive row lock without the lock-only bit.
        let is_old_lock: bool = mask & (XMAX_IS_MULTI | XMAX_EXCLUSIVE_LOCK | XMAX_KEY_SHARE_LOCK)
            == XMAX_EXCLUSIVE_LOCK;
        let outcome: Outcome = if mask & (XMAX_INVALID | XMAX_LOCK_ONLY) != 0 || is_old_lock {
            return Ok(false);
        } else if mask & XMAX_IS_MULTI != 0 {
            self.status.updater_outcome(MultiXactId(tuple.raw_xmax()))?
        } else if mask & XMAX_COMMITTED != 0 {
            Outcome::Committed
        } else {
            self.outcome(TransactionId(tuple.raw_xmax()))?
        };
        Ok(outcome == Outcome::Committed)
    }

    #[inline]
    pub fn outcome(&mut self, transaction: TransactionId) -> Result<Outcome, VisitError> {
        let slot: &mut (TransactionId, Outcome) =
            &mut self.cache[transaction.0 as usize % CACHE_SLOTS];
        if slot.0 != transaction {
            *slot = (transaction, self.status.outcome(transaction)?);
        }
        Ok(slot.1)
    }
}
