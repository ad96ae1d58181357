//! Scans: the ways of choosing which tuples of a heap to visit.
//!
//! Each is a block source, a reader, and a rule for which tuples of a delivered page count. They
//! work a page at a time, under one lock, and show only what a query would see.

mod bitmap;
mod sample;
mod sequential;
mod tids;
mod visit;

use access_common::{Direction, Error, TidBitmap, TidSource, VisitError};
use storage_page::{BlockNumber, BlockRange, TupleId};
use storage_readstream::{ResourceOwner, Strategy};

use crate::page::HeapPage;
use crate::visibility::Visibility;
use crate::{Heap, HeapTuple};
use bitmap::BitmapScan;
use sample::Sampler;
use sequential::SequentialScan;
pub(crate) use tids::TidScan;
pub(crate) use visit::Reached;

enum Kind<'a> {
    Sequential(SequentialScan<'a>),
    Bitmap(BitmapScan<'a>),
    Index(TidScan<'a, Box<dyn TidSource + 'a>>),
}

/// A scan of a [`Heap`], for a [`Cursor`](crate::Cursor) to read.
pub struct Scan<'a> {
    kind: Kind<'a>,
    visibility: Visibility<'a>,
}

impl Heap {
    /// Visits every tuple of `blocks`.
    pub fn sequential_scan<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        blocks: BlockRange,
        direction: Direction,
    ) -> Scan<'a> {
        self.scan(Kind::Sequential(SequentialScan::new(
            &self.main, owner, blocks, direction,
        )))
    }

    /// Visits every tuple of `block_count` blocks chosen at random, in file order, as `ANALYZE` does.
    pub fn sample_scan<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        block_count: u32,
        seed: u64,
    ) -> Scan<'a> {
        let sampler: Sampler = Sampler::new(self.main.blocks_from(0), block_count, seed);
        self.scan(Kind::Bitmap(BitmapScan::new(
            self,
            owner,
            Box::new(sampler),
        )))
    }

    /// Visits the rows in `bitmap`, and every row of its lossy pages, in file order.
    pub fn bitmap_scan<'a>(&'a self, owner: &'a ResourceOwner, bitmap: TidBitmap) -> Scan<'a> {
        self.scan(Kind::Bitmap(BitmapScan::new(
            self,
            owner,
            Box::new(bitmap.into_pages()),
        )))
    }

    /// Visits the rows that `search` finds, in its order, reading their pages ahead.
    pub fn index_scan<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        search: Box<dyn TidSource + 'a>,
    ) -> Scan<'a> {
        self.scan(Kind::Index(TidScan::new(
            self,
            owner,
            search,
            Strategy::Normal,
        )))
    }

    fn scan<'a>(&'a self, kind: Kind<'a>) -> Scan<'a> {
        Scan {
            kind,
            visibility: self.visibility(),
        }
    }
}

impl<'a> Scan<'a> {
    /// Shows the next page's tuples to `visit`, or returns false at the end. A sequential scan shows
    /// them in ascending order whichever way it moves. An index scan may show those of several pages.
    #[inline]
    pub(crate) fn next_page(
        &mut self,
        visit: impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<bool, Error> {
        self.offer_next_page(|_, _, _| false, visit)
    }

    /// The same, unless `take_whole` takes the page. An index scan, which has few tuples on each, offers none.
    #[inline]
    pub(crate) fn offer_next_page(
        &mut self,
        take_whole: impl visit::TakeWhole,
        visit: impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<bool, Error> {
        match &mut self.kind {
            Kind::Sequential(scan) => scan.next_page(&mut self.visibility, take_whole, visit),
            Kind::Bitmap(scan) => scan.next_page(&mut self.visibility, take_whole, visit),
            Kind::Index(scan) => scan.next_pages(&mut self.visibility, visit),
        }
    }

    /// Shows `visit` the next page of a sequential scan, whatever became of the one before. `None` at the end.
    pub(crate) fn try_next_page(
        &mut self,
        visit: impl FnOnce(BlockNumber, HeapPage<'_>, &mut Visibility<'_>) -> Result<(), VisitError>,
    ) -> Option<Result<(), (BlockNumber, Error)>> {
        let Kind::Sequential(scan) = &mut self.kind else {
            panic!("only a sequential scan can rescue rows");
        };
        scan.try_next_page(|block, page| visit(block, page, &mut self.visibility))
    }

    /// Counts the remaining tuples without visiting them, if the scan has a way to.
    pub(crate) fn count_quickly(&mut self) -> Result<Option<u64>, Error> {
        match &mut self.kind {
            Kind::Sequential(scan) => scan.count(&mut self.visibility).map(Some),
            _ => Ok(None),
        }
    }

    /// Which way the pages' tuples are to be read.
    #[inline]
    pub(crate) fn direction(&self) -> Direction {
        match &self.kind {
            Kind::Sequential(scan) => scan.direction(),
            _ => Direction::Forward,
        }
    }

    /// The scan as a sequential one, which alone can turn round and start over.
    pub(crate) fn as_sequential(&mut self) -> Option<&mut SequentialScan<'a>> {
        match &mut self.kind {
            Kind::Sequential(scan) => Some(scan),
            _ => None,
        }
    }
}
