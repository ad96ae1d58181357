//! Why a backup cannot be read.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use storage_page::LogPosition;

/// Why a backup cannot be read, or what is wrong with one of its files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system or the object store refused or failed.
    #[error("cannot read {path:?}: {cause}")]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What was answered.
        cause: io::Error,
    },
    /// A file is lost, or is not as it was written.
    #[error("file {path:?} is damaged: {problem}")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A link of an incremental chain was not given.
    #[error(
        "{path:?} is an incremental backup, and needs the backup that started at {start} on timeline {timeline}"
    )]
    MissingPrior {
        /// The backup that needs it.
        path: PathBuf,
        /// The `START WAL LOCATION` in its label.
        start: LogPosition,
        /// The `START TIMELINE`.
        timeline: u32,
    },
    /// A repository has several stanzas, or not the one that was named.
    #[error("the repository {path:?} has the stanzas {stanzas:?}; choose one of them")]
    WhichStanza {
        /// The repository.
        path: PathBuf,
        /// Those that it has.
        stanzas: Vec<String>,
    },
    /// It may be sound, but cannot be read as it was given.
    #[error("cannot read {path:?}: {reason}")]
    Refused {
        /// The backup, or a file of it.
        path: PathBuf,
        /// Why not.
        reason: String,
    },
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| match cause.kind() {
            io::ErrorKind::InvalidData => Self::damaged(path, cause),
            _ => Self::Io {
                path: path.to_owned(),
                cause,
            },
        }
    }

    pub(crate) fn damaged(path: &Path, problem: impl Display) -> Self {
        Self::Damaged {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }

    pub(crate) fn refused(path: &Path, reason: impl Display) -> Self {
        Self::Refused {
            path: path.to_owned(),
            reason: reason.to_string(),
        }
    }
}

/// Damage, where only an [`io::Error`] can be returned.
pub(crate) fn invalid(problem: impl Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem.to_string())
}

/// Turns "not found" into `None`.
pub(crate) fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
