//! Why the WAL cannot be read.

use std::io;
use std::path::{Path, PathBuf};

use storage_page::LogPosition;

/// Why the WAL cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused or failed.
    #[error("cannot read {path:?}: {cause}")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A segment is in none of the folders.
    #[error("the WAL segment {name}, which has {position}, is missing")]
    Missing {
        /// Its name.
        name: String,
        /// Where it would be in the last of the folders.
        path: PathBuf,
        /// The first position that is needed of it.
        position: LogPosition,
    },
    /// A segment has another system identifier.
    #[error("{path:?} is a WAL segment of another cluster")]
    Foreign {
        /// The segment.
        path: PathBuf,
    },
    /// There should be a record, and is none.
    #[error("the WAL is damaged at {position}, in {path:?}: {problem}")]
    Damaged {
        /// The segment.
        path: PathBuf,
        /// Where the record should start.
        position: LogPosition,
        /// What is there instead.
        problem: String,
    },
    /// A record passes its checksum, and yet is impossible.
    #[error("the WAL record at {position} is malformed")]
    Malformed {
        /// Where it starts.
        position: LogPosition,
    },
    /// A timeline is unknown, or is not one that can be followed.
    #[error("{0}")]
    Timeline(String),
    /// The temporary file failed.
    #[error("cannot keep WAL in a temporary file in {:?}: {}", std::env::temp_dir(), .0)]
    Spool(io::Error),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }

    /// The file that it is about, if it is about one.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Io { path, .. }
            | Self::Missing { path, .. }
            | Self::Foreign { path }
            | Self::Damaged { path, .. } => Some(path),
            _ => None,
        }
    }

    /// Whether bytes of the WAL are known to be wrong.
    pub fn is_damage(&self) -> bool {
        match self {
            Self::Io { cause, .. } => cause.kind() == io::ErrorKind::InvalidData,
            _ => matches!(self, Self::Damaged { .. } | Self::Malformed { .. }),
        }
    }
}
