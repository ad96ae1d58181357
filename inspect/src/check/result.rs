//! What [`check`](crate::check()) returns.

use std::fmt;
use std::path::PathBuf;

/// What a check found, and what it could not look at.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// The damage, relation by relation.
    pub findings: Vec<Finding>,
    /// Bad pages of a cluster that is not shut down, which may be half written or await recovery.
    pub unverified: Vec<Finding>,
    /// What could not be read for some other reason than damage.
    pub failures: Vec<engine::Error>,
    /// The checks that were not made.
    pub omissions: Vec<Omission>,
    /// How many relations were read.
    pub relations: u64,
    /// The size of all their forks.
    pub size_bytes: u64,
}

impl Check {
    /// Whether all that was checked is sound, and nothing failed.
    pub fn is_clean(&self) -> bool {
        self.findings.is_empty() && self.unverified.is_empty() && self.failures.is_empty()
    }

    pub(super) fn append(&mut self, later: Self) {
        self.findings.extend(later.findings);
        self.unverified.extend(later.unverified);
        self.failures.extend(later.failures);
        self.omissions.extend(later.omissions);
        self.relations += later.relations;
        self.size_bytes += later.size_bytes;
    }
}

/// One thing that is wrong, or the count of many more of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The relation's qualified name, unless the file belongs to none or the catalogs cannot tell.
    pub relation: Option<String>,
    /// The file, relative to the data directory, unless it is the catalogs that disagree.
    pub file: Option<PathBuf>,
    /// The block, counted from the start of the fork and not of the file, if it is about one.
    pub block: Option<u32>,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(relation) = &self.relation {
            write!(formatter, "{relation}: ")?;
        }
        match (&self.file, self.block) {
            (Some(file), Some(block)) => write!(formatter, "block {block} of {file:?}: ")?,
            (Some(file), None) => write!(formatter, "{file:?}: ")?,
            (None, _) => {}
        }
        formatter.write_str(&self.problem)
    }
}

/// A check that was left out, because it could have given a false finding. It displays as its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Omission {
    /// The directory has no checksums.
    Checksums,
    /// The files are not of one moment: the cluster is not shut down, or a Millrace database is being
    /// changed or has been redefined since the snapshot.
    AcrossPages,
    /// The catalogs that describe columns and keys cannot be read.
    Definitions,
    /// The catalogs that list relations cannot be read.
    Relations,
    /// A B-tree sorts by a collation or an operator class that only the server has.
    #[non_exhaustive]
    KeyOrder {
        /// Its qualified name.
        index: String,
        /// Whether it belongs to the system's catalogs.
        is_system: bool,
    },
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Checksums => "checksums",
            Self::AcrossPages => {
                "missing files, B-tree links, index entries against their tables, rows missing from \
                 B-trees, and TOAST chunks"
            }
            Self::Definitions => "columns, key order, rows missing from B-trees, and TOAST chunks",
            Self::Relations => "everything but checksums, page headers and the lengths of files",
            Self::KeyOrder { index, .. } => return write!(formatter, "key order in {index}"),
        })
    }
}
