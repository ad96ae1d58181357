//! The special space of a GiST page.
//!
//! PostgreSQL defines the format in `access/gist.h`.

use access_common::VisitError;
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, LogPosition, Page, PageError};

const PAGE_ID: u16 = 0xFF81;
pub(crate) const LEAF: u16 = 1 << 0;
pub(crate) const DELETED: u16 = 1 << 1;
pub(crate) const TUPLES_DELETED: u16 = 1 << 2;
/// The page has split, and its parent does not lead to the right half yet.
pub(crate) const FOLLOW_RIGHT: u16 = 1 << 3;
pub(crate) const HAS_GARBAGE: u16 = 1 << 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Special {
    /// The LSN at which its last split was completed, high half first.
    nsn: [u32; 2],
    rightlink: u32,
    pub flags: u16,
    gist_page_id: u16,
}

impl Special {
    pub fn new(nsn: LogPosition, right: BlockNumber, flags: u16) -> Self {
        Self {
            nsn: [(nsn.0 >> 32) as u32, nsn.0 as u32],
            rightlink: right.0,
            flags,
            gist_page_id: PAGE_ID,
        }
    }

    /// Its parent has got the downlink to its right half at `position`.
    pub fn complete_split(&mut self, position: LogPosition) {
        *self = Self::new(
            position,
            BlockNumber(self.rightlink),
            self.flags & !FOLLOW_RIGHT,
        );
    }
}

pub(crate) fn flags_of(page: &Page) -> Result<u16, VisitError> {
    let special: Special = page.special()?;
    if special.gist_page_id != PAGE_ID {
        return Err(PageError::Content("it is not a GiST page").into());
    }
    Ok(special.flags)
}
