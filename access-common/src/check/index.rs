//! The terms in which an index's pages are checked, and compared with its table.

use storage_page::{BlockNumber, BlockRange, Page, TupleId};
use storage_readstream::ResourceOwner;

use super::key::Fingerprint;
use crate::VisitError;

/// The rules of one index's pages.
pub trait IndexChecker: Sync {
    /// Checks a page that has been written, by itself, and adds what it leads to.
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError>;

    /// How much that has verified so far.
    fn coverage(&self) -> Coverage {
        Coverage::Full
    }

    /// What the index's structure requires of the blocks from `first` on, for as many as `memory_bytes` allow.
    fn placement(
        &self,
        _first: BlockNumber,
        _memory_bytes: usize,
    ) -> Option<Box<dyn Placement + '_>> {
        None
    }

    /// The page that should hold a row whose key starts with `values`.
    fn place_of(&self, _values: &[Option<Vec<u8>>], _row: TupleId) -> BlockNumber {
        BlockNumber(0)
    }
}

/// How much of an index its [`IndexChecker`] verifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Its pages, links and entries.
    Full,
    /// The same, but for the order of some keys.
    UnknownOrder,
    /// Only the layout of each page.
    Layout,
}

/// What an index's structure requires of some of its pages.
pub trait Placement: Sync {
    /// The blocks that it covers.
    fn blocks(&self) -> BlockRange;

    /// Checks one of them, which has passed [`IndexChecker::check_page`].
    fn check(
        &self,
        owner: &ResourceOwner,
        block: BlockNumber,
        page: &Page,
    ) -> Result<(), VisitError>;
}

/// One row that an index leads to.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Where the row should be.
    pub row: TupleId,
    /// Its key, in a B-tree.
    pub key: Fingerprint,
    /// Whether it is marked dead, so that scans skip it.
    pub is_killed: bool,
}

/// All that one page of an index leads to.
#[derive(Debug, Default)]
pub struct Targets {
    /// Rows of the table.
    pub entries: Vec<Entry>,
    /// Pages of the index, which must exist and have been written.
    pub links: Vec<BlockNumber>,
}

impl Targets {
    /// Forgets the last page's.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.links.clear();
    }

    /// Adds entries of which only the rows are known.
    pub fn add_rows(&mut self, rows: impl IntoIterator<Item = TupleId>) {
        self.entries.extend(rows.into_iter().map(|row| Entry {
            row,
            key: Fingerprint::default(),
            is_killed: false,
        }));
    }
}
