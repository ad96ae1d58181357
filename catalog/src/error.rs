//! Why a catalog, or the directory that holds it, cannot be read.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use access_common::wal;

use crate::Oid;

/// Why a catalog, or the directory that holds it, cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The path leads somewhere else.
    #[error("{path:?} is not a PostgreSQL data directory: {reason}")]
    NotDataDirectory {
        /// The path given.
        path: PathBuf,
        /// What is there instead.
        reason: &'static str,
    },
    /// The operating system refused or failed.
    #[error("cannot read {path:?}: {cause}{}", permission_advice(.cause))]
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The directory comes from a server whose files we cannot read.
    #[error("{path:?} has {found}; only {supported} is supported")]
    Unsupported {
        /// The directory.
        path: PathBuf,
        /// What it has.
        found: String,
        /// What it would need.
        supported: String,
    },
    /// An incremental backup lacks one that it builds on.
    #[error("{0}")]
    MissingPrior(String),
    /// A repository has several stanzas, or not the one that was named.
    #[error("{0}")]
    WhichStanza(String),
    /// A backup may be sound, but cannot be read as it was given.
    #[error("{0}")]
    Backup(String),
    /// A tablespace's directory is not where its link leads.
    #[error(
        "tablespace {oid} is missing: there is no {path:?}; mount or copy it, and say where it is"
    )]
    MissingTablespace {
        /// The tablespace's OID.
        oid: u32,
        /// Where it should be.
        path: PathBuf,
    },
    /// A tablespace's mapping is malformed, or does not fit the directory.
    #[error("cannot map the tablespace {mapping}: {problem}")]
    Mapping {
        /// The mapping, as `OLD=NEW`.
        mapping: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A small file that describes the cluster is missing or wrong, or a file of a backup is.
    #[error("file {path:?} is damaged: {problem}")]
    DamagedFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A folder is absent, as when a copy has left out the empty ones.
    #[error("the folder {path:?} is missing, and a server needs it to start")]
    MissingFolder {
        /// The folder.
        path: PathBuf,
    },
    /// The directory needs WAL that is missing, damaged or another cluster's.
    #[error("{cause}; {need}")]
    LostWal {
        /// What is wrong with the WAL.
        cause: Arc<wal::Error>,
        /// How it is known to be needed.
        need: String,
    },
    /// The WAL cannot be read for another reason.
    #[error(transparent)]
    Wal(#[from] wal::Error),
    /// The moment that was asked for cannot be reached.
    #[error("{0}")]
    Target(String),
    /// A running server has changed something before it could be read.
    #[error("the running server has changed {0} since the moment that is being read")]
    Changed(String),
    /// A catalog could not be read.
    #[error("pg_catalog.{catalog}: {cause}")]
    Catalog {
        /// The catalog's name.
        catalog: &'static str,
        /// What went wrong.
        cause: access_common::Error,
    },
    /// A relation's file could not be opened.
    #[error("relation {name:?}: {cause}")]
    Relation {
        /// Its schema and name, unquoted.
        name: String,
        /// What went wrong.
        cause: access_common::Error,
    },
    /// The catalogs disagree with each other.
    #[error("the catalogs have no entry for {what}")]
    MissingEntry {
        /// What another entry refers to.
        what: String,
    },
}

impl Error {
    /// An [`Error::MissingEntry`] for the object of this kind and OID.
    pub fn missing(kind: &str, oid: Oid) -> Self {
        let what = format!("{kind} {oid}");
        Self::MissingEntry { what }
    }
}

fn permission_advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "; run as a user who may read the data directory",
        _ => "",
    }
}
