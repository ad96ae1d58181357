//! Errors of the access methods, and how a fault found on a page gets its file and block.

use std::io;
use std::path::{Path, PathBuf};

use storage_page::{Page, PageFault};
use storage_readstream::Pin;

use crate::value::MalformedValue;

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

impl Error {
    /// The file of the block that could not be read or is damaged, if that is what went wrong.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Storage(storage_readstream::Error::Damaged(damage)) => Some(&damage.path),
            Self::Storage(storage_readstream::Error::Read { path, .. }) => Some(path),
            _ => None,
        }
    }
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
    /// The error, given how to place a fault of the page.
    #[cold]
    pub fn placed(self, place: impl FnOnce(PageFault) -> storage_readstream::Error) -> Error {
        match self {
            Self::Page(fault) => place(fault).into(),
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

impl From<MalformedValue> for PageFault {
    #[cold]
    fn from(error: MalformedValue) -> Self {
        Self::Content(error.description())
    }
}

impl From<MalformedValue> for Fault {
    #[cold]
    fn from(error: MalformedValue) -> Self {
        Self::Page(error.into())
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
    look(&pin.lock_shared()).map_err(|fault: Fault| fault.placed(|fault| pin.damage(fault)))
}
