//! The bitmap heap scan: chosen pages in file order, each with the items wanted of it.
//!
//! Every page is fetched, even if the visibility map calls it all-visible: a vacuum may have removed
//! the bitmap's tuples from it since the bitmap was built.

use std::iter::Peekable;

use access_common::{Error, PageItems, VisitError, inspect};
use storage_page::{BlockNumber, ItemNumber, Page, TupleId};
use storage_readstream::{BlockReader, BlockSource, Next, ResourceOwner, StreamSettings};

use super::Reached;
use super::visit::{TakeWhole, strategy_for};
use crate::page::{HeapPage, likely_line_pointers, likely_offsets};
use crate::visibility::Visibility;
use crate::{Heap, HeapTuple};

/// How many tuples ahead the processor is asked for. It would drop a whole page's requests made at once.
const TUPLES_AHEAD: usize = 10;

type PageIterator<'a> = Box<dyn Iterator<Item = (BlockNumber, PageItems)> + 'a>;

struct Pages<'a> {
    heap: &'a Heap,
    owner: &'a ResourceOwner,
    pages: Peekable<PageIterator<'a>>,
    /// The size of the tuples on the consumer's latest page.
    stride: usize,
}

impl Pages<'_> {
    /// Asks the processor for the line pointers and first tuples of the page after the one that is being handed out.
    #[inline]
    fn prefetch_following(&mut self) {
        if let Some((block, PageItems::Exact(items))) = self.pages.peek() {
            let offsets = items
                .iter()
                .take(TUPLES_AHEAD)
                .flat_map(|item: ItemNumber| likely_offsets(item, self.stride));
            let pointers = likely_line_pointers(self.stride);
            (self.owner).prefetch_far(self.heap.main.file(), *block, pointers.chain(offsets));
        }
    }
}

impl BlockSource for Pages<'_> {
    type Data = PageItems;

    #[inline]
    fn next_block(&mut self) -> Result<Next<PageItems>, storage_readstream::Error> {
        Ok(match self.pages.next() {
            Some((block, items)) if self.heap.has_block(block)? => {
                self.prefetch_following();
                Next::Block(block, items)
            }
            _ => Next::End,
        })
    }
}

pub(super) struct BitmapScan<'a> {
    reader: BlockReader<'a, Pages<'a>>,
}

impl<'a> BitmapScan<'a> {
    pub fn new(heap: &'a Heap, owner: &'a ResourceOwner, pages: PageIterator<'a>) -> Self {
        let hints = |mut settings: StreamSettings| {
            settings.strategy = strategy_for(&heap.main);
            settings
        };
        Self {
            reader: heap.main.reader(
                owner,
                Pages {
                    heap,
                    owner,
                    pages: pages.peekable(),
                    stride: 0,
                },
                hints,
            ),
        }
    }

    #[inline]
    pub fn next_page(
        &mut self,
        visibility: &mut Visibility<'_>,
        take_whole: impl TakeWhole,
        mut visit: impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<bool, Error> {
        let Some((pin, items)) = self.reader.next_block()? else {
            return Ok(false);
        };
        let block: BlockNumber = pin.block();
        inspect(&pin, |page: &Page| {
            let page: HeapPage<'_> = HeapPage::parse(page)?;
            self.reader.source_mut().stride = page.tuple_stride();
            if take_whole((block, page), &items, visibility) {
                return Ok(());
            }
            let PageItems::Exact(roots) = &items else {
                return page.for_each_visible(visibility, |item, tuple| {
                    visit(TupleId { block, item }, tuple, Reached::ByPage)
                });
            };
            let mut ahead = roots.iter().skip(TUPLES_AHEAD);
            for root in roots.iter() {
                if let Some(later) = ahead.next() {
                    page.prefetch_tuple(later);
                }
                if let Some((item, tuple)) = page.visible_version(root, visibility)? {
                    visit(TupleId { block, item }, tuple, Reached::ByIndex)?;
                }
            }
            Ok(())
        })?;
        Ok(true)
    }
}
