//! What became of each transaction, from `pg_xact`, `pg_multixact` and `pg_twophase`.
//!
//! After a shutdown or a recovery only prepared transactions are still running, and any other that did not commit
//! has aborted. On a standby and a running server, the recent ones without an outcome are running too.
//!
//! PostgreSQL defines the format in `access/clog.h` and `access/multixact.h`.

pub(crate) mod prepared;
mod replay;
mod status_files;

use std::io;

use access_common::{Error, MultiXactId, Outcome, TransactionId, TransactionStatus};
use hashbrown::{HashMap, HashSet};
use pgwal::Checkpoint;

use crate::files::Root;
use crate::{Version, files};
use prepared::Prepared;
use status_files::{PAGE_BYTES, StatusError, StatusFiles};

/// `pg_xact` has two bits for each transaction.
const COMMITTED: u8 = 1;
const ABORTED: u8 = 2;

/// Members are stored four to a group: four status bytes, then four transaction IDs.
const GROUP_BYTES: u64 = 20;
const MEMBERS_PER_PAGE: u32 = 1636;

/// Member statuses below this are locks.
const FIRST_UPDATE_STATUS: u8 = 4;

/// More members than a server can have backends and subtransactions locking one row.
const MEMBERS_MAX: u32 = 1 << 24;

/// What it means that a transaction has no recorded outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unfinished {
    Aborted,
    /// It is running, unless it is known to be older than all that are.
    Recent,
    /// Its outcome may be in WAL that is lost.
    Unknown,
}

#[derive(Debug)]
pub(crate) struct Transactions {
    version: Version,
    unfinished: Unfinished,
    /// Whether a server may be moving the files on.
    is_live: bool,
    /// By their IDs.
    prepared: HashMap<TransactionId, Prepared>,
    /// Those, and their subtransactions.
    prepared_ids: HashSet<TransactionId>,
    outcomes: StatusFiles,
    multixact_offsets: StatusFiles,
    multixact_members: StatusFiles,
    oldest_running: TransactionId,
    next_transaction: TransactionId,
    next_multixact: u32,
    next_multixact_offset: u32,
}

/// Where a server does not record its oldest running transaction, that is taken to be among this many.
const RUNNING_SPAN: u32 = 1 << 25;

impl Transactions {
    /// Those of the files as they lie, with the counters of `checkpoint`.
    pub fn open(
        root: &Root,
        version: Version,
        checkpoint: &Checkpoint,
    ) -> Result<Self, crate::Error> {
        let next = checkpoint.next_transaction;
        let all = prepared::read_all(root, version)?;
        Ok(Self {
            version,
            unfinished: Unfinished::Unknown,
            is_live: false,
            prepared: all.into_iter().map(|it| (it.ids[0], it)).collect(),
            prepared_ids: HashSet::new(),
            outcomes: StatusFiles::new(root, "pg_xact"),
            multixact_offsets: StatusFiles::new(root, "pg_multixact/offsets"),
            multixact_members: StatusFiles::new(root, "pg_multixact/members"),
            oldest_running: (checkpoint.oldest_running)
                .unwrap_or(TransactionId(next.0.wrapping_sub(RUNNING_SPAN))),
            next_transaction: next,
            next_multixact: checkpoint.next_multixact.0,
            next_multixact_offset: checkpoint.next_member,
        })
    }

    /// Ends the changes, and makes it ready to be asked.
    pub fn finish(mut self, unfinished: Unfinished, is_live: bool) -> Self {
        self.prepared_ids = self
            .prepared
            .values()
            .flat_map(|it| it.ids.clone())
            .collect();
        Self {
            unfinished,
            is_live,
            ..self
        }
    }

    /// The prepared transactions, ordered by name.
    pub fn prepared(&self) -> impl Iterator<Item = &Prepared> {
        let mut all: Vec<_> = self.prepared.values().collect();
        all.sort_by_key(|prepared| &prepared.name);
        all.into_iter()
    }

    /// How many transactions and multixacts have begun since these.
    pub fn ages(&self, transaction: u32, multixact: u32) -> (u32, u32) {
        (
            self.next_transaction.0.wrapping_sub(transaction),
            self.next_multixact.wrapping_sub(multixact),
        )
    }

    pub fn next_multixact(&self) -> MultiXactId {
        MultiXactId(self.next_multixact)
    }

    /// Whether `transaction` may commit on a running server after the moment that is being read.
    pub fn may_commit_later(&self, transaction: TransactionId) -> bool {
        (!transaction.precedes(self.oldest_running) || self.prepared_ids.contains(&transaction))
            && matches!(
                self.outcome(transaction),
                Ok(Outcome::Running | Outcome::Aborted)
            )
    }

    /// Whether a transaction that was running at `checkpoint` still is, as far as the server has kept track.
    pub fn has_running_from(&self, checkpoint: &Checkpoint) -> bool {
        let next = checkpoint.next_transaction;
        let oldest = checkpoint.oldest_running.unwrap_or(next);
        (0..next.0.wrapping_sub(oldest.0).min(RUNNING_SPAN))
            .map(|step| TransactionId(oldest.0.wrapping_add(step)))
            .any(|transaction| matches!(self.outcome(transaction), Ok(Outcome::Running)))
    }

    /// What is wrong with the pages that a server goes on writing when it starts. It makes a page afresh
    /// only for the first entry.
    pub fn check_last_pages(&self) -> Vec<crate::Error> {
        let multixact = u64::from(self.next_multixact);
        let member = u64::from(self.next_multixact_offset);
        let last_pages = [
            (
                &self.outcomes,
                self.next_transaction.0.into(),
                4 * PAGE_BYTES,
            ),
            (&self.multixact_offsets, multixact, PAGE_BYTES / 4),
            (&self.multixact_members, member, MEMBERS_PER_PAGE.into()),
        ];
        let check = |(status, next, per_page): (&StatusFiles, u64, u64)| {
            if next % per_page == 0 {
                return None;
            }
            let StatusError { path, cause } =
                status.read::<1>(next / per_page * PAGE_BYTES).err()?;
            Some(match cause.kind() {
                io::ErrorKind::NotFound => files::damaged(
                    &path,
                    "it is missing or too short, and a server needs it to start",
                ),
                _ => files::failed(&path, cause),
            })
        };
        last_pages.into_iter().filter_map(check).collect()
    }

    fn recorded_outcome(&self, transaction: TransactionId) -> Result<Outcome, StatusError> {
        let [byte] = self.outcomes.read(u64::from(transaction.0 / 4))?;
        Ok(match byte >> (2 * (transaction.0 % 4)) & 0b11 {
            COMMITTED => Outcome::Committed,
            ABORTED => Outcome::Aborted,
            _ => match self.unfinished {
                Unfinished::Recent if !transaction.precedes(self.oldest_running) => {
                    Outcome::Running
                }
                Unfinished::Unknown => Outcome::Running,
                _ => Outcome::Aborted,
            },
        })
    }

    fn first_member(&self, multixact: u32) -> Result<u32, StatusError> {
        // Older minor versions leave the slot of the next multixact unwritten.
        if multixact == self.next_multixact.max(1) {
            return Ok(self.next_multixact_offset);
        }
        Ok(u32::from_le_bytes(
            self.multixact_offsets.read(4 * u64::from(multixact))?,
        ))
    }

    fn updater(&self, multixact: MultiXactId) -> Result<Option<TransactionId>, StatusError> {
        // Multixact numbers wrap around to 1, and member numbers to 0.
        let first: u32 = self.first_member(multixact.0)?;
        let end: u32 = self.first_member(multixact.0.wrapping_add(1).max(1))?;
        // A multixact never starts at member 0, so that marks a slot that a crash left unwritten.
        // The members then run on into unwritten ones, or into those of a later multixact. The
        // updater is among its own, and is found first.
        let count: u32 = match end {
            0 => MEMBERS_MAX,
            _ => end.wrapping_sub(first),
        };
        if count > MEMBERS_MAX || (first == 0 && multixact.0 != self.next_multixact) {
            return Err(self.multixact_offsets.invalid(4 * u64::from(multixact.0)));
        }
        for member in (0..count).map(|position: u32| first.wrapping_add(position)) {
            let group_start = group_of(member);
            let group: [u8; GROUP_BYTES as usize] = self.multixact_members.read(group_start)?;
            let (words, _) = group.as_chunks::<4>();
            let slot: usize = member as usize % 4;
            let transaction: u32 = u32::from_le_bytes(words[1 + slot]);
            if transaction == 0 && member != 0 {
                return Err(self.multixact_members.invalid(group_start));
            }
            if transaction != 0 && words[0][slot] >= FIRST_UPDATE_STATUS {
                return Ok(Some(TransactionId(transaction)));
            }
        }
        Ok(None)
    }

    /// A record that is not there is an error only where nothing can be waiting in WAL.
    fn without_record(&self, subject: String, error: StatusError) -> Result<Outcome, Error> {
        use io::ErrorKind::{InvalidData, NotFound};
        if self.unfinished == Unfinished::Unknown
            && matches!(error.cause.kind(), NotFound | InvalidData)
        {
            return Ok(Outcome::Running);
        }
        Err(Error::TransactionStatus {
            subject,
            path: error.path,
            cause: error.cause,
        })
    }
}

/// Where the group starts that has `member`.
fn group_of(member: u32) -> u64 {
    u64::from(member / MEMBERS_PER_PAGE) * PAGE_BYTES
        + u64::from(member % MEMBERS_PER_PAGE / 4) * GROUP_BYTES
}

impl TransactionStatus for Transactions {
    fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error> {
        if let Some(outcome) = transaction.reserved_outcome() {
            return Ok(outcome);
        }
        let is_later = self.is_live && !transaction.precedes(self.next_transaction);
        if is_later || self.prepared_ids.contains(&transaction) {
            return Ok(Outcome::Running);
        }
        self.recorded_outcome(transaction)
            .or_else(|error| self.without_record(format!("transaction {}", transaction.0), error))
    }

    fn next_transaction(&self) -> Option<TransactionId> {
        (!self.is_live && self.unfinished != Unfinished::Unknown).then_some(self.next_transaction)
    }

    fn counters(&self) -> Option<(TransactionId, MultiXactId)> {
        Some((self.next_transaction, MultiXactId(self.next_multixact)))
    }

    fn updater_outcome(&self, multixact: MultiXactId) -> Result<Outcome, Error> {
        let is_later = multixact.0.wrapping_sub(self.next_multixact).cast_signed() >= 0;
        if self.is_live && is_later {
            return Ok(Outcome::Running);
        }
        match self.updater(multixact) {
            Ok(Some(updater)) => self.outcome(updater),
            Ok(None) => Ok(Outcome::Aborted),
            Err(error) => self.without_record(format!("multixact {}", multixact.0), error),
        }
    }
}
