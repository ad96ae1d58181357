//! What can go wrong in making a pool, and in getting or changing a page.

use std::fmt;
use std::io;
use std::path::PathBuf;

use storage_aio::StartError;
use storage_page::{BlockNumber, PageError};
use storage_smgr::FileError;

/// Why a pool could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PoolError {
    /// The pool would have too few frames to work, or too many to number.
    #[error("a pool of {pages} pages is impossible: it needs at least {pages_min} and under 2^32")]
    #[non_exhaustive]
    Size {
        /// The size asked for.
        pages: usize,
        /// The least that works.
        pages_min: usize,
    },
    /// The operating system refused the memory.
    #[error("cannot allocate a pool of {pages} pages: {cause}")]
    #[non_exhaustive]
    Memory {
        /// The size asked for.
        pages: usize,
        /// What the operating system said.
        cause: io::Error,
    },
    /// The I/O method cannot run here.
    #[error(transparent)]
    Io(#[from] StartError),
}

/// Why a page could not be had, or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is missing, misshapen or cannot be opened or written.
    #[error(transparent)]
    File(Box<FileError>),
    /// Reading a block failed.
    #[error("cannot read block {block} of {path:?}: {cause}")]
    #[non_exhaustive]
    Read {
        /// The segment file.
        path: PathBuf,
        /// The block, counted from the start of the fork.
        block: BlockNumber,
        /// What the operating system said.
        cause: io::Error,
    },
    /// A block was read, but its bytes are wrong.
    #[error(transparent)]
    Damaged(Box<Damage>),
    /// The log cannot be read or written.
    #[error(transparent)]
    Log(Box<storage_wal::Error>),
    /// A change was logged, but the log could not be made durable. Recovery decides whether it happened.
    #[error("{0}; the change may or may not be committed: open the database again to see which")]
    InDoubt(Box<storage_wal::Error>),
    /// A store cannot be made where there is one.
    #[error("{folder:?} holds a store already")]
    #[non_exhaustive]
    StoreExists {
        /// Its folder.
        folder: PathBuf,
    },
    /// The store is open already, in this process or another.
    #[error("{folder:?} is in use: a store can have only one writer")]
    #[non_exhaustive]
    StoreInUse {
        /// Its folder.
        folder: PathBuf,
    },
    /// No frame could be freed for the page.
    #[error("all {pages} pages of the buffer pool are pinned")]
    #[non_exhaustive]
    PoolExhausted {
        /// The pool's size.
        pages: usize,
    },
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        Self::File(Box::new(error))
    }
}

impl From<storage_wal::Error> for Error {
    fn from(error: storage_wal::Error) -> Self {
        Self::Log(Box::new(error))
    }
}

/// A bad page, and where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Damage {
    /// The segment file.
    pub path: PathBuf,
    /// The block, counted from the start of the fork.
    pub block: BlockNumber,
    /// What is wrong with it.
    pub page_error: PageError,
    /// Whether its bytes differed between rereads, as they do while another process writes it.
    pub changing: bool,
    /// How many more bad pages a stream had already met further on.
    pub more_bad_pages: usize,
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "block {} of {:?}: {}",
            self.block, self.path, self.page_error
        )?;
        match self.more_bad_pages {
            0 => Ok(()),
            more => write!(formatter, " (the first of at least {} bad pages)", more + 1),
        }
    }
}
