//! Changing the tuples of a page, whose layouts are in `access/spgist_private.h`.
//!
//! ```text
//!        0                                          4      6         8        12
//! leaf   | state: 2 bits, size                      | next | row                | value
//! inner  | state, 1 bit, nodes: 13 bits, prefix size | size |         | prefix, then each node as an index tuple
//! stub   | state, size                              | 0    | where it has gone  | transaction
//! ```
//!
//! Other pages lead to a tuple by its number, so one that is removed leaves a *stub*. The special space has the page's
//! flags, then its counts of redirects and of placeholders.

use access_common::wal::Data;
use storage_page::{BlockNumber, ItemNumber, Page, PageError, TupleId};

use crate::page::PAGE_ID;

const MISFIT: PageError = PageError::Content("a WAL record does not fit the tuple that it changes");

const STUB_BYTES: usize = 16;
const STATE_MASK: u8 = 0b11;
const NOWHERE: TupleId = TupleId {
    block: BlockNumber::INVALID,
    item: ItemNumber(0),
};

/// What is left of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stub {
    /// It was moved there by this transaction, and a search may be on its way to the old place.
    Redirect(TupleId, u32),
    /// It was the head of a chain that is now empty.
    Dead,
    /// Nothing leads to it, and its number can be used again.
    Placeholder,
}

impl Stub {
    fn bytes(self) -> [u8; STUB_BYTES] {
        let (state, place, transaction) = match self {
            Self::Redirect(place, transaction) => (1, place, transaction),
            Self::Dead => (2, NOWHERE, 0),
            Self::Placeholder => (3, NOWHERE, 0),
        };
        let mut bytes = [0; STUB_BYTES];
        bytes[0] = (STUB_BYTES as u8) << 2 | state;
        bytes[6..12].copy_from_slice(&place.to_bytes());
        bytes[12..].copy_from_slice(&transaction.to_le_bytes());
        bytes
    }
}

pub(crate) fn take_leaf<'a>(data: &mut Data<'a>) -> Result<&'a [u8], PageError> {
    data.take((data.clone().packed::<u32>()? >> 2) as usize)
}

pub(crate) fn take_inner<'a>(data: &mut Data<'a>) -> Result<&'a [u8], PageError> {
    data.take(data.clone().packed::<[u16; 3]>()?[2].into())
}

pub(crate) fn format(page: &mut Page, flags: u16) {
    page.format([flags, 0, 0, PAGE_ID]);
}

fn count(page: &mut Page, redirects: i16, placeholders: i16) -> Result<(), PageError> {
    page.revise_special(|special: &mut [u16; 4]| {
        special[1] = special[1].wrapping_add_signed(redirects);
        special[2] = special[2].wrapping_add_signed(placeholders);
    })
}

/// Gives `item` other bytes, at the start of the free space.
pub(crate) fn replace(page: &mut Page, item: ItemNumber, tuple: &[u8]) -> Result<(), PageError> {
    page.remove(item)?;
    page.insert_at(item, tuple)
}

/// Adds a tuple in a placeholder's place, or after the last.
pub(crate) fn add(page: &mut Page, item: ItemNumber, tuple: &[u8]) -> Result<(), PageError> {
    if item.index() >= page.line_pointers().len() {
        return page.insert_at(item, tuple);
    }
    count(page, 0, -1)?;
    replace(page, item, tuple)
}

/// Leaves `first` in place of the first of `items`, and `others` in place of the rest.
pub(crate) fn leave_stubs(
    page: &mut Page,
    items: &[ItemNumber],
    first: Stub,
    others: Stub,
) -> Result<(), PageError> {
    let mut sorted = items.to_vec();
    sorted.sort_unstable();
    page.remove_all(&sorted)?;
    for item in sorted {
        let stub = if item == items[0] { first } else { others };
        page.insert_at(item, &stub.bytes())?;
        count(
            page,
            matches!(stub, Stub::Redirect(..)).into(),
            (stub == Stub::Placeholder).into(),
        )?;
    }
    Ok(())
}

/// Turns a redirect into a placeholder.
pub(crate) fn expire(page: &mut Page, item: ItemNumber) -> Result<(), PageError> {
    let stub: &mut [u8; STUB_BYTES] = page
        .item_mut(item.index())?
        .first_chunk_mut()
        .ok_or(MISFIT)?;
    stub[0] |= STATE_MASK;
    stub[6..12].copy_from_slice(&NOWHERE.to_bytes());
    count(page, -1, 1)
}

/// Removes the placeholders from `first` to the end.
pub(crate) fn trim(page: &mut Page, first: ItemNumber) -> Result<(), PageError> {
    let items: Vec<_> = (first.index()..page.line_pointers().len())
        .map(ItemNumber::from_index)
        .collect();
    page.remove_all(&items)?;
    count(page, 0, -(items.len() as i16))
}

/// Makes the leaf tuple at `item` lead on to `next`.
pub(crate) fn chain(page: &mut Page, item: ItemNumber, next: ItemNumber) -> Result<(), PageError> {
    let [.., low, high] = page
        .item_mut(item.index())?
        .first_chunk_mut::<6>()
        .ok_or(MISFIT)?;
    [*low, *high] = (u16::from(*high & 0xC0) << 8 | next.0 & 0x3FFF).to_le_bytes();
    Ok(())
}

/// Makes a node of the inner tuple at `item` lead to `child`.
pub(crate) fn link(
    page: &mut Page,
    (item, node): (ItemNumber, u16),
    child: TupleId,
) -> Result<(), PageError> {
    let tuple = page.item_mut(item.index())?;
    let mut data = Data::new(tuple);
    let [_, prefix_bytes, _, _] = data.packed::<[u16; 4]>()?;
    data.take(prefix_bytes.into())?;
    (0..node).try_for_each(|_| data.index_tuple().map(drop))?;
    let start = tuple.len() - data.rest().len();
    *tuple[start..].first_chunk_mut().ok_or(MISFIT)? = child.to_bytes();
    Ok(())
}
