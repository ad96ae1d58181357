//! A page of a heap.
//!
//! PostgreSQL defines the format in `access/htup_details.h`.

use std::iter::StepBy;
use std::ops::Range;

use access_common::{FreeSpaceRule, VisitError};
use storage_page::{
    CACHE_LINE_BYTES, ItemNumber, ItemState, LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, Page,
    PageError, PageHeader, prefetch, prefetch_far,
};

use crate::HeapTuple;
use crate::visibility::{TupleState, Visibility};

/// As many of the smallest tuples as fit on a page. A heap never makes more line pointers.
pub(crate) const TUPLES_PER_PAGE_MAX: usize = 291;

/// What a sequence keeps in its special space. Tables have none.
pub(crate) const SEQUENCE_MAGIC: u32 = 0x1717;

/// The first and the last byte of a tuple that most scans look at: its flags, and its first columns.
const FIRST_TOUCHED: [usize; 2] = [16, 39];

/// The places on a page that fetching `item` will touch: the header, its line pointer and, if all tuples
/// take `stride` bytes and lie in order, its header and first columns.
#[inline]
pub(crate) fn likely_offsets(item: ItemNumber, stride: usize) -> [usize; 4] {
    let item: usize = item.0.into();
    let tuple: usize = PAGE_SIZE.saturating_sub(item * stride);
    let [header, columns]: [usize; 2] = FIRST_TOUCHED.map(|offset: usize| tuple + offset);
    [0, PAGE_HEADER_SIZE - 4 + 4 * item, header, columns]
}

/// Two more places in such a tuple, for those who take a whole row that is longer than a cache line.
#[inline]
pub(crate) fn likely_later_offsets(item: ItemNumber, stride: usize) -> [usize; 2] {
    let tuple = PAGE_SIZE.saturating_sub(usize::from(item.0) * stride);
    [0, CACHE_LINE_BYTES + FIRST_TOUCHED[1]].map(|offset| tuple + offset.min(stride - 1))
}

/// The cache lines after a page's first that hold line pointers, if all tuples take `stride` bytes.
#[inline]
pub(crate) fn likely_line_pointers(stride: usize) -> impl Iterator<Item = usize> {
    let pointers: usize = PAGE_SIZE
        .checked_div(stride)
        .unwrap_or(0)
        .min(TUPLES_PER_PAGE_MAX);
    lines_after_first(pointers)
}

#[inline]
fn lines_after_first(pointers: usize) -> StepBy<Range<usize>> {
    let end: usize = PAGE_HEADER_SIZE + pointers * size_of::<LinePointer>();
    (CACHE_LINE_BYTES..end).step_by(CACHE_LINE_BYTES)
}

/// A page whose layout is a heap's. Its tuples are checked as they are used.
#[derive(Clone, Copy)]
pub(crate) struct HeapPage<'page>(&'page Page);

impl<'page> HeapPage<'page> {
    #[inline]
    pub fn parse(page: &'page Page) -> Result<Self, PageError> {
        if usize::from(page.header().pd_special) != PAGE_SIZE
            && !page.is_new()
            && page.special::<[u32; 2]>()?[0] != SEQUENCE_MAGIC
        {
            return Err(PageError::Content("it is not a table's page"));
        }
        if page.line_pointers().len() > TUPLES_PER_PAGE_MAX {
            return Err(PageError::Content(
                "it has more line pointers than a table's page can",
            ));
        }
        Ok(Self(page))
    }

    /// Visits the tuples that have storage. Dead stubs and redirects have none.
    #[inline]
    pub fn for_each_tuple(
        self,
        mut visit: impl FnMut(ItemNumber, HeapTuple<'page>) -> Result<(), VisitError>,
    ) -> Result<(), VisitError> {
        self.prefetch_next_line_pointers();
        for (index, &pointer) in self.0.line_pointers().iter().enumerate() {
            if pointer.state() == ItemState::Normal {
                self.prefetch_counterpart(pointer);
                let item: ItemNumber = ItemNumber::from_index(index);
                visit(item, self.tuple_at(item, pointer)?)?;
            }
        }
        Ok(())
    }

    /// A scan's next page is usually in the next frame and laid out like this one, so each tuple asks the
    /// processor for its counterpart there. Otherwise a page in the pool, which has to come from main
    /// memory, would take longer than one that has just been read.
    #[inline(always)]
    pub fn prefetch_counterpart(self, pointer: LinePointer) {
        let tuple = self
            .0
            .bytes()
            .as_ptr()
            .wrapping_add(PAGE_SIZE + pointer.offset());
        for offset in FIRST_TOUCHED {
            prefetch_far(tuple.wrapping_add(offset));
        }
    }

    /// The same for the line pointers.
    #[inline]
    pub fn prefetch_next_line_pointers(self) {
        for line in self.further_line_pointer_lines() {
            prefetch_far(self.0.bytes().as_ptr().wrapping_add(PAGE_SIZE + line));
        }
    }

    /// Visits the tuples that a query sees.
    #[inline]
    pub fn for_each_visible(
        self,
        visibility: &mut Visibility<'_>,
        mut visit: impl FnMut(ItemNumber, HeapTuple<'page>) -> Result<(), VisitError>,
    ) -> Result<(), VisitError> {
        let all_visible: bool = self.is_all_visible();
        self.for_each_tuple(|item: ItemNumber, tuple: HeapTuple<'page>| {
            if all_visible || visibility.state_of(tuple)? == TupleState::Live {
                visit(item, tuple)?;
            }
            Ok(())
        })
    }

    /// Visits the same tuples, each with the root of its HOT chain.
    #[inline]
    pub fn for_each_root(
        self,
        visibility: &mut Visibility<'_>,
        mut visit: impl FnMut(ItemNumber, HeapTuple<'page>) -> Result<(), VisitError>,
    ) -> Result<(), VisitError> {
        for (index, &pointer) in self.0.line_pointers().iter().enumerate() {
            let root: ItemNumber = ItemNumber::from_index(index);
            let mut found: Option<HeapTuple<'page>> = None;
            if pointer.state() == ItemState::Normal {
                let tuple: HeapTuple<'page> = self.tuple_at(root, pointer)?;
                if tuple.is_heap_only() {
                    continue;
                }
                found = (visibility.state_of(tuple)? == TupleState::Live).then_some(tuple);
            }
            if found.is_none() && pointer.state() != ItemState::Unused {
                found = self
                    .visible_version(root, visibility)?
                    .map(|(_, tuple)| tuple);
            }
            if let Some(tuple) = found {
                visit(root, tuple)?;
            }
        }
        Ok(())
    }

    /// Counts them. On an all-visible page that takes only the line pointers.
    #[inline]
    pub fn count_visible(self, visibility: &mut Visibility<'_>) -> Result<u64, VisitError> {
        if self.is_all_visible() {
            let is_tuple = |pointer: &LinePointer| u32::from(pointer.state() == ItemState::Normal);
            return Ok(self
                .0
                .line_pointers()
                .iter()
                .map(is_tuple)
                .sum::<u32>()
                .into());
        }
        let mut count: u64 = 0;
        self.for_each_visible(visibility, |_, _| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    /// The version that a query sees of the row whose index entries point to `root`.
    ///
    /// An update that changes no indexed column can leave the new version on the same page, linked
    /// from the old one and unknown to the indexes. Such versions form a *HOT chain*.
    #[inline(always)]
    pub fn visible_version(
        self,
        root: ItemNumber,
        visibility: &mut Visibility<'_>,
    ) -> Result<Option<(ItemNumber, HeapTuple<'page>)>, VisitError> {
        let mut item: ItemNumber = root;
        for _ in 0..=TUPLES_PER_PAGE_MAX {
            let pointer: Option<LinePointer> = self.0.line_pointers().get(item.index()).copied();
            let Some(pointer) = pointer.filter(|pointer| pointer.state() != ItemState::Unused)
            else {
                if !visibility.is_settled {
                    return Ok(None);
                }
                let problem: &str =
                    "an index entry or a row's older version leads to it, but it is unused";
                return Err(PageError::Item { item, problem }.into());
            };
            item = match pointer.state() {
                ItemState::Normal => {
                    let tuple: HeapTuple<'page> = self.tuple_at(item, pointer)?;
                    if self.is_all_visible() {
                        return Ok(Some((item, tuple)));
                    }
                    // Only a committed update is sure to have left its successor in place.
                    match (visibility.state_of(tuple)?, tuple.hot_successor()) {
                        (TupleState::Live, _) => return Ok(Some((item, tuple))),
                        (TupleState::Uncommitted, _) if visibility.trusts_inserts => {
                            return Ok(Some((item, tuple)));
                        }
                        (TupleState::Deleted, Some(successor)) => successor.item,
                        _ => return Ok(None),
                    }
                }
                ItemState::Redirect => ItemNumber(pointer.offset() as u16),
                ItemState::Dead | ItemState::Unused => return Ok(None),
            };
        }
        let problem: &str = "its chain of row versions never ends";
        Err(PageError::Item {
            item: root,
            problem,
        }
        .into())
    }

    /// Where the HOT chain that starts at `root` has its oldest tuple, if it has any left.
    pub fn first_version(self, root: ItemNumber) -> Option<ItemNumber> {
        let pointer = self.0.line_pointers().get(root.index())?;
        match pointer.state() {
            ItemState::Normal => Some(root),
            ItemState::Redirect => Some(ItemNumber(pointer.offset() as u16)),
            ItemState::Dead | ItemState::Unused => None,
        }
    }

    /// Hints to the processor that the header and first columns at `item` will be wanted soon.
    #[inline]
    pub fn prefetch_tuple(self, item: ItemNumber) {
        if let Some(pointer) = self.0.line_pointers().get(item.index()) {
            let tuple: *const u8 = self.0.bytes().as_ptr().wrapping_add(pointer.offset());
            for offset in FIRST_TOUCHED {
                prefetch(tuple.wrapping_add(offset));
            }
        }
    }

    #[inline]
    pub fn line_pointers(self) -> &'page [LinePointer] {
        self.0.line_pointers()
    }

    /// The part that holds the tuples, and its offset.
    #[inline]
    pub fn tuple_space(self) -> Option<(usize, &'page [u8])> {
        let start = usize::from(self.0.header().pd_upper);
        Some((
            start,
            self.0.bytes().get(start..).filter(|_| !self.0.is_new())?,
        ))
    }

    /// The cache lines after the page's first that hold line pointers.
    #[inline]
    pub fn further_line_pointer_lines(self) -> StepBy<Range<usize>> {
        lines_after_first(self.0.line_pointers().len())
    }

    /// The bytes that the page's tuples take on average, or 0 if it has none.
    #[inline]
    pub fn tuple_stride(self) -> usize {
        let used: usize = PAGE_SIZE.saturating_sub(self.0.header().pd_upper.into());
        used.checked_div(self.0.line_pointers().len()).unwrap_or(0)
    }

    #[inline]
    pub fn is_all_visible(self) -> bool {
        self.0.header().pd_flags & PageHeader::ALL_VISIBLE != 0
    }

    #[inline]
    pub fn tuple_at(
        self,
        item: ItemNumber,
        pointer: LinePointer,
    ) -> Result<HeapTuple<'page>, PageError> {
        HeapTuple::parse(self.0.item_at(item, pointer)?).ok_or(PageError::Item {
            item,
            problem: "its tuple header does not fit its length",
        })
    }

    /// The tuple at `item`, which must have one.
    pub fn tuple(self, item: ItemNumber) -> Result<HeapTuple<'page>, PageError> {
        match self.0.line_pointers().get(item.index()) {
            Some(&pointer) if pointer.state() == ItemState::Normal => self.tuple_at(item, pointer),
            _ => Err(PageError::Item {
                item,
                problem: "a row should be there, but is not",
            }),
        }
    }

    #[inline]
    pub fn free_space(self, rule: FreeSpaceRule) -> u64 {
        if rule == FreeSpaceRule::Usable && self.is_out_of_line_pointers() {
            return 0;
        }
        rule.free_space(self.0)
    }

    fn is_out_of_line_pointers(self) -> bool {
        let pointers: &[LinePointer] = self.0.line_pointers();
        let has_unused = || {
            self.0.header().pd_flags & PageHeader::HAS_FREE_LINES != 0
                && pointers
                    .iter()
                    .any(|pointer| pointer.state() == ItemState::Unused)
        };
        pointers.len() >= TUPLES_PER_PAGE_MAX && !has_unused()
    }
}
