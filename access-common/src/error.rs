//! Errors of the access methods.

use std::io;
use std::path::{Path, PathBuf};

use storage_page::TupleId;

use types::MalformedValue;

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
    /// An index can make no use of the conditions, for this reason.
    #[error("{0}")]
    Unsearchable(&'static str),
    /// An index entry would be too large for its pages.
    #[error("a key takes {bytes} bytes, and the index holds at most {bytes_max}")]
    KeyTooLarge {
        /// The entry's size.
        bytes: usize,
        /// The most that fits.
        bytes_max: usize,
    },
    /// A row would be too large for a page, even with its long values moved out.
    #[error(
        "a row takes {bytes} bytes without its long values, and a page holds at most {bytes_max}"
    )]
    RowTooLarge {
        /// The tuple's size.
        bytes: usize,
        /// The most that fits.
        bytes_max: usize,
    },
    /// A unique index cannot be built.
    #[error("the row at {row} has the same key as another")]
    DuplicateKey {
        /// One of the rows.
        row: TupleId,
    },
    /// A row's value cannot be indexed, because its bytes are not a value of its type.
    #[error("the row at {row} has a damaged key: {cause}")]
    MalformedKey {
        /// The row.
        row: TupleId,
        /// What is wrong with the value.
        cause: MalformedValue,
    },
    /// A sort could not use its temporary file.
    #[error("cannot sort through a temporary file in {folder:?}: {cause}")]
    Spill {
        /// Where the file is.
        folder: PathBuf,
        /// What the operating system said.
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
