//! The terms in which an index's pages are checked, and compared with its table.

use storage_page::{BlockNumber, BlockRange, Page, TupleId};
use storage_readstream::ResourceOwner;

use super::key::Fingerprint;
use crate::write::IndexValues;
use crate::{Error, VisitError};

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

    /// The page that should hold a row whose key starts with `values`, or an invalid one if any may.
    fn place_of(&self, _values: &[Option<Vec<u8>>], _row: TupleId) -> BlockNumber {
        BlockNumber::INVALID
    }
}

/// Says what an index holds for rows.
pub trait RowKeys: Sync {
    /// What it holds for a row with these values.
    fn of_row(&self, values: &IndexValues<'_>) -> RowEntry;

    /// The same for many rows, whose values come column by column. `keys` has a default fingerprint for each. It declines
    /// unless each has a [`RowEntry::Key`], and may always.
    fn of_rows(&self, _columns: &[&IndexValues<'_>], _keys: &mut [Fingerprint]) -> Option<()> {
        None
    }
}

/// The [`RowKeys`] of an index that has each row, under keys which are not compared.
#[derive(Clone, Copy, Debug)]
pub struct Unkeyed;

impl RowKeys for Unkeyed {
    fn of_row(&self, _: &IndexValues<'_>) -> RowEntry {
        RowEntry::Key(Fingerprint::default())
    }

    fn of_rows(&self, _: &[&IndexValues<'_>], _: &mut [Fingerprint]) -> Option<()> {
        Some(())
    }
}

/// What an index holds for one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowEntry {
    /// Nothing.
    None,
    /// An [`Entry`] with this key.
    Key(Fingerprint),
    /// An entry whose key cannot be told.
    Unknown,
}

/// The summaries that an index keeps of ranges of its table's blocks.
pub trait Summaries: Sync {
    /// Those that there are of `blocks`, in order.
    fn read(&self, owner: &ResourceOwner, blocks: BlockRange) -> Result<Vec<Summary>, Error>;

    /// Whether a search for a row with these values would take the summary's blocks.
    fn covers(&self, summary: &Summary, values: &IndexValues<'_>) -> bool;
}

/// What an index says of some blocks of its table.
#[derive(Clone, Debug)]
pub struct Summary {
    /// Those blocks.
    pub blocks: BlockRange,
    /// The index's page that has it.
    pub place: BlockNumber,
    /// For each column, whether it admits NULL, and the least and greatest value of each stretch that it admits. `None`
    /// stands for all values.
    pub columns: Vec<(bool, Option<Vec<Bounds>>)>,
}

type Bounds = [Vec<u8>; 2];

/// How much of an index its [`IndexChecker`] verifies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Its pages, links and entries.
    Full,
    /// The same, but for the order of some keys.
    UnknownOrder,
    /// The same, but for whether the keys of its entries are those of their rows.
    UnknownKeys,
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
    /// Its key, as [`RowKeys`] gives it.
    pub key: Fingerprint,
    /// Whether it is marked dead, so that scans skip it.
    pub is_killed: bool,
    /// Whether its key equals that of the entry before it, as a unique index means that.
    pub repeats_key: bool,
}

impl Entry {
    /// One that is not marked dead, in an index without an order.
    pub fn new(row: TupleId, key: Fingerprint) -> Self {
        Self {
            row,
            key,
            is_killed: false,
            repeats_key: false,
        }
    }
}

/// All that one page of an index leads to.
#[derive(Debug, Default)]
pub struct Targets {
    /// Rows of the table.
    pub entries: Vec<Entry>,
    /// Pages of the index, which must exist and have been written.
    pub links: Vec<BlockNumber>,
    /// Whether the last entry's key may go on in the next page.
    pub ends_within_key: bool,
}

impl Targets {
    /// Forgets the last page's.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.links.clear();
        self.ends_within_key = false;
    }

    /// Adds entries of which only the rows are known.
    pub fn add_rows(&mut self, rows: impl IntoIterator<Item = TupleId>) {
        self.entries.extend(
            rows.into_iter()
                .map(|row| Entry::new(row, Fingerprint::default())),
        );
    }
}
