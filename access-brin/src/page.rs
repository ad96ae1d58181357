//! The kinds of page, as PostgreSQL's `access/brin_page.h` defines them.

use access_common::{Page, PageError};

/// What a page holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageKind {
    /// The metapage.
    Meta = 0xF091,
    /// Where each range's summary is.
    RangeMap = 0xF092,
    /// The summaries of ranges of blocks.
    Summaries = 0xF093,
}

impl PageKind {
    /// Empties `page`, and makes it of this kind.
    pub(crate) fn format(self, page: &mut Page) {
        page.format([0, 0, 0, self as u16]);
    }

    /// That of a page that has been written.
    pub fn of(page: &Page) -> Result<Self, PageError> {
        let [.., code] = page.special::<[u16; 4]>()?;
        ([Self::Meta, Self::RangeMap, Self::Summaries].into_iter())
            .find(|&kind| kind as u16 == code)
            .ok_or(PageError::Content("it is not a BRIN page"))
    }
}
