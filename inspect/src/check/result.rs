//! What [`check`](crate::check()) returns.

use std::fmt;
use std::path::PathBuf;

use access_common::check::Code;

use super::advice;

/// What a check found, and what it could not look at.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Check {
    /// The damage, relation by relation.
    pub findings: Vec<Finding>,
    /// Bad pages of a cluster that lacks WAL, which that might have replaced.
    pub unverified: Vec<Finding>,
    /// What could not be read for some other reason than damage.
    pub failures: Vec<query::Error>,
    /// The checks that were not made at all.
    pub omissions: Vec<Omission>,
    /// What was not verified in single relations.
    pub gaps: Vec<Gap>,
    /// The indexes that sort by a collation whose version here is not the recorded one. That alone is no damage.
    pub changed_collations: Vec<ChangedCollation>,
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
        self.gaps.extend(later.gaps);
        self.changed_collations.extend(later.changed_collations);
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
    /// Its kind.
    pub code: Code,
    /// What to do about it.
    pub advice: &'static str,
}

impl Finding {
    /// One that is placed nowhere.
    pub(super) fn new(code: Code, problem: String) -> Self {
        Self {
            relation: None,
            file: None,
            block: None,
            problem,
            code,
            advice: advice::general(code),
        }
    }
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

/// An index whose collation has another version on this machine than where it was last recorded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedCollation {
    /// Its qualified name.
    pub index: String,
    /// The collation's name, or the default collation's locale.
    pub collation: String,
    /// The version in the catalogs.
    pub recorded: String,
    /// That of this machine's library.
    pub installed: String,
    /// Whether the index is right under that.
    pub is_in_order: bool,
}

/// A check that was left out, because it could have given a false finding. It displays as its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Omission {
    /// The directory has no checksums.
    Checksums,
    /// The files are not of one moment: the cluster lacks WAL, or a Millrace database is being
    /// changed or has been redefined since the snapshot.
    AcrossPages,
    /// The catalogs that describe columns and keys cannot be read.
    Definitions,
    /// The catalogs that list relations cannot be read.
    Relations,
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Checksums => "checksums",
            Self::AcrossPages => {
                "missing files, links between pages, indexes against their tables, values and their TOAST chunks, transactions and the visibility map"
            }
            Self::Definitions => "columns, values, key order, rows missing from indexes, and TOAST chunks",
            Self::Relations => "everything but checksums, page headers and the lengths of files",
        })
    }
}

/// Something that was not verified in one relation.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// Its qualified name.
    pub relation: String,
    /// What was not verified.
    pub kind: GapKind,
    /// Whether the relation, or one that it is a partition of, was asked for by name.
    pub is_named: bool,
    /// For [`GapKind::Locale`], the locale.
    pub locale: Option<String>,
}

/// What was not verified in a relation, and why. It displays as that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GapKind {
    /// Its access method is unknown, so only checksums and page headers were checked.
    UnknownMethod,
    /// It is an invalid index.
    Invalid,
    /// It is temporary.
    Temporary,
    /// It is unlogged, and its main fork is absent or a server may be running.
    Unlogged,
    /// A running server changed it, or a relation that it is checked against, so only single pages were checked.
    Changed,
    /// It is a B-tree that sorts by a type or an operator class that only the server has.
    KeyOrder,
    /// It is an index that sorts by a locale which this machine lacks.
    Locale,
    /// It is a B-tree under `C.UTF-8` that is not in byte order.
    NotByteOrder,
    /// It is an index with keys that could not be compared with their rows.
    KeyValues,
    /// It is an index whose predicate or expression only the server can evaluate, and so may lack rows.
    MissingRows,
}

impl GapKind {
    /// Whether the relation cannot be called verified. Otherwise it is whole in itself, and each of its
    /// entries leads to a row; or that is only put off.
    pub fn is_essential(self) -> bool {
        !matches!(self, Self::KeyValues | Self::MissingRows | Self::Changed)
    }
}

impl fmt::Display for GapKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::UnknownMethod => "all but checksums and page headers, under an unknown access method",
            Self::Locale => "key order under a locale that is not installed here",
            Self::Invalid => "invalid indexes",
            Self::Temporary => "temporary relations",
            Self::Unlogged => "unlogged relations that are absent, or whose server may be running",
            Self::Changed => "all but single pages, where the running server changed them during the check",
            Self::KeyOrder => "key order that only the server knows",
            Self::NotByteOrder => {
                "key order under C.UTF-8 that is not byte order, which is right only before glibc 2.35 \
                 (on a later one, REINDEX)"
            }
            Self::KeyValues => "whether keys equal their rows, for operator classes and expressions that only the server has",
            Self::MissingRows => "whether rows are missing, under predicates and expressions that only the server can evaluate",
        })
    }
}
