//! Errors of the access methods, and how a fault found on a page gets its file and block.

use std::io;
use std::path::PathBuf;

use storage_page::{Page, PageFault};
use storage_readstream::Pin;

/// Why an access method could not finish.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A page could not be read, or holds something impossible.
    #[error(transparent)]
    Storage(#[from] storage_readstream::Error),
    /// The record of what became of a transaction could not be read.
    #[error("cannot read the status of {subject} from {path:?}: {cause}")]
    TransactionStatus {
        /// The transaction or multixact.
        subject: String,
        /// The status file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },
}

/// What code that looks at one page can fail with. It need not know where the page came from.
#[derive(Debug)]
pub enum Fault {
    /// The page itself is wrong.
    Page(PageFault),
    /// Something else that the page led to.
    Elsewhere(Box<Error>),
}

impl Fault {
    /// The error, given the page on which the fault was met.
    #[cold]
    pub fn on(self, pin: &Pin<'_>) -> Error {
        match self {
            Self::Page(fault) => pin.damage(fault).into(),
            Self::Elsewhere(error) => *error,
        }
    }
}

impl From<PageFault> for Fault {
    #[inline]
    fn from(fault: PageFault) -> Self {
        Self::Page(fault)
    }
}

impl From<Error> for Fault {
    #[cold]
    fn from(error: Error) -> Self {
        Self::Elsewhere(Box::new(error))
    }
}

/// Runs `look` on a pinned page under a shared lock.
#[inline]
pub fn inspect<T>(pin: &Pin<'_>, look: impl FnOnce(&Page) -> Result<T, Fault>) -> Result<T, Error> {
    look(&pin.lock_shared()).map_err(|fault: Fault| fault.on(pin))
}
