//! The special space of a GiST page.
//!
//! PostgreSQL defines the format in `access/gist.h`.

use access_common::VisitError;
use bytemuck::{Pod, Zeroable};
use storage_page::{Page, PageError};

const PAGE_ID: u16 = 0xFF81;
pub(crate) const LEAF: u16 = 1 << 0;
pub(crate) const DELETED: u16 = 1 << 1;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Special {
    nsn: [u32; 2],
    rightlink: u32,
    flags: u16,
    gist_page_id: u16,
}

pub(crate) fn flags_of(page: &Page) -> Result<u16, VisitError> {
    let special: Special = page.special()?;
    if special.gist_page_id != PAGE_ID {
        return Err(PageError::Content("it is not a GiST page").into());
    }
    Ok(special.flags)
}
