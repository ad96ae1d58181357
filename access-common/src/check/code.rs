//! The kinds of damage.

use std::fmt;

use storage_page::PageError;

/// A kind of damage. It displays as a name that no release changes, such as `duplicate_key`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Code {
    /// A page does not match its checksum.
    WrongChecksum,
    /// A page breaks the rules of its kind, or does not fit the pages that lead to it.
    InvalidPage,
    /// A page is newer than the end of the WAL.
    FuturePage,
    /// A page that was in use is zeroed, or cut off the file's end.
    LostPage,
    /// A relation's file is absent.
    MissingFile,
    /// Some other file is absent, or a file's length or contents are impossible.
    DamagedFile,
    /// A folder that a server needs is absent.
    MissingFolder,
    /// The WAL is missing, damaged or another cluster's.
    LostWal,
    /// A backup's file differs from its manifest.
    BackupMismatch,
    /// An index's keys are out of order.
    KeyOrder,
    /// Live rows have the same key in a unique index.
    DuplicateKey,
    /// An index lacks a live row, or has it under another key.
    MissingEntry,
    /// An index has an entry for a row that its table lacks.
    StrayEntry,
    /// A BRIN summary does not cover a row.
    WrongSummary,
    /// A tuple names a transaction or multixact from before its table's limit.
    UnfrozenRow,
    /// A transaction's outcome is lost or contradicts a tuple, or it has not begun.
    TransactionStatus,
    /// The visibility map promises what a page does not bear out.
    VisibilityMap,
    /// A live row's TOAST value lacks chunks, or has others.
    ToastValue,
    /// A value does not decompress or decode.
    InvalidValue,
    /// Text is not valid in the database's encoding.
    InvalidEncoding,
    /// A catalog points at a row that does not exist.
    CatalogReference,
}

impl Code {
    /// That of a page that is bad in this way.
    pub fn of(page_error: PageError) -> Self {
        match page_error {
            PageError::KeyOrder { .. } => Self::KeyOrder,
            PageError::PastLog { .. } | PageError::LostLog { .. } => Self::FuturePage,
            PageError::Checksum { .. } => Self::WrongChecksum,
            _ => Self::InvalidPage,
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::WrongChecksum => "wrong_checksum",
            Self::InvalidPage => "invalid_page",
            Self::FuturePage => "future_page",
            Self::LostPage => "lost_page",
            Self::MissingFile => "missing_file",
            Self::DamagedFile => "damaged_file",
            Self::MissingFolder => "missing_folder",
            Self::LostWal => "lost_wal",
            Self::BackupMismatch => "backup_mismatch",
            Self::KeyOrder => "key_order",
            Self::DuplicateKey => "duplicate_key",
            Self::MissingEntry => "missing_entry",
            Self::StrayEntry => "stray_entry",
            Self::WrongSummary => "wrong_summary",
            Self::UnfrozenRow => "unfrozen_row",
            Self::TransactionStatus => "transaction_status",
            Self::VisibilityMap => "visibility_map",
            Self::ToastValue => "toast_value",
            Self::InvalidValue => "invalid_value",
            Self::InvalidEncoding => "invalid_encoding",
            Self::CatalogReference => "catalog_reference",
        })
    }
}
