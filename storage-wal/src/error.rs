//! What can go wrong with the log.

use std::io;
use std::path::PathBuf;

/// Why the log could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused or failed.
    #[error("cannot {action} the log {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// The log's file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The file holds something that no crash explains.
    #[error("the log {path:?} is damaged: {problem}")]
    #[non_exhaustive]
    Damaged {
        /// The log's file.
        path: PathBuf,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// What is on disk is no longer known, so nothing more may be built on it.
    #[error("writing has stopped after a failure ({cause}); open the database again to recover")]
    #[non_exhaustive]
    Stopped {
        /// The failure.
        cause: String,
    },
}
