//! Fetching tuples in an index's order, with their pages read ahead.
//!
//! ```text
//!            consumed | announced to the stream | not yet | <- batches from the index
//! TIDs:     . . . . . | 7 7 7   3   9 9   3     | 5 5 8   |
//! ```
//!
//! One list of TIDs has two cursors. The stream's source runs ahead, and announces each *run* of TIDs
//! on one page as a single block, with the run's length as its data. The consumer follows, taking that
//! many TIDs for each page that it is handed. The stream's look-ahead starts at nothing, so a scan that
//! stops early has read little more than it used.
//!
//! Pages that are in the pool still have to come from main memory, so the consumer also prefetches for
//! the TIDs a little ahead of it. That takes no pins. Nor do much-used pages need any, so while the stream has nothing
//! under way, the consumer takes those by itself, many in one call.

use access_common::{Error, TidSource, VisitError, inspect};
use storage_page::{BlockNumber, CACHE_LINE_BYTES, Page, TupleId};
use storage_readstream::{
    BlockReader, BlockSource, Next, PoolFile, ResourceOwner, Strategy, StreamSettings,
};

use super::Reached;
use crate::page::{HeapPage, TUPLES_PER_PAGE_MAX, likely_later_offsets, likely_offsets};
use crate::visibility::Visibility;
use crate::{Heap, HeapTuple};

/// How many TIDs ahead the processor is asked for tuples: enough to cover a trip to main memory.
const PREFETCH_DISTANCE: usize = 16;

/// The most TIDs on much-used pages that one call goes through.
const TIDS_AT_ONCE: usize = 128;

/// The first call takes fewer, for a caller that wants one row.
const TIDS_AT_FIRST: usize = 8;

struct Runs<'a, Search> {
    heap: &'a Heap,
    search: Search,
    ids: Vec<TupleId>,
    consumed: usize,
    announced: usize,
    is_exhausted: bool,
    /// Reported once the consumer has had everything found before it.
    failure: Option<Error>,
}

impl<Search: TidSource> Runs<'_, Search> {
    /// Asks the index for more, and says whether it had any.
    fn refill(&mut self) -> bool {
        // Not every time, or a long look-ahead would be moved once for each batch.
        if self.consumed >= self.ids.len() / 2 {
            self.ids.drain(..self.consumed);
            self.announced -= self.consumed;
            self.consumed = 0;
        }
        let known: usize = self.ids.len();
        while !self.is_exhausted && self.ids.len() == known {
            let result: Result<bool, Error> = self.search.next_batch(&mut self.ids);
            self.is_exhausted = !matches!(result, Ok(true));
            self.failure = result.err();
        }
        self.ids.len() > known
    }

    /// Passes the TIDs on `block`, across batches, and counts them. Only a damaged index could have more
    /// of them than a page holds.
    #[inline]
    fn announce_run(&mut self, block: BlockNumber) -> usize {
        let mut length: usize = 0;
        loop {
            let more: usize = self.ids[self.announced..]
                .iter()
                .take_while(|id| id.block == block)
                .count();
            self.announced += more;
            length += more;
            if self.announced < self.ids.len() || length >= TUPLES_PER_PAGE_MAX || !self.refill() {
                return length;
            }
        }
    }
}

impl<Search: TidSource> BlockSource for Runs<'_, Search> {
    type Data = usize;

    #[inline]
    fn next_block(&mut self) -> Result<Next<usize>, storage_readstream::Error> {
        while self.announced < self.ids.len() || self.refill() {
            let block: BlockNumber = self.ids[self.announced].block;
            if self.heap.has_block(block)? {
                return Ok(Next::Block(block, self.announce_run(block)));
            }
            self.ids.remove(self.announced);
        }
        Ok(Next::End)
    }
}

/// Finds the tuples of one page after another, and prefetches for the next.
struct Fetcher<'a> {
    owner: &'a ResourceOwner,
    file: &'a PoolFile,
    /// What tuples take on a recent page. 0 before the first.
    stride: usize,
}

impl Fetcher<'_> {
    /// Shows `visit` the rows of the first `length` of `ids`, which are on `page`.
    #[inline(always)]
    fn visit_run(
        &mut self,
        page: &Page,
        (ids, length): (&[TupleId], usize),
        visibility: &mut Visibility<'_>,
        visit: &mut impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<(), VisitError> {
        let page = HeapPage::parse(page)?;
        let is_first = std::mem::replace(&mut self.stride, page.tuple_stride().max(1)) == 0;
        if is_first {
            let near = ids.iter().take(PREFETCH_DISTANCE).skip(length);
            near.for_each(|&id| self.prefetch(id));
        }
        for (position, root) in ids[..length].iter().enumerate() {
            match ids.get(position + PREFETCH_DISTANCE) {
                // This page needs no lookup, and its line pointers say where the tuple is.
                Some(ahead) if ahead.block == root.block => page.prefetch_tuple(ahead.item),
                Some(&ahead) => self.prefetch(ahead),
                None => {}
            }
            if let Some((item, tuple)) = page.visible_version(root.item, visibility)? {
                visit(TupleId { item, ..*root }, tuple, Reached::ByIndex)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn prefetch(&self, id: TupleId) {
        let first = likely_offsets(id.item, self.stride);
        match self.stride > CACHE_LINE_BYTES {
            true => {
                let later = likely_later_offsets(id.item, self.stride);
                (self.owner).prefetch_far(self.file, id.block, first.into_iter().chain(later));
            }
            false => self.owner.prefetch_far(self.file, id.block, first),
        }
    }
}

pub(crate) struct TidScan<'a, Search: TidSource> {
    reader: BlockReader<'a, Runs<'a, Search>>,
    fetcher: Fetcher<'a>,
    tids_at_once: usize,
    /// That of a page after others in one call, whose tuples the caller is to have first.
    failure: Option<Error>,
}

impl<'a, Search: TidSource> TidScan<'a, Search> {
    pub fn new(
        heap: &'a Heap,
        owner: &'a ResourceOwner,
        search: Search,
        strategy: Strategy,
    ) -> Self {
        let runs: Runs<'a, Search> = Runs {
            heap,
            search,
            ids: Vec::new(),
            consumed: 0,
            announced: 0,
            is_exhausted: false,
            failure: None,
        };
        let hints = |mut settings: StreamSettings| {
            settings.strategy = strategy;
            settings
        };
        Self {
            reader: heap.main.reader(owner, runs, hints),
            fetcher: Fetcher {
                owner,
                file: heap.main.file(),
                stride: 0,
            },
            tids_at_once: TIDS_AT_FIRST,
            failure: None,
        }
    }

    /// Forgets the TIDs so far, and lends the search, to be pointed at something else.
    pub fn restart(&mut self) -> &mut Search {
        self.reader.reset();
        (self.fetcher.stride, self.failure) = (0, None);
        let runs: &mut Runs<'a, Search> = self.reader.source_mut();
        runs.ids.clear();
        (runs.consumed, runs.announced, runs.is_exhausted) = (0, 0, false);
        &mut runs.search
    }

    /// Shows `visit` the rows on the next page, or on several, and says whether there was one.
    #[inline]
    pub(crate) fn next_pages(
        &mut self,
        visibility: &mut Visibility<'_>,
        mut visit: impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> Result<bool, Error> {
        self.failure.take().map_or(Ok(()), Err)?;
        if self.visit_popular(visibility, &mut visit) {
            return Ok(true);
        }
        let next = self.reader.next_block().inspect_err(|_| {
            // The failed block's run has no length any more, so the cursors cannot be kept in step.
            self.restart();
            self.reader.source_mut().is_exhausted = true;
        })?;
        let runs: &mut Runs<'a, Search> = self.reader.source_mut();
        let Some((pin, length)) = next else {
            return runs.failure.take().map_or(Ok(false), Err);
        };
        let ids: &[TupleId] = &runs.ids[runs.consumed..];
        runs.consumed += length;
        inspect(&pin, |page| {
            (self.fetcher).visit_run(page, (ids, length), visibility, &mut visit)
        })?;
        Ok(true)
    }

    /// Takes the much-used pages that come next, unless the stream is ahead. Says whether there were any.
    #[inline]
    fn visit_popular(
        &mut self,
        visibility: &mut Visibility<'_>,
        visit: &mut impl FnMut(TupleId, HeapTuple<'_>, Reached) -> Result<(), VisitError>,
    ) -> bool {
        let Fetcher { owner, file, .. } = self.fetcher;
        let runs = self.reader.source_mut();
        if runs.announced > runs.consumed || (runs.consumed == runs.ids.len() && !runs.refill()) {
            return false;
        }
        let (mut ids, block_count) = (&runs.ids[runs.consumed..], runs.heap.main.block_count());
        let wanted = std::mem::replace(&mut self.tids_at_once, TIDS_AT_ONCE);
        let left = ids.len().saturating_sub(wanted);
        while ids.len() > left && ids[0].block.0 < block_count {
            let block = ids[0].block;
            let length = ids.iter().take_while(|id| id.block == block).count();
            let Some(visited) = owner.inspect_if_popular(
                file,
                block,
                #[inline(always)]
                |page| (self.fetcher).visit_run(page, (ids, length), visibility, visit),
            ) else {
                break;
            };
            ids = &ids[length..];
            if let Err(error) = visited {
                self.failure = Some(error.placed(|page_error| file.damage(block, page_error)));
                break;
            }
        }
        runs.announced = runs.ids.len() - ids.len();
        std::mem::replace(&mut runs.consumed, runs.announced) < runs.announced
    }
}
