//! The kinds of page, as PostgreSQL's `access/brin_page.h` defines them.

use access_common::{Page, PageError};

/// What a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// The metapage.
    Meta,
    /// Where each range's summary is.
    RangeMap,
    /// The summaries of ranges of blocks.
    Summaries,
}

impl PageKind {
    /// That of a page that has been written.
    pub fn of(page: &Page) -> Result<Self, PageError> {
        match page.special::<[u16; 4]>()? {
            [.., 0xF091] => Ok(Self::Meta),
            [.., 0xF092] => Ok(Self::RangeMap),
            [.., 0xF093] => Ok(Self::Summaries),
            _ => Err(PageError::Content("it is not a BRIN page")),
        }
    }
}
