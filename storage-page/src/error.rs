//! What can be wrong with a page. The layer that knows the file and block adds them.

use crate::{ItemNumber, LogPosition};

/// Something on a page that no healthy page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PageError {
    /// The page's bytes do not add up to its checksum.
    #[error("wrong checksum: stored {stored:#06x}, computed {computed:#06x}")]
    Checksum {
        /// The checksum in the page header.
        stored: u16,
        /// The checksum of the bytes that were read.
        computed: u16,
    },
    /// The header contradicts itself.
    #[error("invalid page header: {0}")]
    Header(&'static str),
    /// An index's key does not sort where it lies.
    #[error("invalid item {item}: {problem}")]
    KeyOrder {
        /// The item that has it.
        item: ItemNumber,
        /// What it is out of order with.
        problem: &'static str,
    },
    /// One item, or its line pointer, is impossible.
    #[error("invalid item {item}: {problem}")]
    Item {
        /// Which item.
        item: ItemNumber,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The page was changed after its log ends, so it is from a later moment or another database.
    #[error("its LSN, {position}, is past the end of the log, {end}")]
    PastLog {
        /// The page's LSN.
        position: LogPosition,
        /// The highest that it could have.
        end: LogPosition,
    },
    /// The same for a page that is known to be the database's own.
    #[error(
        "its LSN, {position}, is past the end of the WAL, {end}: WAL is lost, or the files were not copied at one moment"
    )]
    LostLog {
        /// The page's LSN.
        position: LogPosition,
        /// Where the log ends.
        end: LogPosition,
    },
    /// The page breaks a rule of its access method.
    #[error("invalid page: {0}")]
    Content(&'static str),
}
