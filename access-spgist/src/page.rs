//! The kinds of page, as PostgreSQL's `access/spgist_private.h` defines them.

use access_common::{ItemNumber, Page, PageError, TupleId};

const META: u16 = 1;
pub(crate) const LEAF: u16 = 4;
/// The page is part of the separate tree of NULLs.
pub(crate) const NULLS: u16 = 8;
pub(crate) const PAGE_ID: u16 = 0xFF82;

/// What a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// The metapage.
    Meta,
    /// Inner tuples, which lead further down.
    Inner,
    /// Leaf tuples, which lead to rows.
    Leaf,
}

impl PageKind {
    /// That of a page that has been written.
    pub fn of(page: &Page) -> Result<Self, PageError> {
        match page.special::<[u16; 4]>()? {
            [flags, .., PAGE_ID] if flags & META != 0 => Ok(Self::Meta),
            [flags, .., PAGE_ID] if flags & LEAF != 0 => Ok(Self::Leaf),
            [.., PAGE_ID] => Ok(Self::Inner),
            _ => Err(PageError::Content("it is not an SP-GiST page")),
        }
    }
}

/// Shows `visit` the tuples of a page that are no stubs, each with the row that it has if it is a leaf's.
pub(crate) fn for_each_tuple(
    page: &Page,
    mut visit: impl FnMut(&[u8], Option<TupleId>) -> Result<(), PageError>,
) -> Result<(), PageError> {
    const STATE_MASK: u8 = 0b11;
    let is_leaf = match PageKind::of(page)? {
        PageKind::Meta => return Ok(()),
        kind => kind == PageKind::Leaf,
    };
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item = ItemNumber::from_index(index);
        let tuple = page.item_at(item, pointer)?;
        let [state, _, _, _, _, _, row @ ..] =
            *tuple.first_chunk::<12>().ok_or(PageError::Item {
                item,
                problem: "it is too short",
            })?;
        if state & STATE_MASK == 0 {
            visit(tuple, is_leaf.then(|| TupleId::from_bytes(row)))?;
        }
    }
    Ok(())
}
