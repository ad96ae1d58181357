//! Errors about whole files.

use std::io;
use std::path::PathBuf;

/// A relation file that cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// The operating system refused or failed.
    #[error("cannot read {path:?}: {cause}")]
    Io {
        /// The segment file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The operating system refused or failed to change a file.
    #[error("cannot write {path:?}: {cause}")]
    Write {
        /// The file or directory.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A segment that must exist does not.
    #[error("file {path:?} is missing")]
    Missing {
        /// The segment file.
        path: PathBuf,
    },
    /// A segment has a length that it cannot have.
    #[error("file {path:?} is {bytes} bytes long, {problem}")]
    Length {
        /// The segment file.
        path: PathBuf,
        /// Its length.
        bytes: u64,
        /// Why that is impossible.
        problem: &'static str,
    },
}

impl FileError {
    /// Tells an absent file from other failures.
    pub(crate) fn from_io(path: PathBuf, cause: io::Error) -> Self {
        match cause.kind() {
            io::ErrorKind::NotFound => Self::Missing { path },
            _ => Self::Io { path, cause },
        }
    }
}
