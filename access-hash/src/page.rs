//! The pages of a hash index. Block 0 is the metapage. Each bucket is a chain of one primary page
//! and any number of overflow pages, and bitmap pages record which overflow pages are free.
//!
//! Primary pages are reserved many at a time, so a healthy index holds runs of all-zero pages.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{Page, PageFault};

const MAGIC: u32 = 0x644_0640;
const PAGE_ID: u16 = 0xFF80;

const OVERFLOW: u16 = 1 << 0;
const BUCKET: u16 = 1 << 1;
const BITMAP: u16 = 1 << 2;
const META: u16 = 1 << 3;
const ROLE_MASK: u16 = OVERFLOW | BUCKET | BITMAP | META;

/// The start of the metapage.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    hashm_magic: u32,
    pub hashm_version: u32,
    /// A double, split so that the struct needs no padding.
    hashm_ntuples: [u32; 2],
    hashm_ffactor: u16,
    /// The bytes of a page that entries can use.
    pub hashm_bsize: u16,
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| {
            let metadata: Self = page.contents();
            if metadata.hashm_magic != MAGIC
                || page.special::<Special>()?.hasho_flag & ROLE_MASK != META
            {
                return Err(PageFault::Content("it is not a hash index's metapage").into());
            }
            Ok(metadata)
        })
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    hasho_prevblkno: u32,
    hasho_nextblkno: u32,
    hasho_bucket: u32,
    hasho_flag: u16,
    hasho_page_id: u16,
}

/// What a page other than the metapage is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Unused,
    Bucket,
    Overflow,
    Bitmap,
}

impl Role {
    #[inline]
    pub fn of(page: &Page) -> Result<Self, PageFault> {
        if page.is_new() {
            return Ok(Self::Unused);
        }
        let special: Special = page.special()?;
        match (special.hasho_page_id, special.hasho_flag & ROLE_MASK) {
            (PAGE_ID, 0) => Ok(Self::Unused),
            (PAGE_ID, BUCKET) => Ok(Self::Bucket),
            (PAGE_ID, OVERFLOW) => Ok(Self::Overflow),
            (PAGE_ID, BITMAP) => Ok(Self::Bitmap),
            _ => Err(PageFault::Content(
                "it is no kind of page that a hash index has here",
            )),
        }
    }
}
