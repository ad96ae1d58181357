//! The one error of reading and writing a database, and whether it means damage.
//!
//! The same bad bytes mean different things. After recovery they are damage. In a directory that lacks some of its
//! WAL, that might have repaired them.

use std::fmt;
use std::io::ErrorKind;
use std::path::PathBuf;

use catalog::DirectoryState;
use storage_bufmgr::LogError;
use storage_page::PageError;
use storage_readstream::{Damage, Error as StorageError, FileError, PoolError};

use crate::ValueError;

/// Why something could not be done with a database.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The data directory or its catalogs cannot be read.
    #[error("{cause}{class}")]
    Directory {
        /// What went wrong.
        cause: Box<catalog::Error>,
        /// What it means.
        class: ErrorClass,
    },
    /// The buffer pool cannot be set up as asked.
    #[error(transparent)]
    Pool(#[from] PoolError),
    /// A name is malformed, unknown or ambiguous. The message has suggestions.
    #[error("{0}")]
    Name(String),
    /// A name is in several databases, or may be in another. The message has suggestions.
    #[error("{0}")]
    WhichDatabase(String),
    /// A name could be in a database that cannot be read.
    #[error("cannot look in database {database:?}: {cause}; to pass it over, choose another")]
    Lookup {
        /// That database.
        database: String,
        /// Why it cannot be read.
        cause: Box<Error>,
    },
    /// The operation does not apply to this relation, or we could not do it rightly.
    #[error("{relation}: {reason}")]
    Refused {
        /// The relation's qualified name.
        relation: String,
        /// Why, and what to do instead.
        reason: String,
        /// The same advice, for a program.
        remedy: Option<Remedy>,
    },
    /// A relation's files cannot be read.
    #[error("{relation}: {cause}{class}")]
    Relation {
        /// The relation's qualified name.
        relation: String,
        /// What went wrong.
        cause: Box<access_common::Error>,
        /// What it means.
        class: ErrorClass,
    },
    /// A Millrace database's log, or another file of its own, cannot be read or written.
    #[error("{cause}")]
    Storage {
        /// What went wrong.
        cause: Box<access_common::Error>,
        /// What it means.
        class: ErrorClass,
    },
    /// The path leads to neither kind of directory.
    #[error("{path:?} is not a PostgreSQL data directory or a Millrace database: {reason}")]
    NotDatabase {
        /// The path given.
        path: PathBuf,
        /// What is there instead.
        reason: &'static str,
    },
    /// A Millrace database cannot be made, opened or changed in this folder.
    #[error("{path:?}: {reason}")]
    Folder {
        /// The folder.
        path: PathBuf,
        /// Why not.
        reason: String,
    },
    /// Someone else has the database open, and one of the two would write.
    #[error(
        "{path:?} is in use: it is locked by another process, and a writer shares it with nobody"
    )]
    InUse {
        /// Its folder.
        path: PathBuf,
    },
    /// The database was not closed, and could not be recovered for reading.
    #[error(
        "{path:?} was not closed, and its recovery, which needs write permission, failed: {cause}"
    )]
    Recovery {
        /// Its folder.
        path: PathBuf,
        /// What went wrong.
        cause: Box<Error>,
    },
    /// Something would have been written in a PostgreSQL directory.
    #[error("{path:?} is a PostgreSQL data directory, in which Millrace never writes")]
    PostgresIsReadOnly {
        /// The directory.
        path: PathBuf,
    },
    /// A new relation's name is taken.
    #[error("{relation} already exists")]
    AlreadyExists {
        /// Its qualified name.
        relation: String,
    },
    /// Two rows would have the same key in a unique index.
    #[error("{index}: duplicate key {key}")]
    DuplicateKey {
        /// The index's qualified name.
        index: String,
        /// The key, as in `(id)=(5)`.
        key: String,
        /// See [`Error::row`].
        row: Option<usize>,
    },
    /// A row is too large for its table, or a key for its index.
    #[error("{relation}: too large: {reason}")]
    TooLarge {
        /// The relation's qualified name.
        relation: String,
        /// The size, and the limit.
        reason: String,
        /// See [`Error::row`].
        row: Option<usize>,
    },
    /// A value does not suit its column, or the Rust type that it is read as.
    #[error(transparent)]
    Value(#[from] ValueError),
    /// Another write transaction did not end in time.
    #[error("another thread's write transaction did not end within {0:?}")]
    Busy(std::time::Duration),
    /// The call is not possible in the transaction's present state.
    #[error("{0}")]
    Misuse(&'static str),
}

impl From<access_common::Error> for Error {
    fn from(cause: access_common::Error) -> Self {
        Self::from_storage(cause, DirectoryState::Consistent)
    }
}

impl From<StorageError> for Error {
    fn from(cause: StorageError) -> Self {
        access_common::Error::from(cause).into()
    }
}

impl Error {
    /// Whether the files are known to be damaged.
    pub fn is_damage(&self) -> bool {
        self.class() == ErrorClass::Damage
    }

    /// What it says about the files.
    pub fn class(&self) -> ErrorClass {
        match self {
            Self::Directory { class, .. }
            | Self::Relation { class, .. }
            | Self::Storage { class, .. } => *class,
            Self::Lookup { cause, .. } => cause.class(),
            _ => ErrorClass::Failure,
        }
    }

    /// The position of the row that was refused, if one was: in its batch, or from the end of a load among all its rows.
    pub fn row(&self) -> Option<usize> {
        match self {
            Self::DuplicateKey { row, .. } | Self::TooLarge { row, .. } => *row,
            _ => None,
        }
    }

    /// The choice that would let the call go ahead, if there is one.
    pub fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::Refused { remedy, .. } => *remedy,
            Self::Lookup { .. } | Self::WhichDatabase(_) => Some(Remedy::ChooseDatabase),
            Self::Directory { cause, class } if *class != ErrorClass::Foreign => match **cause {
                catalog::Error::MissingTablespace { .. } => Some(Remedy::MapTablespace),
                catalog::Error::LostWal { .. } => Some(Remedy::SupplyWal),
                catalog::Error::MissingPrior(_) => Some(Remedy::NamePrior),
                catalog::Error::WhichStanza(_) => Some(Remedy::ChooseStanza),
                _ => None,
            },
            _ => (self.class() == ErrorClass::Foreign).then_some(Remedy::MapTablespace),
        }
    }

    /// The same refusal, with the choice that would avoid it.
    #[must_use]
    pub fn with_remedy(mut self, suggested: Remedy) -> Self {
        if let Self::Refused { remedy, .. } = &mut self {
            *remedy = Some(suggested);
        }
        self
    }

    /// The same error about the row at `position` in a batch, if it is about a row.
    #[must_use]
    pub fn at_row(mut self, position: usize) -> Self {
        if let Self::DuplicateKey { row, .. } | Self::TooLarge { row, .. } = &mut self {
            *row = Some(position);
        }
        self
    }

    /// What `cause` means in a file of no known relation, in a directory in this `state`.
    pub fn from_storage(cause: access_common::Error, state: DirectoryState) -> Self {
        Self::Storage {
            class: ErrorClass::of(&cause, state),
            cause: Box::new(cause),
        }
    }

    /// What an error of the catalogs means in a directory in this `state`.
    pub fn from_directory(cause: catalog::Error, state: DirectoryState) -> Self {
        let class: ErrorClass = match &cause {
            catalog::Error::Catalog { cause, .. } => ErrorClass::in_postgres(cause, state),
            catalog::Error::DamagedFile { .. }
            | catalog::Error::MissingFolder { .. }
            | catalog::Error::MissingEntry { .. } => ErrorClass::of_absence(state),
            catalog::Error::LostWal { cause, .. } if cause.is_damage() => ErrorClass::Damage,
            catalog::Error::Changed(_) => ErrorClass::Changed,
            catalog::Error::Io { cause, .. } if cause.kind() == ErrorKind::ResourceBusy => {
                ErrorClass::Changed
            }
            catalog::Error::Wal(cause) if cause.is_damage() => ErrorClass::Damage,
            _ => ErrorClass::Failure,
        };
        Self::Directory {
            cause: Box::new(cause),
            class,
        }
    }
}

/// A choice that would let a refused call go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Name a database.
    ChooseDatabase,
    /// Name the columns, and leave one out.
    LeaveOutColumn,
    /// Have the column written as text.
    WriteAsText,
    /// Go through a bitmap.
    UseBitmap,
    /// Accept rows that may be wrong.
    AllowInconsistent,
    /// Name an archive with the WAL that is lacking, or accept approximate answers.
    SupplyWal,
    /// Say where a tablespace is.
    MapTablespace,
    /// Name the backups that an incremental one builds on.
    NamePrior,
    /// Name a stanza of a repository.
    ChooseStanza,
}

/// What a failure to read says about the files. It displays as the end of an error's message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorClass {
    /// Nothing: the cause lies elsewhere, as with a missing permission.
    Failure,
    /// They are damaged.
    Damage,
    /// A page is bad, but may be half written, or one that lost WAL would replace.
    Unverified,
    /// Something is absent that may be only in WAL that was not replayed.
    NotCheckpointed,
    /// A running server has changed something before it could be read.
    Changed,
    /// A page outside the directory is newer than the directory's WAL, and so is another cluster's.
    Foreign,
}

impl ErrorClass {
    /// Of a PostgreSQL directory's pages, only those outside it are held against its WAL.
    pub(crate) fn in_postgres(cause: &access_common::Error, state: DirectoryState) -> Self {
        match cause {
            access_common::Error::Storage(StorageError::Damaged(damage))
                if matches!(damage.page_error, PageError::PastLog { .. }) =>
            {
                match state {
                    DirectoryState::Disturbed => Self::NotCheckpointed,
                    _ => Self::Foreign,
                }
            }
            _ => Self::of(cause, state),
        }
    }

    /// What `cause` means in a directory in this `state`.
    pub fn of(cause: &access_common::Error, state: DirectoryState) -> Self {
        match cause {
            access_common::Error::Storage(StorageError::Damaged(damage)) => {
                Self::of_page(damage, state)
            }
            access_common::Error::Storage(StorageError::File(error)) => match &**error {
                FileError::Missing { .. } | FileError::Length { .. } => Self::of_absence(state),
                FileError::Io { cause, .. } if cause.kind() == ErrorKind::ResourceBusy => {
                    Self::Changed
                }
                FileError::Io { cause, .. } if cause.kind() == ErrorKind::InvalidData => {
                    Self::Damage
                }
                _ => Self::Failure,
            },
            access_common::Error::Storage(StorageError::Read { cause, .. })
            | access_common::Error::TransactionStatus { cause, .. } => match cause.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::NotFound | ErrorKind::InvalidData => {
                    Self::of_absence(state)
                }
                ErrorKind::ResourceBusy => Self::Changed,
                _ => Self::Failure,
            },
            access_common::Error::Storage(StorageError::Log(error)) => match &**error {
                LogError::Damaged { .. } => Self::Damage,
                LogError::Io { cause, .. } if cause.kind() == ErrorKind::NotFound => Self::Damage,
                _ => Self::Failure,
            },
            _ => Self::Failure,
        }
    }

    fn of_absence(state: DirectoryState) -> Self {
        match state {
            DirectoryState::Consistent | DirectoryState::Running => Self::Damage,
            _ => Self::NotCheckpointed,
        }
    }

    fn of_page(damage: &Damage, state: DirectoryState) -> Self {
        match (state, damage.page_error) {
            // The pool rereads what fails its checksum, and a write does not take that long.
            _ if state.is_exact() && !damage.changing => Self::Damage,
            // A page can be sound in itself and yet older than the pages that lead to it.
            (_, PageError::Content(_)) => Self::NotCheckpointed,
            _ => Self::Unverified,
        }
    }
}

impl fmt::Display for ErrorClass {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Failure | Self::Damage => "",
            Self::Foreign => {
                "; the page is newer than this directory's WAL: if this is a copy, its link still leads to \
                 the original's tablespace, so say where the copied one is"
            }
            Self::Unverified => {
                "; the page is unverified: it may be half written, or one that recovery would replace from WAL"
            }
            Self::NotCheckpointed => {
                "; it may be only in WAL that is lacking, or that a server has written since the directory was opened"
            }
            Self::Changed => {
                "; a running server's files change while they are read, so try again"
            }
        })
    }
}
