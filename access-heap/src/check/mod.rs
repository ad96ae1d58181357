//! Checking a heap's pages: their line pointers, tuple headers and HOT chains, and the rows that live.

mod plain;
mod versions;

use access_common::check::check_line_pointers;
use access_common::{Error, Fields, RelationFile, TransactionId, TransactionStatus, VisitError};
use storage_page::{
    BlockNumber, ItemNumber, ItemState, LinePointer, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError,
};
use storage_readstream::ResourceOwner;
use types::{ToastPointer, Varlena};

use crate::maps::{MapReader, VISIBILITY_BLOCKS_PER_PAGE, locate_visibility_bits};
use crate::page::{HeapPage, TUPLES_PER_PAGE_MAX};
use crate::row::ToastReader;
use crate::tuple::HEADER_SIZE;
use crate::tuple::infomask::*;
use crate::visibility::{TupleState, Visibility};
use crate::{Attribute, COLUMNS_MAX, Heap, HeapTuple, Toast};

pub use plain::PlainRows;
pub use versions::{Limits, MapBits, read_map_bits};

/// A row that a query would see.
#[derive(Clone, Copy, Debug)]
pub struct LiveRow<'a> {
    /// The item that its index entries lead to.
    pub root: ItemNumber,
    /// The item that holds it.
    pub item: ItemNumber,
    /// Every column of the table as it is stored. Empty if the columns are not known.
    pub fields: &'a [Option<Varlena<'a>>],
}

/// What an item means to the indexes.
#[derive(Clone, Copy, Debug)]
pub enum Root<'a> {
    /// They may still lead to it, although no version of its row lives.
    Dead(ItemNumber),
    /// They must lead to it.
    Live(LiveRow<'a>),
}

/// Checks what a page of a table or sequence says of itself, which holds at any moment.
pub fn check_page(page: &Page, is_sequence: bool) -> Result<(), PageError> {
    let heap_page: HeapPage<'_> = HeapPage::parse(page)?;
    if (usize::from(page.header().pd_special) != PAGE_SIZE) != is_sequence {
        return Err(PageError::Content("it belongs to another kind of relation"));
    }
    check_line_pointers(page)?;
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item: ItemNumber = ItemNumber::from_index(index);
        let problem: Option<&'static str> = match pointer.state() {
            ItemState::Normal => header_problem(heap_page.tuple_at(item, pointer)?),
            ItemState::Redirect => (later_version(heap_page, redirect_target(pointer)).is_none())
                .then_some("it redirects to something that is not a row's later version"),
            ItemState::Dead | ItemState::Unused => None,
        };
        if let Some(problem) = problem {
            return Err(PageError::Item { item, problem });
        }
    }
    Ok(())
}

#[inline(always)]
fn header_problem(tuple: HeapTuple<'_>) -> Option<&'static str> {
    let has = |bits: u16| tuple.infomask() & bits == bits;
    let bitmap_bytes: usize = usize::from(has(HAS_NULLS)) * tuple.column_count().div_ceil(8);
    if tuple.column_count() > COLUMNS_MAX {
        Some("its tuple has more columns than a table can")
    } else if tuple.length() - tuple.data().len()
        != (HEADER_SIZE + bitmap_bytes).next_multiple_of(8)
    {
        Some("its tuple's t_hoff is not where the header ends")
    } else if has(XMAX_IS_MULTI | XMAX_COMMITTED) {
        Some("its tuple's xmax is marked both as a multixact and as committed")
    } else if tuple.is_heap_only() && !has(UPDATED) {
        Some("its tuple is heap-only, but comes from no update")
    } else if tuple.hot_successor().is_some()
        && !has(XMAX_INVALID)
        && !has(XMIN_INVALID)
        && tuple.raw_xmax() == 0
    {
        Some("its tuple is marked as updated, but has no xmax")
    } else {
        None
    }
}

fn redirect_target(pointer: LinePointer) -> ItemNumber {
    ItemNumber(pointer.offset() as u16)
}

/// The tuple at `item`, if it can be a later member of a HOT chain.
fn later_version(page: HeapPage<'_>, item: ItemNumber) -> Option<HeapTuple<'_>> {
    page.tuple(item).ok().filter(|tuple| tuple.is_heap_only())
}

/// Finds the live rows of pages, for one thread. The outcomes of transactions must all be on record.
pub struct RowCheck<'a> {
    visibility: Visibility<'a>,
    attributes: Option<&'a [Attribute]>,
    next_transaction: Option<TransactionId>,
    status: &'a dyn TransactionStatus,
}

impl Heap {
    /// A check of its rows, and with `attributes` of their columns too.
    pub fn row_check<'a>(&'a self, attributes: Option<&'a [Attribute]>) -> RowCheck<'a> {
        RowCheck {
            visibility: self.visibility(),
            attributes,
            next_transaction: self.status.next_transaction(),
            status: &*self.status,
        }
    }
}

impl<'a> RowCheck<'a> {
    /// Visits, in order, the items that an index may lead to on a page that passes [`check_page`].
    pub fn for_each_root(
        &mut self,
        page: &Page,
        mut visit: impl FnMut(Root<'_>) -> Result<(), &'static str>,
    ) -> Result<(), VisitError> {
        let (attributes, mut fields) = (self.attributes, Vec::new());
        self.for_each_chain(page, |root, live| {
            let Some((item, tuple)) = live else {
                return visit(Root::Dead(root));
            };
            if let Some(attributes) = attributes {
                split(tuple, attributes, &mut fields)?;
            }
            visit(Root::Live(LiveRow {
                root,
                item,
                fields: &fields,
            }))
        })
    }

    /// The same, with the live version of each, if it has one.
    #[inline]
    fn for_each_chain<'page>(
        &mut self,
        page: &'page Page,
        mut visit: impl FnMut(
            ItemNumber,
            Option<(ItemNumber, HeapTuple<'page>)>,
        ) -> Result<(), &'static str>,
    ) -> Result<(), VisitError> {
        let heap_page = HeapPage::parse(page)?;
        // The live tuples that only a HOT chain leads to, and those that one did lead to.
        let mut chained: Vec<ItemNumber> = Vec::new();
        let mut is_reached: [bool; TUPLES_PER_PAGE_MAX] = [false; TUPLES_PER_PAGE_MAX];
        for (index, &pointer) in page.line_pointers().iter().enumerate() {
            let root: ItemNumber = ItemNumber::from_index(index);
            let invalid = |item: ItemNumber| move |problem| PageError::Item { item, problem };
            let live: Option<(ItemNumber, HeapTuple<'_>)> = match pointer.state() {
                ItemState::Unused => continue,
                ItemState::Dead => None,
                ItemState::Redirect => self.follow(heap_page, redirect_target(pointer))?,
                ItemState::Normal => {
                    let tuple: HeapTuple<'_> = heap_page.tuple_at(root, pointer)?;
                    self.check_transactions(tuple).map_err(invalid(root))?;
                    match (self.visibility.state_of(tuple)?, tuple.hot_successor()) {
                        (state, _) if tuple.is_heap_only() => {
                            chained.extend((state == TupleState::Live).then_some(root));
                            continue;
                        }
                        (TupleState::Live, _) => Some((root, tuple)),
                        (TupleState::Deleted, Some(next)) => self.follow(heap_page, next.item)?,
                        _ => None,
                    }
                }
            };
            let item = live.map_or(root, |(item, _)| item);
            if live.is_some() && std::mem::replace(&mut is_reached[item.index()], true) {
                return Err(invalid(item)("two chains of row versions lead to it").into());
            }
            visit(root, live).map_err(invalid(item))?;
        }
        match chained.into_iter().find(|item| !is_reached[item.index()]) {
            None => Ok(()),
            Some(item) => {
                let problem: &str = "it is a live row's later version, but no chain leads to it";
                Err(PageError::Item { item, problem }.into())
            }
        }
    }

    /// The live version in the rest of a HOT chain.
    fn follow<'page>(
        &mut self,
        page: HeapPage<'page>,
        mut item: ItemNumber,
    ) -> Result<Option<(ItemNumber, HeapTuple<'page>)>, VisitError> {
        for _ in 0..TUPLES_PER_PAGE_MAX {
            let Some(tuple) = later_version(page, item) else {
                return Ok(None);
            };
            item = match (self.visibility.state_of(tuple)?, tuple.hot_successor()) {
                (TupleState::Live, _) => return Ok(Some((item, tuple))),
                (TupleState::Deleted, Some(next)) => next.item,
                _ => return Ok(None),
            };
        }
        let problem: &str = "its chain of row versions never ends";
        Err(PageError::Item { item, problem }.into())
    }

    /// A number that counts is less than half the circle behind the next, or it would have been frozen.
    #[inline]
    fn check_transactions(&self, tuple: HeapTuple<'_>) -> Result<(), &'static str> {
        let Some(next) = self.next_transaction else {
            return Ok(());
        };
        let is_future = |id: TransactionId| {
            id.0.wrapping_sub(next.0).cast_signed() >= 0 && id.reserved_outcome().is_none()
        };
        let has_deleter: bool =
            tuple.infomask() & (XMAX_INVALID | XMAX_IS_MULTI | XMAX_LOCK_ONLY) == 0;
        if !tuple.is_frozen() && is_future(tuple.xmin()) {
            Err("its tuple's xmin is a transaction that has not begun")
        } else if has_deleter && is_future(TransactionId(tuple.raw_xmax())) {
            Err("its tuple's xmax is a transaction that has not begun")
        } else {
            Ok(())
        }
    }
}

/// Replaces `out` with a live tuple's columns. A dead one may have columns whose addition was rolled back.
#[inline]
fn split<'a>(
    tuple: HeapTuple<'a>,
    attributes: &'a [Attribute],
    out: &mut Vec<Option<Varlena<'a>>>,
) -> Result<(), &'static str> {
    const MISFIT: &str = "its tuple's columns do not add up to its length";
    let (stored, added) = (attributes.split_at_checked(tuple.column_count()))
        .ok_or("its tuple has more columns than the table")?;
    let mut fields: Fields<'a> = tuple.fields();
    out.clear();
    for attribute in stored {
        out.push(fields.next_field(attribute.layout).map_err(|_| MISFIT)?);
    }
    if tuple.infomask() & HAS_EXTERNAL == 0
        && out
            .iter()
            .any(|field| matches!(field, Some(Varlena::External(_))))
    {
        return Err("its tuple has an out-of-line value, but is not marked so");
    }
    out.extend((added.iter()).map(|attribute| attribute.missing.as_deref().map(Varlena::Plain)));
    match fields.offset() == tuple.data().len() {
        true => Ok(()),
        false => Err(MISFIT),
    }
}

/// The last block from `first` on that a visibility map calls all-visible. Such a block has been written,
/// and truncation clears the map before it shortens the heap.
pub fn last_all_visible(
    map: &RelationFile,
    first: BlockNumber,
) -> Result<Option<BlockNumber>, Error> {
    const ALL_VISIBLE_BITS: u8 = 0b0101_0101;
    let mut last: Option<BlockNumber> = None;
    let owner: ResourceOwner = ResourceOwner::new(map.pool(), "visibility map");
    let pages = map.blocks_from(locate_visibility_bits(first).0.0);
    map.visit_pages(&owner, pages, |number: BlockNumber, page: &Page| {
        let bits: &[u8] = &page.bytes()[PAGE_HEADER_SIZE..];
        if let Some(byte) = bits.iter().rposition(|byte| byte & ALL_VISIBLE_BITS != 0) {
            let position: u32 = 4 * byte as u32 + (bits[byte] & ALL_VISIBLE_BITS).ilog2() / 2;
            let start: u32 = number.0.saturating_mul(VISIBILITY_BLOCKS_PER_PAGE);
            last = Some(BlockNumber(start).plus(position));
        }
        Ok(())
    })?;
    Ok(last.filter(|&last: &BlockNumber| last >= first))
}

/// Whether a visibility map calls `block` all-visible.
pub fn is_all_visible(
    map: &RelationFile,
    owner: &ResourceOwner,
    block: BlockNumber,
) -> Result<bool, Error> {
    Ok(MapReader::new(owner, Some(map)).is_all_visible(block)?)
}

/// The most rows that a page can have.
pub const ROWS_PER_PAGE_MAX: usize = TUPLES_PER_PAGE_MAX;

/// The length of each chunk of an out-of-line value but the last.
pub const CHUNK_BYTES: usize = crate::write::CHUNK_BYTES;

/// Fetches out-of-line values as they are stored, for one thread.
pub struct StoredValues<'a>(ToastReader<'a>);

impl<'a> StoredValues<'a> {
    /// Those of `toast`.
    pub fn new(toast: &'a Toast, owner: &'a ResourceOwner) -> Self {
        Self(ToastReader::new(toast, owner))
    }

    /// The chunks of a value, put together. `None` if they cannot all be read.
    pub fn fetch(&mut self, pointer: ToastPointer) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.0.concatenate(pointer, &mut bytes).ok().map(|()| bytes)
    }
}
