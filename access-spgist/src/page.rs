//! The kinds of page, as PostgreSQL's `access/spgist_private.h` defines them.

use access_common::{Page, PageError};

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
