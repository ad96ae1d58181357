//! The special space of a GiST page.

use access_common::Fault;
use bytemuck::{Pod, Zeroable};
use storage_page::{Page, PageFault};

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

pub(crate) fn flags_of(page: &Page) -> Result<u16, Fault> {
    let special: Special = page.special()?;
    if special.gist_page_id != PAGE_ID {
        return Err(PageFault::Content("it is not a GiST page").into());
    }
    Ok(special.flags)
}
