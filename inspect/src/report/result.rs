//! What [`report`](crate::report) returns. Every size is that of a main fork, in bytes.

use std::fmt;

use access_common::Stretch;
use access_heap::Causes;
use engine::{AccessMethod, RelationKind};

/// Where a database's disk space goes, and what a rebuild would give back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The tables, with the most to reclaim first.
    pub tables: Vec<TableReport>,
    /// What to know before acting on it.
    pub warnings: Vec<Warning>,
    /// What could not be read. Each error names its relation, which is listed as not predicted if its
    /// size is known.
    pub failures: Vec<engine::Error>,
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
    /// Its size after its table's `VACUUM FULL`, or after the `REINDEX` that is advised. `None` if that
    /// is not predicted.
    pub rebuilt_bytes: Option<u64>,
    /// For a table or TOAST table, what its bytes are spent on.
    pub causes: Option<Causes>,
    /// Where in its file the space lies, from start to end. Empty if it is small, or not predicted.
    pub map: Vec<Stretch>,
    /// The command that is worth running for it, which may rebuild its whole table.
    pub advice: Option<Advice>,
}

impl RelationReport {
    /// What a rebuild would give back, if that is predicted. Growth is negative.
    pub fn reclaimable_bytes(&self) -> Option<i64> {
        Some(self.size_bytes.cast_signed() - self.rebuilt_bytes?.cast_signed())
    }
}

/// A command that is worth running.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Advice {
    /// SQL for a PostgreSQL database, and a shell command for a Millrace one.
    pub command: String,
    /// What it would give back, over all the relations that it touches.
    pub reclaimed_bytes: u64,
    /// The free disk space that it needs while it runs, not counting WAL and sorting.
    pub spare_bytes: u64,
    /// Whether an earlier relation of the table has the same advice.
    pub(super) is_repeat: bool,
}

/// Something to know before acting on a report. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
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
}

impl fmt::Display for Warning {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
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
