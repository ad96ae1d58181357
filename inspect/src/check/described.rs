//! An error, taken apart into what a finding has.

use std::path::Path;

use access_common::Error as AccessError;
use access_common::check::Code;
use query::Error;
use storage_page::BlockNumber;
use storage_readstream::{Error as StorageError, FileError};

pub(super) struct Described<'a> {
    pub path: Option<&'a Path>,
    pub block: Option<BlockNumber>,
    pub code: Code,
    pub problem: String,
}

impl<'a> Described<'a> {
    fn new(code: Code, path: Option<&'a Path>, problem: impl ToString) -> Self {
        Self {
            path,
            block: None,
            code,
            problem: problem.to_string(),
        }
    }

    pub fn of(error: &'a AccessError) -> Self {
        match error {
            AccessError::Storage(StorageError::Damaged(damage)) => Self {
                block: Some(damage.block),
                ..Self::new(
                    Code::of(damage.page_error),
                    Some(&damage.path),
                    damage.page_error,
                )
            },
            AccessError::Storage(StorageError::File(error)) => match &**error {
                FileError::Missing { path } => {
                    Self::new(Code::MissingFile, Some(path), "the file is missing")
                }
                FileError::Length {
                    path,
                    bytes,
                    problem,
                } => Self::new(
                    Code::DamagedFile,
                    Some(path),
                    format_args!("the file is {bytes} bytes long, {problem}"),
                ),
                FileError::Io { path, cause } => Self::new(Code::DamagedFile, Some(path), cause),
                _ => Self::new(Code::DamagedFile, None, error),
            },
            AccessError::TransactionStatus { path, .. } => {
                Self::new(Code::TransactionStatus, Some(path), error)
            }
            _ => Self::new(Code::DamagedFile, error.path(), error),
        }
    }

    /// With the name of its relation.
    pub fn of_error(error: &'a Error) -> (Option<String>, Self) {
        match error {
            Error::Relation {
                relation, cause, ..
            } => (Some(relation.clone()), Self::of(cause)),
            Error::Storage { cause, .. } => (None, Self::of(cause)),
            Error::Directory { cause, .. } => match &**cause {
                catalog::Error::Catalog { catalog, cause } => {
                    (Some(format!("pg_catalog.{catalog}")), Self::of(cause))
                }
                catalog::Error::DamagedFile { path, problem } => {
                    (None, Self::new(Code::DamagedFile, Some(path), problem))
                }
                catalog::Error::MissingFolder { path } => (
                    None,
                    Self::new(
                        Code::MissingFolder,
                        Some(path),
                        "the folder is missing, and a server needs it to start",
                    ),
                ),
                lost @ catalog::Error::LostWal { cause, .. } => {
                    (None, Self::new(Code::LostWal, cause.path(), lost))
                }
                cause => (None, Self::new(Code::CatalogReference, None, cause)),
            },
            _ => (None, Self::new(Code::DamagedFile, None, error)),
        }
    }
}
