//! A table's main fork, and what is needed to tell its live tuples from the dead.

use std::sync::{Arc, OnceLock};

use access_common::{Direction, Error, RelationFile, TransactionStatus, VisitError};
use storage_page::TupleId;
use storage_page::{BlockNumber, PageError};
use storage_readstream::ResourceOwner;

use crate::page::{HeapPage, likely_later_offsets, likely_offsets};
use crate::visibility::{TupleState, Visibility};
use crate::{HeapTuple, Scan};

/// A table, TOAST table, materialized view or sequence.
#[derive(Clone, Debug)]
pub struct Heap {
    pub(crate) main: RelationFile,
    pub(crate) status: Arc<dyn TransactionStatus>,
    /// The size of the tuples on the first page that a lookup met.
    stride: OnceLock<usize>,
}

impl Heap {
    /// The heap in `main`, whose transactions `status` knows.
    pub fn new(main: RelationFile, status: Arc<dyn TransactionStatus>) -> Self {
        Self {
            main,
            status,
            stride: OnceLock::new(),
        }
    }

    /// Whether the heap has a block that an index entry leads to. Vacuum removes entries before it
    /// cuts their pages off, so in a settled file it must.
    #[inline]
    pub(crate) fn has_block(&self, block: BlockNumber) -> Result<bool, storage_readstream::Error> {
        let is_within: bool = block.0 < self.main.block_count();
        if !is_within && self.main.is_settled() {
            let problem: &str = "an index entry leads to it, but the table ends before it";
            return Err(self.main.file().damage(block, PageError::Content(problem)));
        }
        Ok(is_within)
    }

    /// The main fork.
    pub fn file(&self) -> &RelationFile {
        &self.main
    }

    pub(crate) fn visibility(&self) -> Visibility<'_> {
        Visibility::new(&*self.status, self.main.is_settled())
    }

    /// Shows `visit` the tuples whose inserters are still running, in file order.
    pub fn for_each_uncommitted(
        &self,
        owner: &ResourceOwner,
        mut visit: impl FnMut(HeapTuple<'_>) -> Result<(), VisitError>,
    ) -> Result<(), Error> {
        let mut visibility = self.visibility();
        self.main
            .visit_pages(owner, self.main.blocks_from(0), |_, page| {
                HeapPage::parse(page)?.for_each_tuple(|_, tuple| {
                    match visibility.state_of(tuple)? {
                        TupleState::Uncommitted => visit(tuple),
                        _ => Ok(()),
                    }
                })
            })
    }

    /// Shows every tuple that a query would see to `visit`, in file order, under its page's lock.
    pub fn for_each_visible(
        &self,
        owner: &ResourceOwner,
        mut visit: impl FnMut(HeapTuple<'_>) -> Result<(), VisitError>,
    ) -> Result<(), Error> {
        let mut scan: Scan<'_> =
            self.sequential_scan(owner, self.main.blocks_from(0), Direction::Forward);
        while scan.next_page(|_, tuple: HeapTuple<'_>, _| visit(tuple))? {}
        Ok(())
    }

    /// Looks at the page of `row`, and has the processor fetch the likely places of that row meanwhile.
    #[inline]
    pub(crate) fn inspect_row<T>(
        &self,
        owner: &ResourceOwner,
        row: TupleId,
        look: impl FnOnce(HeapPage<'_>) -> Result<T, VisitError>,
    ) -> Result<T, Error> {
        let stride = self.stride.get().map_or(1, |&it| it.max(1));
        let places = likely_offsets(row.item, stride)
            .into_iter()
            .chain(likely_later_offsets(row.item, stride));
        owner.prefetch(self.main.file(), row.block, places);
        self.main.inspect(owner, row.block, |page| {
            let page = HeapPage::parse(page)?;
            self.stride.get_or_init(|| page.tuple_stride());
            look(page)
        })
    }
}
