//! What [`report`](crate::report) returns. Every size is that of a main fork, in bytes.

use std::fmt;

use access_common::Stretch;
use access_heap::Causes;
use catalog::{AccessMethod, OrphanFile, RelationKind};

use super::{Ages, Wraparound};

/// Where a database's disk space goes, and what a rebuild would give back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The tables, with the most to reclaim first.
    pub tables: Vec<TableReport>,
    /// What to know before acting on it.
    pub warnings: Vec<Warning>,
    /// What keeps enough dead rows from being removed that it is the first thing to deal with, and their
    /// bytes. The predictions allow for them.
    pub holders: Vec<(Holder, u64)>,
    /// The temporary tables in scope, whose files are not read.
    pub unmeasured: Vec<String>,
    /// The files that no relation owns. There are none while a server runs, or if relations were named.
    pub orphans: Vec<OrphanFile>,
    /// A PostgreSQL database's age.
    pub wraparound: Option<Wraparound>,
    /// The database's name as the bytes that a client has to send, if it is PostgreSQL's.
    pub connection_name: Vec<u8>,
    /// What could not be read. Each error names its relation, which is listed as not predicted if its
    /// size is known.
    pub failures: Vec<query::Error>,
}

/// A table, with its partitions, TOAST tables and indexes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableReport {
    /// Its qualified name. For partitions, that of the topmost table.
    pub name: String,
    /// Whether it is one of the system's catalogs.
    pub is_system: bool,
    /// Those of its relations that are in scope: each heap, then its indexes, TOAST table and TOAST index.
    pub relations: Vec<RelationReport>,
}

impl TableReport {
    /// The size of all its relations.
    pub fn size_bytes(&self) -> u64 {
        self.relations.iter().map(|one| one.size_bytes).sum()
    }

    /// Their size after a rebuild, with those that are not predicted as they are.
    pub fn rebuilt_bytes(&self) -> u64 {
        let after = |one: &RelationReport| one.rebuilt_bytes.unwrap_or(one.size_bytes);
        self.relations.iter().map(after).sum()
    }

    /// What rebuilding them all would give back. Growth is negative.
    pub fn reclaimable_bytes(&self) -> i64 {
        self.size_bytes().cast_signed() - self.rebuilt_bytes().cast_signed()
    }

    /// What is worth running for it. No command repeats the work of another.
    pub fn advice(&self) -> impl Iterator<Item = &Advice> {
        let all = self.relations.iter().filter_map(|one| one.advice.as_ref());
        all.filter(|advice: &&Advice| !advice.is_repeat)
    }
}

/// One table, TOAST table or index.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RelationReport {
    /// Its qualified name.
    pub name: String,
    /// What sort of thing it is.
    pub kind: RelationKind,
    /// The format of its pages.
    pub access_method: Option<AccessMethod>,
    /// The qualified name of the table or partition that owns it. A table owns itself.
    pub table: String,
    /// Its size now.
    pub size_bytes: u64,
    /// Its size after the command that is advised for it, or else after its table's `VACUUM FULL`. `None`
    /// if that is not predicted.
    pub rebuilt_bytes: Option<u64>,
    /// By how many percent that may be off, if it is an estimate.
    pub error_percent: Option<u8>,
    /// For a GIN index, the size of its pending list.
    pub pending_bytes: Option<u64>,
    /// For a table or TOAST table of PostgreSQL's, the ages of its `relfrozenxid` and `relminmxid`.
    pub ages: Option<Ages>,
    /// The oldest thing that keeps freezing from lowering those.
    pub age_holder: Option<Holder>,
    /// For a table or TOAST table, what its bytes are spent on.
    pub causes: Option<Causes>,
    /// Where in its file the space lies, from start to end. Empty if it is small, or not predicted.
    pub map: Vec<Stretch>,
    /// The bytes of its dead rows that a [`Holder`] makes a rebuild keep, if there are any.
    pub held_bytes: Option<u64>,
    /// The command that is worth running for it, which may rebuild its whole table.
    pub advice: Option<Advice>,
    /// For a table whose family gets gentler advice: its `VACUUM FULL`, with what that would add.
    pub rewrite: Option<Advice>,
    /// Why a command that would be worth running for it is not advised.
    pub obstacle: Option<Obstacle>,
}

impl RelationReport {
    /// What a rebuild would give back, if that is predicted. Growth is negative.
    pub fn reclaimable_bytes(&self) -> Option<i64> {
        Some(self.size_bytes.cast_signed() - self.rebuilt_bytes?.cast_signed())
    }

    /// What its advice would give back in all, unless an earlier relation of the table has the same.
    pub fn advised_bytes(&self) -> Option<u64> {
        let advice = self.advice.as_ref().filter(|advice| !advice.is_repeat)?;
        Some(advice.reclaimed_bytes)
    }

    /// What its [`Self::rewrite`] would add.
    pub fn rewrite_bytes(&self) -> Option<u64> {
        Some(self.rewrite.as_ref()?.reclaimed_bytes)
    }
}

/// A command that is worth running.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advice {
    /// As SQL. For a Millrace database it stands for the `Vacuum` that [`Self::kind`] names.
    pub command: String,
    /// The statements of `command`, in order. Each has to run in a transaction of its own.
    pub statements: Vec<String>,
    /// What it does, and so which locks it takes.
    pub kind: AdviceKind,
    /// What it would give back, over all the relations that it touches. Of an estimate, the low end.
    pub reclaimed_bytes: u64,
    /// The free disk space that it needs while it runs, not counting WAL and sorting.
    pub spare_bytes: u64,
    /// Whether an earlier relation of the table has the same advice.
    pub(super) is_repeat: bool,
}

/// A kind of command, from the gentlest lock to the harshest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AdviceKind {
    /// Builds an index afresh beside other work.
    ReindexConcurrently,
    /// Cuts off a table's empty tail, and locks the table for moments.
    Vacuum,
    /// Builds an index afresh, and blocks writes and nearly all reads of its table.
    Reindex,
    /// Writes a table and its indexes afresh, and blocks all use of it.
    VacuumFull,
}

/// Something that needs old versions of rows, so that no vacuum removes them. It displays as a noun.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Holder {
    /// The replication slot of this name.
    ReplicationSlot(String),
    /// The transaction that was prepared under this name.
    PreparedTransaction(String),
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReplicationSlot(name) => write!(formatter, "the replication slot {name:?}"),
            Self::PreparedTransaction(name) => {
                write!(formatter, "the prepared transaction {name:?}")
            }
        }
    }
}

/// Why a command might not do what it would promise. It displays as a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// The relation's name cannot be converted to UTF-8 and back.
    InexactName,
    /// The database allows no connections.
    NoConnections,
    /// The prepared transaction of this name has locked the table.
    Locked(String),
    /// A full vacuum would build the invalid index of this name, to an unknown size.
    InvalidIndex(String),
    /// Something that the command depends on could not be read.
    Unreadable,
    /// The directory lacks WAL, so the figures are approximate.
    Inconsistent,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InexactName => formatter.write_str(
                "its name cannot be written exactly in UTF-8, and a command might reach another relation",
            ),
            Self::NoConnections => formatter.write_str("its database allows no connections"),
            Self::Locked(name) => write!(
                formatter,
                "a command would wait for the prepared transaction {name:?}, which has locked its table"
            ),
            Self::InvalidIndex(name) => {
                write!(formatter, "VACUUM FULL would build the invalid index {name}; drop or reindex that first")
            }
            Self::Inconsistent => formatter.write_str("the figures are approximate"),
            Self::Unreadable => formatter.write_str("something that a rebuild needs could not be read"),
        }
    }
}

/// Something to know before acting on a report. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// Until it advances or is dropped, a rebuild keeps the rows that it needs.
    #[non_exhaustive]
    ReplicationSlot {
        /// Its name.
        name: String,
    },
    /// Until it ends, a rebuild keeps the rows that were deleted since it began.
    #[non_exhaustive]
    PreparedTransaction {
        /// The name that it was prepared under.
        name: String,
    },
    /// An index takes space, and no query uses it.
    #[non_exhaustive]
    InvalidIndex {
        /// Its qualified name.
        name: String,
    },
    /// A relation is worth a command, and does not get it.
    #[non_exhaustive]
    Withheld {
        /// Its qualified name.
        name: String,
        /// Why not.
        obstacle: Obstacle,
    },
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReplicationSlot { name } => write!(
                formatter,
                "the replication slot {name:?} makes a rebuild keep dead rows; \
                 first let its standby or subscriber catch up, or drop it with pg_drop_replication_slot"
            ),
            Self::Withheld { name, obstacle } => {
                write!(
                    formatter,
                    "{name} is worth rebuilding, but that is not advised: {obstacle}"
                )
            }
            Self::PreparedTransaction { name } => write!(
                formatter,
                "the prepared transaction {name:?} would make a rebuild keep the rows deleted since it began; \
                 first end it with COMMIT PREPARED or ROLLBACK PREPARED"
            ),
            Self::InvalidIndex { name } => write!(
                formatter,
                "{name} is an invalid index, which takes space and serves no query; drop or reindex it"
            ),
        }
    }
}
