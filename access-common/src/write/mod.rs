//! What access methods share in order to change pages.
//!
//! There is one writer, so its code takes no locks between reading a page and editing it. What it must
//! mind is the readers, who hold one page at a time and may be anywhere:
//!
//! * The pages given to one [`Writer::apply`] change together, for readers and for recovery. Longer
//!   work is a series of such steps, each of which leaves a valid structure.
//! * A reader may hold a link to a page that has since been unlinked. Such a page is stamped with
//!   [`WriteContext::transaction`], and reused only when [`WriteContext::is_past`] that stamp.

mod dead_rows;
mod form;
mod free_space;
mod new_pages;
mod sort;

use std::fmt::Debug;

use storage_page::TupleId;

pub use dead_rows::DeadRows;
pub use form::{form_index_tuple, write_field, write_null_bitmap};
pub use free_space::FreeSpaceMap;
pub use new_pages::NewPages;
pub use sort::{SortEntry, Sorter};
#[doc(no_inline)]
pub use storage_bufmgr::{Draft, FileNumber, Patch, Store, StoreSettings, Writer};

use crate::{Error, FullTransactionId};

/// The datums of an index's columns for one row, detoasted, with `None` for NULL.
pub type IndexValues<'a> = [Option<&'a [u8]>];

/// Who is writing, and what the readers may still need.
#[derive(Clone, Copy, Debug)]
pub struct WriteContext<'a> {
    /// The writer's turn.
    pub writer: &'a Writer<'a>,
    /// The transaction whose changes these are.
    pub transaction: FullTransactionId,
    /// Every snapshot, open or yet to come, sees the transactions before this as ended.
    pub horizon: FullTransactionId,
    /// What a sort, or a vacuum's list of dead rows, may take.
    pub memory_bytes: usize,
}

impl<'a> WriteContext<'a> {
    /// For a writer that has no transactions, and reuses no page.
    pub fn new(writer: &'a Writer<'a>) -> Self {
        Self {
            writer,
            transaction: FullTransactionId(0),
            horizon: FullTransactionId(0),
            memory_bytes: 64 << 20,
        }
    }

    /// Whether every snapshot was taken after `transaction` ended.
    #[inline]
    pub fn is_past(&self, transaction: FullTransactionId) -> bool {
        transaction < self.horizon
    }
}

/// An index that can be changed.
pub trait IndexWriter: Debug {
    /// Starts to build it in its empty fork, for about `expected_rows` rows.
    fn build<'a>(
        &'a self,
        context: WriteContext<'a>,
        expected_rows: u64,
    ) -> Result<Box<dyn IndexBuilder + 'a>, Error>;

    /// Fails, changing nothing, if [`Self::insert`] would refuse these values as too large.
    fn check_size(&self, _values: &IndexValues<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// If the index is unique, appends the rows with these values, whether they are dead or alive.
    fn find_conflicts(
        &self,
        _context: WriteContext<'_>,
        _values: &IndexValues<'_>,
        _out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// Adds the entries for a row that it has none for.
    fn insert(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error>;

    /// The means to add many rows more quickly than one by one, if it has any.
    fn merger<'a>(&self, _context: WriteContext<'a>) -> Option<Box<dyn IndexMerger + 'a>> {
        None
    }

    /// Removes the entry of a row that no snapshot can see, if that is quick. Otherwise a vacuum will.
    fn remove(
        &self,
        _context: WriteContext<'_>,
        _values: &IndexValues<'_>,
        _row: TupleId,
    ) -> Result<(), Error> {
        Ok(())
    }

    /// One step of [`Self::bulk_delete`] and [`Self::clean_up`], through about `pages` pages if the work can be divided.
    /// The index may change between steps. `place` is empty at first, and again at the end.
    fn delete_some(
        &self,
        context: WriteContext<'_>,
        dead: &DeadRows,
        _place: &mut Vec<u8>,
        _pages: u32,
    ) -> Result<(), Error> {
        self.bulk_delete(context, dead)?;
        self.clean_up(context).map(drop)
    }

    /// Removes every entry that leads to one of `dead`, and counts them. One vacuum may call this
    /// several times, or never.
    fn bulk_delete(&self, context: WriteContext<'_>, dead: &DeadRows) -> Result<u64, Error>;

    /// Ends a vacuum, and counts the pages that are now free for reuse, or will be when the open
    /// snapshots have ended.
    fn clean_up(&self, context: WriteContext<'_>) -> Result<u32, Error>;
}

/// An index being built in an empty fork.
pub trait IndexBuilder {
    /// Adds a live row. Rows come in block order, but in any order within a block.
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error>;

    /// Writes and logs the index.
    fn finish(self: Box<Self>) -> Result<(), Error>;
}

/// Says whether the row that an index entry leads to is live.
pub type IsLive<'a> = &'a dyn Fn(TupleId) -> Result<bool, Error>;

/// Entries that are sorted first, and then added to an index in one pass.
pub trait IndexMerger: Debug {
    /// Takes in a live row's entry.
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error>;

    /// Adds them all. In a unique index it fails with [`Error::DuplicateKey`] if two of them have the same key or, given
    /// `is_live`, if one has that of another live row.
    fn finish(self: Box<Self>, is_live: Option<IsLive<'_>>) -> Result<(), Error>;
}
