//! The pages of a bloom index. Block 0 is the metapage; the rest hold entries in no order.
//!
//! An entry is a TID followed by its row's signature. All entries have one size, so they are packed
//! after the page header, with no line pointers.

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageFault, TupleId};

const MAGIC: u32 = 0xDBAC_0DED;
const PAGE_ID: u16 = 0xFF83;
const META: u16 = 1 << 0;
const DELETED: u16 = 1 << 1;

/// The longest signature: 4,096 bits.
const SIGNATURE_WORDS_MAX: u32 = 256;

/// The bytes of a page that entries can use.
pub(crate) const PAGE_CAPACITY: usize = PAGE_SIZE - PAGE_HEADER_SIZE - size_of::<Special>();

/// The start of the metapage. It holds the options that the index was built with, which
/// `ALTER INDEX` does not change.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    magic: u32,
    not_full_list: [u16; 2],
    options_header: u32,
    /// A signature's length in 16-bit words.
    signature_words: u32,
    /// How many bits a value of each column sets.
    pub bits_per_column: [u32; 32],
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| {
            let metadata: Self = page.contents();
            if metadata.magic != MAGIC
                || page.special::<Special>()?.flags & META == 0
                || !(1..=SIGNATURE_WORDS_MAX).contains(&metadata.signature_words)
                || metadata
                    .bits_per_column
                    .iter()
                    .any(|&bits| bits > 16 * SIGNATURE_WORDS_MAX)
            {
                return Err(PageFault::Content("it is not a bloom index's metapage").into());
            }
            Ok(metadata)
        })
    }

    pub fn signature_bytes(&self) -> usize {
        2 * self.signature_words as usize
    }

    pub fn entry_bytes(&self) -> usize {
        TupleId::SIZE + self.signature_bytes()
    }

    /// The packed entries of a page, or `None` if the page is deleted or was never formatted.
    #[inline]
    pub fn entries_of<'page>(&self, page: &'page Page) -> Result<Option<&'page [u8]>, PageFault> {
        if page.is_new() {
            return Ok(None);
        }
        let special: Special = page.special()?;
        if special.page_id != PAGE_ID || special.flags & META != 0 {
            return Err(PageFault::Content("it is not a data page of a bloom index"));
        }
        if special.flags & DELETED != 0 {
            return Ok(None);
        }
        let entries: &[u8] = page.lower_part();
        if entries.len() != usize::from(special.entry_count) * self.entry_bytes() {
            return Err(PageFault::Content(
                "its count of entries disagrees with pd_lower",
            ));
        }
        Ok(Some(entries))
    }
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    entry_count: u16,
    flags: u16,
    unused: u16,
    page_id: u16,
}
