//! What became of each transaction, from `pg_xact`, `pg_multixact` and `pg_twophase`.
//!
//! After a clean shutdown only prepared transactions are still running, and any other that did not
//! commit has aborted. In every other directory the missing record may yet be in WAL, so a
//! transaction without one counts as running.
//!
//! PostgreSQL defines the format in `access/clog.h` and `access/multixact.h`.

pub(crate) mod prepared;
mod status_files;

use std::io;

use access_common::{Error, MultiXactId, Outcome, TransactionId, TransactionStatus};
use hashbrown::HashSet;

use crate::control::ControlFile;
use crate::files::Root;
use crate::{Version, files};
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

#[derive(Debug)]
pub(crate) struct Transactions {
    consistent: bool,
    prepared: HashSet<TransactionId>,
    outcomes: StatusFiles,
    multixact_offsets: StatusFiles,
    multixact_members: StatusFiles,
    next_transaction: TransactionId,
    next_multixact: u32,
    next_multixact_offset: u32,
}

impl Transactions {
    pub fn open(
        root: &Root,
        version: Version,
        control: &ControlFile,
        consistent: bool,
    ) -> Result<Self, crate::Error> {
        Ok(Self {
            consistent,
            // Where everything unfinished counts as running, the prepared need no list.
            prepared: match consistent {
                true => (prepared::read_all(root, version)?.into_iter())
                    .flat_map(|prepared| prepared.ids)
                    .collect(),
                false => HashSet::new(),
            },
            outcomes: StatusFiles::new(root, "pg_xact"),
            multixact_offsets: StatusFiles::new(root, "pg_multixact/offsets"),
            multixact_members: StatusFiles::new(root, "pg_multixact/members"),
            next_transaction: TransactionId(control.next_transaction),
            next_multixact: control.next_multixact,
            next_multixact_offset: control.next_multixact_offset,
        })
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
            _ if self.consistent => Outcome::Aborted,
            _ => Outcome::Running,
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
            let page_start: u64 = u64::from(member / MEMBERS_PER_PAGE) * PAGE_BYTES;
            let group_start: u64 =
                page_start + u64::from(member % MEMBERS_PER_PAGE / 4) * GROUP_BYTES;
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
        if !self.consistent && matches!(error.cause.kind(), NotFound | InvalidData) {
            return Ok(Outcome::Running);
        }
        Err(Error::TransactionStatus {
            subject,
            path: error.path,
            cause: error.cause,
        })
    }
}

impl TransactionStatus for Transactions {
    fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error> {
        if let Some(outcome) = transaction.reserved_outcome() {
            return Ok(outcome);
        }
        if self.prepared.contains(&transaction) {
            return Ok(Outcome::Running);
        }
        self.recorded_outcome(transaction)
            .or_else(|error| self.without_record(format!("transaction {}", transaction.0), error))
    }

    fn next_transaction(&self) -> Option<TransactionId> {
        self.consistent.then_some(self.next_transaction)
    }

    fn updater_outcome(&self, multixact: MultiXactId) -> Result<Outcome, Error> {
        match self.updater(multixact) {
            Ok(Some(updater)) => self.outcome(updater),
            Ok(None) => Ok(Outcome::Aborted),
            Err(error) => self.without_record(format!("multixact {}", multixact.0), error),
        }
    }
}
