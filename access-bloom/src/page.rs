//! The pages of a bloom index. Block 0 is the metapage; the rest hold entries in no order.
//!
//! An entry is a TID followed by its row's signature. All entries have one size, so they are packed
//! after the page header, with no line pointers.
//!
//! PostgreSQL defines the format in `contrib/bloom/bloom.h`.

use std::mem::offset_of;

use access_common::{Error, RelationFile};
use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, TupleId};

const MAGIC: u32 = 0xDBAC_0DED;
const PAGE_ID: u16 = 0xFF83;
const META: u16 = 1 << 0;
const DELETED: u16 = 1 << 1;

/// The longest signature.
pub(crate) const SIGNATURE_BITS_MAX: u16 = 4096;
pub(crate) const COLUMNS_MAX: usize = 32;
const WORD_BITS: u16 = 16;

/// The rest of the metapage lists pages that had room when they were last seen.
const NOT_FULL_OFFSET: usize = PAGE_HEADER_SIZE + size_of::<Metadata>();
pub(crate) const NOT_FULL_MAX: usize = (PAGE_CAPACITY - size_of::<Metadata>()) / size_of::<u32>();

/// The bytes of a page that entries can use.
pub(crate) const PAGE_CAPACITY: usize = PAGE_SIZE - PAGE_HEADER_SIZE - size_of::<Special>();

/// The start of the metapage. It holds the options that the index was built with, which
/// `ALTER INDEX` does not change.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Metadata {
    magic: u32,
    /// The start and end of the part of the not-full list that is in use.
    not_full: [u16; 2],
    options_header: u32,
    /// A signature's length in 16-bit words.
    signature_words: u32,
    /// How many bits a value of each column sets.
    pub bits_per_column: [u32; COLUMNS_MAX],
}

impl Metadata {
    pub fn new(signature_bits: u16, bits_per_column: [u32; COLUMNS_MAX]) -> Self {
        let options_bytes: usize = size_of::<Self>() - offset_of!(Self, options_header);
        Self {
            magic: MAGIC,
            not_full: [0, 0],
            // The options are a varlena, whose header holds its length above two flag bits.
            options_header: (options_bytes as u32) << 2,
            signature_words: signature_bits.div_ceil(WORD_BITS).into(),
            bits_per_column,
        }
    }

    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page: &Page| Ok(Self::of(page)?))
    }

    pub fn of(page: &Page) -> Result<Self, PageError> {
        let metadata: Self = page.contents();
        let words_max: u32 = (SIGNATURE_BITS_MAX / WORD_BITS).into();
        if metadata.magic != MAGIC
            || page.special::<Special>()?.flags & META == 0
            || !(1..=words_max).contains(&metadata.signature_words)
            || (metadata.bits_per_column.iter()).any(|&bits| bits > SIGNATURE_BITS_MAX.into())
        {
            return Err(PageError::Content("it is not a bloom index's metapage"));
        }
        Ok(metadata)
    }

    /// Makes `page` the metapage, with a not-full list of at most [`NOT_FULL_MAX`] pages.
    pub fn write(&self, not_full: &[BlockNumber], page: &mut Page) {
        page.format(Special::new(0, META));
        page.set_contents(&Self {
            not_full: [0, not_full.len() as u16],
            ..*self
        });
        page.header_mut().pd_lower = page.header().pd_upper;
        let (slots, _) = page.bytes_mut()[NOT_FULL_OFFSET..].as_chunks_mut();
        for (slot, block) in slots[..NOT_FULL_MAX].iter_mut().zip(not_full) {
            *slot = block.0.to_le_bytes();
        }
    }

    /// The first page on the not-full list of `metapage`.
    pub fn first_not_full(metapage: &Page) -> Result<Option<BlockNumber>, PageError> {
        let [start, end]: [usize; 2] = metapage.contents::<Self>().not_full.map(usize::from);
        let (slots, _) = metapage.bytes()[NOT_FULL_OFFSET..].as_chunks();
        let listed: &[[u8; 4]] = (slots[..NOT_FULL_MAX].get(start..end)).ok_or(
            PageError::Content("its list of pages with room is out of bounds"),
        )?;
        Ok((listed.first()).map(|&slot| BlockNumber(u32::from_le_bytes(slot))))
    }

    /// Takes that page, which must exist, off the list.
    pub fn drop_first_not_full(metapage: &mut Page) {
        let mut metadata: Self = metapage.contents();
        metadata.not_full[0] += 1;
        metapage.set_contents(&metadata);
    }

    pub fn signature_bytes(&self) -> usize {
        2 * self.signature_words as usize
    }

    pub fn entry_bytes(&self) -> usize {
        TupleId::SIZE + self.signature_bytes()
    }

    /// The packed entries of a page, or `None` if the page is deleted or was never formatted.
    #[inline]
    pub fn entries_of<'page>(&self, page: &'page Page) -> Result<Option<&'page [u8]>, PageError> {
        if page.is_new() {
            return Ok(None);
        }
        let special: Special = page.special()?;
        if special.page_id != PAGE_ID || special.flags & META != 0 {
            return Err(PageError::Content("it is not a data page of a bloom index"));
        }
        if special.flags & DELETED != 0 {
            return Ok(None);
        }
        let entries: &[u8] = page.lower_part();
        if entries.len() != usize::from(special.entry_count) * self.entry_bytes() {
            return Err(PageError::Content(
                "its count of entries disagrees with pd_lower",
            ));
        }
        Ok(Some(entries))
    }

    /// Records that the first `length` bytes after the header are the entries, and zeroes the rest.
    /// A page with none is deleted.
    pub fn set_entries_length(&self, page: &mut Page, length: usize) {
        let end: usize = PAGE_HEADER_SIZE + length;
        let old_end: usize = page.header().pd_lower.into();
        page.bytes_mut()[end..old_end.max(end)].fill(0);
        page.header_mut().pd_lower = end as u16;
        let flags: u16 = if length == 0 { DELETED } else { 0 };
        page.set_special(Special::new((length / self.entry_bytes()) as u16, flags));
    }
}

/// Makes `page` a data page with no entries.
pub(crate) fn format_data_page(page: &mut Page) {
    page.format(Special::new(0, 0));
}

/// The [`PAGE_CAPACITY`] bytes of a data page that are for entries.
#[inline]
pub(crate) fn entry_space(page: &mut Page) -> &mut [u8] {
    &mut page.bytes_mut()[PAGE_HEADER_SIZE..][..PAGE_CAPACITY]
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Special {
    entry_count: u16,
    flags: u16,
    unused: u16,
    page_id: u16,
}

impl Special {
    fn new(entry_count: u16, flags: u16) -> Self {
        Self {
            entry_count,
            flags,
            unused: 0,
            page_id: PAGE_ID,
        }
    }
}
