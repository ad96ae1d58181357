//! The kinds of page, as PostgreSQL's `access/brin_page.h` defines them.

use access_common::{BlockNumber, Error, Page, PageError, RelationFile, TupleId};
use storage_page::{PAGE_HEADER_SIZE, PAGE_SIZE};

pub(crate) const MAGIC: u32 = 0xA810_9CFA;

/// What a page has between its header and its special space.
pub(crate) const PAGE_BYTES: usize = PAGE_SIZE - PAGE_HEADER_SIZE - 8;

pub(crate) const RANGES_PER_PAGE: u32 = (PAGE_BYTES / TupleId::SIZE) as u32;

/// A summary starts with its range's first block, and a byte with these bits.
pub(crate) const DATA_OFFSET: u8 = 0x1F;
pub(crate) const IS_EMPTY: u8 = 0x20;
/// The range is being summarized, and searches take it whatever it says.
pub(crate) const IS_PLACEHOLDER: u8 = 0x40;
/// A bit for each column follows that says whether all its values are NULL, and then one for whether any is.
pub(crate) const HAS_NULLS: u8 = 0x80;

/// The metapage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Metadata {
    pub range_blocks: u32,
    /// The range map takes the blocks from 1 to this.
    pub last_map_block: BlockNumber,
}

impl Metadata {
    pub fn read(index: &RelationFile) -> Result<Self, Error> {
        index.inspect_metapage(|page| Ok(Self::of(page)?))
    }

    pub fn of(page: &Page) -> Result<Self, PageError> {
        match (PageKind::of(page)?, page.contents::<[u32; 4]>()) {
            (PageKind::Meta, [MAGIC, _, range_blocks @ (1..), last]) => Ok(Self {
                range_blocks,
                last_map_block: BlockNumber(last),
            }),
            _ => Err(PageError::Content("it is not a BRIN index's metapage")),
        }
    }
}

/// Where the summary of each range on a page of the map is, if it has one.
pub(crate) fn places_on(page: &Page) -> impl Iterator<Item = Option<TupleId>> {
    let places = page.bytes()[PAGE_HEADER_SIZE..][..PAGE_BYTES]
        .as_chunks()
        .0
        .iter();
    places.map(|&bytes| Some(TupleId::from_bytes(bytes)).filter(|place| place.item.0 != 0))
}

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
