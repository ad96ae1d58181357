//! Changing a heap.
//!
//! Nothing is overwritten: an insert stamps a tuple with its transaction, a delete stamps it again, and
//! an update does both. A transaction that aborts needs no undoing, since nobody believes its stamps.
//! Space comes back when a page is pruned or vacuumed.
//!
//! A [`HeapWriter`] handles tuples as they are stored. A [`TableWriter`] knows their columns, and moves
//! long values to and from the TOAST table.

mod change;
mod form;
mod insert;
mod patches;
mod prune;
mod table;
mod toast;
mod vacuum;
mod visibility_map;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use access_common::Error;
use access_common::write::{FreeSpaceMap, WriteContext};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, PAGE_SIZE, Page, PageHeader, TupleId};
use storage_readstream::PoolFile;

pub(crate) use form::data_offset;
pub use form::{COLUMNS_MAX, Tuples};
pub use insert::Insertion;
pub(crate) use insert::TUPLE_BYTES_MAX;
pub use patches::Privacy;
pub use table::{TableWriter, Updated};
pub use toast::ToastWriter;
pub(crate) use toast::{CHUNK_BYTES, MOVABLE_BYTES_MIN, ROW_BYTES_TARGET};
pub use vacuum::HeapVacuum;

use crate::page::HeapPage;
use crate::{Heap, HeapTuple, Scan};
use visibility_map::VisibilityMap;

/// The pages from which a number of rows is estimated.
const SAMPLE_BLOCKS: u32 = 64;

/// The bytes of the tuples that writers have added to a heap, and of those that they have deleted or replaced.
#[derive(Debug, Default)]
pub struct Activity {
    /// Added.
    pub inserted_bytes: AtomicU64,
    /// Deleted or replaced.
    pub retired_bytes: AtomicU64,
}

impl Activity {
    #[inline]
    fn note_inserted(&self, bytes: usize) {
        self.inserted_bytes
            .fetch_add(bytes as u64, Ordering::Relaxed);
    }

    #[inline]
    fn note_retired(&self, bytes: usize) {
        self.retired_bytes
            .fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

/// A heap that can be changed.
#[derive(Debug)]
pub struct HeapWriter {
    heap: Heap,
    visibility: VisibilityMap,
    free_space: FreeSpaceMap,
    /// What inserts leave free on each page, for updates.
    reserved_bytes: usize,
    /// The page that took the latest insert.
    target: Cell<Option<BlockNumber>>,
    activity: Arc<Activity>,
}

impl HeapWriter {
    /// A writer for `heap` and its two maps. Inserts fill pages to `fillfactor` percent.
    ///
    /// The heap must see every transaction that has not aborted as committed, the writer's own too.
    pub fn new(heap: Heap, visibility: PoolFile, free_space: PoolFile, fillfactor: u8) -> Self {
        Self {
            heap,
            visibility: VisibilityMap::new(visibility),
            free_space: FreeSpaceMap::new(free_space),
            reserved_bytes: PAGE_SIZE * 100_usize.saturating_sub(fillfactor.into()) / 100,
            target: Cell::new(None),
            activity: Arc::default(),
        }
    }

    /// The same, adding what it does to `activity`.
    #[must_use]
    pub fn counting(self, activity: Arc<Activity>) -> Self {
        Self { activity, ..self }
    }

    /// The heap, as the writer sees it.
    pub fn heap(&self) -> &Heap {
        &self.heap
    }

    /// About how many live rows it has, from a sample of its pages.
    pub fn estimate_rows(&self, context: WriteContext<'_>) -> Result<u64, Error> {
        let blocks: u32 = self.heap.main.block_count();
        let sampled: u32 = blocks.min(SAMPLE_BLOCKS);
        let mut scan: Scan<'_> = self.heap.sample_scan(context.writer.owner(), sampled, 0);
        let mut rows: u64 = 0;
        let mut count = |_, _: HeapTuple<'_>, _| {
            rows += 1;
            Ok(())
        };
        while scan.next_page(&mut count)? {}
        Ok(rows * u64::from(blocks) / u64::from(sampled.max(1)))
    }

    /// The version that is not deleted of the row that an index entry leads to, if it has one.
    pub fn live_version(
        &self,
        context: WriteContext<'_>,
        root: TupleId,
    ) -> Result<Option<TupleId>, Error> {
        self.heap.inspect_row(context.writer.owner(), root, |page| {
            let found = page.visible_version(root.item, &mut self.heap.visibility())?;
            Ok(found.map(|(item, _)| TupleId { item, ..root }))
        })
    }

    /// Whether it has such a version.
    pub fn is_live(&self, context: WriteContext<'_>, root: TupleId) -> Result<bool, Error> {
        Ok(self.live_version(context, root)?.is_some())
    }

    /// Whether no snapshot, open or yet to come, sees any version of that row.
    pub fn is_gone(&self, context: WriteContext<'_>, root: TupleId) -> Result<bool, Error> {
        self.heap
            .main
            .inspect(context.writer.owner(), root.block, |page: &Page| {
                let mut plan = prune::Plan::default();
                plan.survey(page, &mut self.heap.visibility(), context)?;
                Ok(plan.dead_roots().any(|item| item == root.item))
            })
    }

    fn edit<'a>(
        &'a self,
        context: WriteContext<'a>,
        block: BlockNumber,
    ) -> Result<Draft<'a>, Error> {
        let mut draft: Draft<'a> = context.writer.edit(self.heap.main.file(), block)?;
        if draft.is_new() {
            draft.format(());
        }
        HeapPage::parse(&draft).map_err(|page_error| draft.damage(page_error))?;
        Ok(draft)
    }

    /// Applies a change that not every snapshot sees. If the page was all-visible, the map stops saying
    /// so in the same step.
    fn apply<'a>(&'a self, context: WriteContext<'a>, mut draft: Draft<'a>) -> Result<(), Error> {
        let mut map: Option<Draft<'a>> = None;
        if draft.header().pd_flags & PageHeader::ALL_VISIBLE != 0 {
            draft.header_mut().pd_flags &= !PageHeader::ALL_VISIBLE;
            map = Some(self.visibility.cleared(context.writer, draft.block())?);
        }
        Ok(context.writer.apply([draft].into_iter().chain(map))?)
    }
}
