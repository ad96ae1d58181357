//! What can go wrong with the log.

use std::io;
use std::path::{Path, PathBuf};

/// Why the log, or its manifest, could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused or failed.
    #[error("cannot {action} the {name} {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// `log` or `manifest`.
        name: &'static str,
        /// Its file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The file holds something that no crash explains.
    #[error("the {name} {path:?} is damaged: {problem}")]
    #[non_exhaustive]
    Damaged {
        /// `log` or `manifest`.
        name: &'static str,
        /// Its file.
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

/// A file, as errors name it.
#[derive(Clone, Debug)]
pub(crate) struct Named {
    name: &'static str,
    path: PathBuf,
}

impl Named {
    pub fn new(name: &'static str, path: &Path) -> Self {
        let path = path.to_owned();
        Self { name, path }
    }

    pub fn failure(&self, action: &'static str) -> impl FnOnce(io::Error) -> Error {
        move |cause| Error::Io {
            action,
            name: self.name,
            path: self.path.clone(),
            cause,
        }
    }

    pub fn damage(&self, problem: &'static str) -> Error {
        Error::Damaged {
            name: self.name,
            path: self.path.clone(),
            problem,
        }
    }
}
