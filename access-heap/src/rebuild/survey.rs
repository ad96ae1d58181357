//! One pass over a range of a heap: which rows a rebuild keeps, how long they will be, and what the
//! pages' bytes are spent on now.

use std::ops::Range;

use access_common::method::KeptVersions;
use access_common::{Error, Fields, TransactionId, VisitError};
use storage_page::{
    BlockNumber, BlockRange, ItemNumber, ItemState, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError,
    TupleId, item_space,
};
use storage_readstream::ResourceOwner;
use types::{Length, Varlena};

use super::reform::Reformer;
use super::{Causes, HeapShape, MovedValue};
use crate::alike::Alike;
use crate::page::{HeapPage, TUPLES_PER_PAGE_MAX};
use crate::tuple::HEADER_SIZE;
use crate::tuple::infomask::{HAS_EXTERNAL, HAS_NULLS, XMAX_IS_MULTI};
use crate::visibility::{TupleState, Visibility};
use crate::write::ROW_BYTES_TARGET;
use crate::{Heap, HeapTuple};

const LINE_POINTER_BYTES: usize = item_space(0);

/// What a range holds.
#[derive(Default)]
pub(super) struct Survey {
    /// Those of the rows that are kept, once they are formed again.
    pub lengths: Vec<u16>,
    pub moved: Vec<MovedValue>,
    pub kept: KeptVersions,
    pub held_rows: u64,
    /// For each horizon.
    pub held_bytes: Vec<u64>,
    pub estimated_bytes: u64,
    pub dropped_toast_bytes: u64,
    pub pages: Vec<PageUse>,
    /// Of the pages up to the last that has a row to keep, and of the rest.
    pub before_tail: Causes,
    pub tail: Causes,
    pub tail_blocks: u32,
}

/// One page's bytes, with line pointers.
#[derive(Clone, Copy, Default)]
pub(super) struct PageUse {
    pub block: BlockNumber,
    pub live_bytes: usize,
    pub dead_bytes: usize,
    /// The parts of `live_bytes` that are not padding.
    header_bytes: usize,
    value_bytes: usize,
    dropped_bytes: usize,
    has_held_rows: bool,
}

pub(super) struct Surveyor<'a> {
    heap: &'a Heap,
    shape: &'a HeapShape,
    owner: &'a ResourceOwner,
    visibility: Visibility<'a>,
    reformer: Reformer<'a>,
    has_dropped: bool,
    /// From [`usual_data`].
    usual: Option<(Range<usize>, usize)>,
    dead_items: Vec<ItemNumber>,
    survey: Survey,
}

impl<'a> Surveyor<'a> {
    pub fn new(heap: &'a Heap, shape: &'a HeapShape, owner: &'a ResourceOwner) -> Self {
        let mut visibility: Visibility<'a> = heap.visibility();
        visibility.trusts_inserts = true;
        Self {
            heap,
            shape,
            owner,
            visibility,
            reformer: Reformer::new(shape, owner),
            has_dropped: shape.columns.iter().any(|(_, storage)| storage.is_none()),
            usual: usual_data(shape),
            dead_items: Vec::new(),
            survey: Survey {
                held_bytes: vec![0; shape.horizons.len()],
                ..Survey::default()
            },
        }
    }

    pub fn run(mut self, range: BlockRange) -> Result<Survey, Error> {
        let (heap, owner): (&Heap, &ResourceOwner) = (self.heap, self.owner);
        (heap.main).visit_pages(owner, range, |block, page| self.add_page(block, page))?;
        self.survey.estimated_bytes = self.reformer.compressed_bytes;
        Ok(self.survey)
    }

    // Out of line, so that the loop has the registers to itself.
    #[inline(never)]
    fn add_page(&mut self, block: BlockNumber, page: &Page) -> Result<(), VisitError> {
        let heap_page: HeapPage<'_> = HeapPage::parse(page)?;
        let mut used: PageUse = PageUse {
            block,
            ..PageUse::default()
        };
        let mut next = 0;
        while let index = next + self.add_usual_rows(heap_page, next, &mut used)
            && let Some(&pointer) = page.line_pointers().get(index)
        {
            next = index + 1;
            let item: ItemNumber = ItemNumber::from_index(index);
            let mut space: usize = LINE_POINTER_BYTES;
            let mut is_root: bool = true;
            match pointer.state() {
                ItemState::Unused => continue,
                ItemState::Normal => {
                    let tuple: HeapTuple<'_> = heap_page.tuple_at(item, pointer)?;
                    match self.visibility.state_of(tuple)? {
                        TupleState::Live | TupleState::Uncommitted => {
                            self.add_row(tuple, &mut used)?;
                            continue;
                        }
                        TupleState::Deleted if self.is_held(tuple) => {
                            self.add_held_row(tuple)?;
                            used.has_held_rows = true;
                        }
                        TupleState::Deleted | TupleState::Aborted => {}
                    }
                    (space, is_root) = (item_space(tuple.length()), !tuple.is_heap_only());
                }
                ItemState::Redirect | ItemState::Dead => {}
            }
            // An index entry lives on if a later version of its row does.
            let lives: bool = is_root
                && heap_page
                    .visible_version(item, &mut self.visibility)?
                    .is_some();
            if lives && pointer.state() == ItemState::Redirect {
                used.live_bytes += space;
                used.header_bytes += space;
            } else {
                used.dead_bytes += space;
            }
            if is_root {
                match self
                    .held_versions(heap_page, item)?
                    .saturating_add(lives.into())
                {
                    0 => self.dead_items.push(item),
                    1 => {}
                    count => self
                        .survey
                        .kept
                        .several
                        .push((TupleId { block, item }, count)),
                }
            }
        }
        if !self.dead_items.is_empty() {
            self.survey.kept.none.push(block, self.dead_items.drain(..));
        }
        Ok(self.count_page(used)?)
    }

    /// Adds the rows from the line pointer `first` on for as long as they are live, stay the same, and need no walk along
    /// their columns. Says how many that was.
    #[inline(always)]
    fn add_usual_rows(&mut self, page: HeapPage<'_>, first: usize, used: &mut PageUse) -> usize {
        let Some((data_lengths, padding)) = self.usual.clone() else {
            return 0;
        };
        let (columns, mut space, mut data_bytes) = (self.shape.columns.len(), 0, 0);
        let (lengths, pointers) = (&mut self.survey.lengths, &page.line_pointers()[first..]);
        let known = lengths.len();
        let is_usual = |tuple: HeapTuple<'_>| {
            tuple.infomask() & (HAS_NULLS | HAS_EXTERNAL) == 0
                && tuple.column_count() == columns
                && data_lengths.contains(&tuple.data().len())
                && tuple.length() <= ROW_BYTES_TARGET
                && self.visibility.is_surely_live(tuple)
        };
        let mut add = |tuple: HeapTuple<'_>, count: usize| {
            space += count * item_space(tuple.length());
            data_bytes += count * tuple.data().len();
            tuple.length() as u16
        };
        if first == 0
            && let Some(all) = Alike::on(page).filter(|all| is_usual(all.first))
        {
            lengths.resize(known + all.count, add(all.first, all.count));
        } else {
            lengths.extend(pointers.iter().map_while(|&pointer| {
                // The caller finds the same error, and knows its item.
                let tuple = page.tuple_at(ItemNumber(0), pointer).ok()?;
                (pointer.state() == ItemState::Normal && is_usual(tuple)).then(|| add(tuple, 1))
            }));
        }
        let count = lengths.len() - known;
        used.live_bytes += space;
        used.header_bytes += count * (LINE_POINTER_BYTES + HEADER_SIZE);
        used.value_bytes += data_bytes - count * padding;
        count
    }

    fn is_held(&self, deleted: HeapTuple<'_>) -> bool {
        (self.shape.horizons.iter()).any(|&horizon| holds(horizon, deleted))
    }

    /// A held row is copied like a live one, but its space stays that of a dead row.
    #[inline(never)]
    fn add_held_row(&mut self, tuple: HeapTuple<'_>) -> Result<(), PageError> {
        self.survey.held_rows += 1;
        for (bytes, &horizon) in self.survey.held_bytes.iter_mut().zip(&self.shape.horizons) {
            *bytes += u64::from(holds(horizon, tuple)) * item_space(tuple.length()) as u64;
        }
        self.add_row(tuple, &mut PageUse::default())
    }

    /// How many versions are held in the HOT chain that starts at `root`.
    fn held_versions(&mut self, page: HeapPage<'_>, root: ItemNumber) -> Result<u8, VisitError> {
        if self.shape.horizons.is_empty() {
            return Ok(0);
        }
        let (mut next, mut count) = (page.first_version(root), 0_u8);
        for _ in 0..TUPLES_PER_PAGE_MAX {
            // The search for the live version has already refused a broken chain.
            let Some(tuple) = next.and_then(|item| page.tuple(item).ok()) else {
                break;
            };
            if self.visibility.state_of(tuple)? != TupleState::Deleted {
                break;
            }
            count = count.saturating_add(self.is_held(tuple).into());
            next = tuple.hot_successor().map(|successor| successor.item);
        }
        Ok(count)
    }

    #[inline(always)]
    fn add_row(&mut self, tuple: HeapTuple<'_>, used: &mut PageUse) -> Result<(), PageError> {
        let has_nulls: bool = tuple.infomask() & HAS_NULLS != 0;
        let has_all_columns: bool = tuple.column_count() == self.shape.columns.len();
        let bitmap_bytes: usize = usize::from(has_nulls) * tuple.column_count().div_ceil(8);
        used.live_bytes += item_space(tuple.length());
        used.header_bytes += LINE_POINTER_BYTES + HEADER_SIZE + bitmap_bytes;
        self.measure_values(tuple, used)?;
        let stays_the_same: bool = has_all_columns
            && !self.has_dropped
            && tuple.infomask() & HAS_EXTERNAL == 0
            && tuple.length() <= ROW_BYTES_TARGET;
        let length: usize = match stays_the_same {
            true => tuple.length(),
            false => self.reformer.reform(tuple, &mut self.survey.moved)?,
        };
        self.survey.lengths.push(length.min(PAGE_SIZE) as u16);
        Ok(())
    }

    #[inline(always)]
    fn measure_values(
        &mut self,
        tuple: HeapTuple<'_>,
        used: &mut PageUse,
    ) -> Result<(), PageError> {
        let mut fields: Fields<'_> = tuple.fields();
        for (attribute, storage) in self.shape.columns.iter().take(tuple.column_count()) {
            let Some((value, bytes)) = fields.next_measured(attribute.layout)? else {
                continue;
            };
            if storage.is_some() {
                used.value_bytes += bytes;
                continue;
            }
            used.dropped_bytes += bytes;
            if let Varlena::External(pointer) = value {
                self.survey.dropped_toast_bytes += pointer.stored_length() as u64;
            }
        }
        Ok(())
    }

    fn count_page(&mut self, used: PageUse) -> Result<(), PageError> {
        let too_much: PageError = PageError::Content("its tuples hold more than there is room for");
        let free: usize = (PAGE_SIZE - PAGE_HEADER_SIZE)
            .checked_sub(used.live_bytes + used.dead_bytes)
            .ok_or(too_much)?;
        let padding: usize = (used.live_bytes)
            .checked_sub(used.header_bytes + used.value_bytes + used.dropped_bytes)
            .ok_or(too_much)?;
        let has_rows: bool = used.live_bytes > 0;
        let reserved: usize = usize::from(has_rows) * free.min(self.shape.reserve_bytes());
        let survey: &mut Survey = &mut self.survey;
        survey.tail += Causes {
            live_bytes: used.value_bytes as u64,
            header_bytes: (PAGE_HEADER_SIZE + used.header_bytes) as u64,
            padding_bytes: padding as u64,
            dropped_bytes: used.dropped_bytes as u64,
            dead_bytes: used.dead_bytes as u64,
            reserved_bytes: reserved as u64,
            free_bytes: (free - reserved) as u64,
            tail_bytes: 0,
        };
        survey.tail_blocks += 1;
        if has_rows || used.has_held_rows {
            survey.before_tail += std::mem::take(&mut survey.tail);
            survey.tail_blocks = 0;
        }
        survey.pages.push(used);
        Ok(())
    }
}

/// The lengths that a row's data can have when no value is NULL, and its padding, if that is always the same.
fn usual_data(shape: &HeapShape) -> Option<(Range<usize>, usize)> {
    let (mut end, mut padding) = (0_usize, 0);
    for (position, (attribute, storage)) in shape.columns.iter().enumerate() {
        let start = end.next_multiple_of(attribute.layout.alignment.into());
        match storage.and(Some(attribute.layout.length))? {
            Length::Fixed(length) => {
                (end, padding) = (start + usize::from(length), padding + start - end)
            }
            Length::Varlena if start == end && position + 1 == shape.columns.len() => {
                return Some((end + 1..PAGE_SIZE, padding));
            }
            _ => return None,
        }
    }
    Some((end..end + 1, padding))
}

/// Whether a deleted tuple's deleter is `horizon` or a later transaction. One inside a multixact is taken
/// to be, so that no rebuild keeps more than was predicted.
fn holds(horizon: TransactionId, deleted: HeapTuple<'_>) -> bool {
    deleted.infomask() & XMAX_IS_MULTI != 0
        || deleted.raw_xmax().wrapping_sub(horizon.0).cast_signed() >= 0
}
