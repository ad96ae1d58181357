//! Vacuum: two streamed passes over the heap, with the indexes' turn between them.
//!
//! 1. The first pass reads the pages that the visibility map does not vouch for. It cleans those that
//!    no index entry stands in the way of, and only lists the dead rows of the others.
//! 2. The indexes forget the listed rows.
//! 3. The second pass cleans their pages.
//!
//! So each page is changed and logged once. When the list fills its memory, the last two steps are taken
//! early and the first then goes on.

use access_common::write::{DeadRows, WriteContext};
use access_common::{Error, RelationFile, inspect, revise};
use storage_bufmgr::Draft;
use storage_page::{BlockNumber, BlockRange, Page, PageHeader, TupleId};
use storage_readstream::{BlockReader, Blocks, Next, Pin, StreamSettings};

use super::HeapWriter;
use super::insert::{TUPLE_BYTES_MAX, room_on};
use super::prune::Plan;
use crate::maps::MapReader;
use crate::visibility::Visibility;

/// The maps are brought up to date after this many pages.
const MAP_BATCH_PAGES: usize = 4096;

/// What a vacuum found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HeapVacuum {
    /// The pages that it read.
    pub scanned_pages: u32,
    /// The live tuples on them.
    pub live_tuples: u64,
    /// The tuples that it removed.
    pub removed_tuples: u64,
}

struct Vacuum<'a> {
    heap: &'a HeapWriter,
    context: WriteContext<'a>,
    visibility: Visibility<'a>,
    plan: Plan,
    /// For the maps.
    room: Vec<(BlockNumber, usize)>,
    all_visible: Vec<BlockNumber>,
    totals: HeapVacuum,
}

/// What makes a table's indexes forget dead rows.
type Forget<'a, E> = &'a mut dyn FnMut(&DeadRows) -> Result<(), E>;

impl HeapWriter {
    /// Removes the tuples that no snapshot can see, and freezes those that all can. With `trusts_map`
    /// it skips all-visible pages. `forget` is `None` if there are no indexes.
    pub fn vacuum<E>(
        &self,
        context: WriteContext<'_>,
        trusts_map: bool,
        mut forget: Option<Forget<'_, E>>,
        describe: impl Fn(Error) -> E,
    ) -> Result<HeapVacuum, E> {
        let mut vacuum = Vacuum::new(self, context);
        let mut blocks: BlockRange = self.heap.main.blocks_from(0);
        while !blocks.is_empty() {
            let mut dead = DeadRows::default();
            (vacuum.first_pass(
                &mut blocks,
                trusts_map,
                forget.is_some().then_some(&mut dead),
                u32::MAX,
            ))
            .map_err(&describe)?;
            if let Some(forget) = forget.as_mut().filter(|_| dead.count() > 0) {
                forget(&dead)?;
                vacuum
                    .second_pass(&dead, dead.blocks())
                    .map_err(&describe)?;
            }
        }
        vacuum.update_maps().map_err(describe)?;
        self.target.set(None);
        Ok(vacuum.totals)
    }

    /// One step of a vacuum's first pass: takes up to `pages` pages that are not all-visible off `blocks`, and adds their
    /// dead rows to `dead`, unless there are no indexes. It ends early once that list is full.
    pub fn list_dead(
        &self,
        context: WriteContext<'_>,
        blocks: &mut BlockRange,
        dead: Option<&mut DeadRows>,
        pages: u32,
    ) -> Result<(), Error> {
        let mut vacuum = Vacuum::new(self, context);
        vacuum.first_pass(blocks, true, dead, pages)?;
        vacuum.update_maps()
    }

    /// One step of the second pass: cleans `blocks`, now that the indexes have forgotten `dead`. No other vacuum may
    /// have run since those were listed.
    pub fn free_dead(
        &self,
        context: WriteContext<'_>,
        dead: &DeadRows,
        blocks: impl Iterator<Item = BlockNumber>,
    ) -> Result<(), Error> {
        let mut vacuum = Vacuum::new(self, context);
        vacuum.second_pass(dead, blocks)?;
        vacuum.update_maps()
    }

    /// How long the heap would be without the empty pages at its end.
    pub fn used_block_count(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        let main: &RelationFile = &self.heap.main;
        let mut reader = main.reader(
            context.writer.owner(),
            Blocks(main.blocks_from(0).rev()),
            scattered,
        );
        while let Some((pin, ())) = reader.next_block()? {
            if !pin.lock_shared().line_pointers().is_empty() {
                return Ok(pin.block().0 + 1);
            }
        }
        Ok(0)
    }

    /// Cuts off the pages from [`Self::used_block_count`] on. Nobody else may have the heap open.
    pub fn truncate(&self, context: WriteContext<'_>, blocks: u32) -> Result<(), Error> {
        // The maps come first, so that they never speak for a new page that takes one's place.
        let mut lost: BlockRange = self.heap.main.blocks_from(blocks);
        while !lost.is_empty() {
            let batch: Vec<BlockNumber> = lost.split_front(MAP_BATCH_PAGES as u32).collect();
            let room: Vec<(BlockNumber, usize)> = batch.iter().map(|&block| (block, 0)).collect();
            self.visibility.record(context.writer, &batch, false)?;
            self.free_space.record(context.writer, &room)?;
        }
        Ok(context.writer.truncate(self.heap.main.file(), blocks)?)
    }
}

/// The hints for reading some of a heap's pages, once.
fn scattered(settings: StreamSettings) -> StreamSettings {
    let mut settings: StreamSettings = settings.full_scan();
    settings.sequential = false;
    settings
}

impl<'a> Vacuum<'a> {
    fn new(heap: &'a HeapWriter, context: WriteContext<'a>) -> Self {
        Self {
            heap,
            context,
            visibility: heap.heap.visibility(),
            plan: Plan::default(),
            room: Vec::new(),
            all_visible: Vec::new(),
            totals: HeapVacuum::default(),
        }
    }

    /// Works through `blocks` until they end, `pages` are read or the list is full, and takes off those that it has done.
    fn first_pass(
        &mut self,
        blocks: &mut BlockRange,
        trusts_map: bool,
        mut dead: Option<&mut DeadRows>,
        pages: u32,
    ) -> Result<(), Error> {
        let main: &'a RelationFile = &self.heap.heap.main;
        let owner = self.context.writer.owner();
        let map: RelationFile = RelationFile::measure(
            main.pool(),
            self.heap.visibility.file.clone(),
            main.options().clone(),
        )?;
        let mut map: MapReader<'_> = MapReader::new(owner, Some(&map).filter(|_| trusts_map));
        let mut ahead: BlockRange = blocks.clone();
        let source = || {
            for block in &mut ahead {
                if !map.is_all_visible(block)? {
                    return Ok(Next::Block(block, ()));
                }
            }
            Ok(Next::End)
        };

        let mut reader: BlockReader<'_, _> = main.reader(owner, source, scattered);
        for _ in 0..pages {
            let Some((pin, ())) = reader.next_block()? else {
                blocks.start = blocks.end;
                break;
            };
            self.survey(&pin)?;
            self.totals.scanned_pages += 1;
            blocks.start = pin.block().plus(1);
            let Some(dead) = dead
                .as_mut()
                .filter(|_| self.plan.dead_roots().next().is_some())
            else {
                self.clean(pin, None)?;
                continue;
            };
            dead.push(pin.block(), self.plan.dead_roots());
            if dead.size_bytes() >= self.context.memory_bytes {
                break;
            }
        }
        Ok(())
    }

    fn second_pass(
        &mut self,
        dead: &DeadRows,
        blocks: impl Iterator<Item = BlockNumber>,
    ) -> Result<(), Error> {
        let main: &'a RelationFile = &self.heap.heap.main;
        let mut reader = main.reader(self.context.writer.owner(), Blocks(blocks), scattered);
        while let Some((pin, ())) = reader.next_block()? {
            self.survey(&pin)?;
            self.clean(pin, Some(dead))?;
        }
        Ok(())
    }

    fn survey(&mut self, pin: &Pin<'_>) -> Result<(), Error> {
        inspect(pin, |page: &Page| {
            self.plan.survey(page, &mut self.visibility, self.context)
        })
    }

    /// Carries out the plan on a page. Indexes still lead to those of its dead roots that are not in `forgotten`, if that is given.
    fn clean(&mut self, pin: Pin<'a>, forgotten: Option<&DeadRows>) -> Result<(), Error> {
        let block: BlockNumber = pin.block();
        let mut draft: Draft<'a> = self.context.writer.edit_streamed(pin);
        self.totals.live_tuples += self.plan.live_tuples;
        self.totals.removed_tuples += self.plan.gone_tuples;
        if draft.is_new() {
            self.room.push((block, TUPLE_BYTES_MAX));
            return Ok(());
        }

        let flags: u16 = draft.header().pd_flags;
        self.plan.free_dead_roots(|item| {
            forgotten.is_none_or(|it| it.contains(TupleId { block, item }))
        });
        revise(&mut draft, |page: &mut Page| {
            Ok(self.plan.carry_out(page, block)?)
        })?;
        if !self.plan.has_recent_tuples {
            draft.header_mut().pd_flags |= PageHeader::ALL_VISIBLE;
            self.all_visible.push(block);
        }
        self.room.push((block, room_on(&draft)));
        if !self.plan.changes_nothing() || draft.header().pd_flags != flags {
            self.context.writer.apply([draft])?;
        }
        if self.room.len() >= MAP_BATCH_PAGES {
            self.update_maps()?;
        }
        Ok(())
    }

    /// Free space first: the next vacuum skips an all-visible page, and would not mend its entry.
    fn update_maps(&mut self) -> Result<(), Error> {
        self.heap
            .free_space
            .record(self.context.writer, &self.room)?;
        (self.heap.visibility).record(self.context.writer, &self.all_visible, true)?;
        self.room.clear();
        self.all_visible.clear();
        Ok(())
    }
}
