//! Which access method's rules an index's pages are held to.

use access_bloom::BloomCheck;
use access_common::check::{CheckedKey, Targets, check_line_pointers};
use access_common::{Fault, RelationFile};
use access_nbtree::BtreeCheck;
use engine::{AccessMethod, Relation};
use storage_page::{BlockNumber, Page, PageFault};

/// The rules of an access method's pages.
pub(super) enum Rules<'a> {
    Btree(BtreeCheck<'a>),
    Hash(Option<&'a RelationFile>),
    Bloom(BloomCheck),
    Gin,
    Gist,
    /// SP-GiST and BRIN, of which we know only which pages have line pointers.
    Slotted(fn(&Page) -> Result<bool, PageFault>),
    Unknown,
}

impl<'a> Rules<'a> {
    pub fn of(
        index: Relation<'_>,
        file: &'a RelationFile,
        keys: &'a [CheckedKey],
        is_settled: bool,
    ) -> Self {
        match index.access_method() {
            Some(AccessMethod::Btree) => Self::Btree(BtreeCheck::new(file, keys)),
            Some(AccessMethod::Hash) => Self::Hash(is_settled.then_some(file)),
            Some(AccessMethod::Bloom) => Self::Bloom(BloomCheck::new(file)),
            Some(AccessMethod::Gin) => Self::Gin,
            Some(AccessMethod::Gist) => Self::Gist,
            Some(AccessMethod::Other(name)) if name == "spgist" => Self::Slotted(has_spgist_items),
            Some(AccessMethod::Other(name)) if name == "brin" => Self::Slotted(has_brin_items),
            _ => Self::Unknown,
        }
    }

    /// Checks a page by itself, and replaces `out` with what it leads to.
    pub fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), Fault> {
        out.clear();
        match self {
            _ if page.is_new() => {}
            Self::Btree(btree) => btree.check_page(block, page, out)?,
            Self::Hash(settled) => access_hash::check_page(*settled, block, page, out)?,
            Self::Bloom(bloom) => bloom.check_page(block, page, out)?,
            Self::Gin => access_gin::check_page(block, page, out)?,
            Self::Gist => access_gist::check_page(page, out)?,
            Self::Slotted(has_items) if has_items(page)? => check_line_pointers(page)?,
            Self::Slotted(_) | Self::Unknown => {}
        }
        Ok(())
    }
}

fn has_spgist_items(page: &Page) -> Result<bool, PageFault> {
    const META: u16 = 1;
    match page.special::<[u16; 4]>()? {
        [flags, _, _, 0xFF82] => Ok(flags & META == 0),
        _ => Err(PageFault::Content("it is not an SP-GiST page")),
    }
}

/// The three kinds are the metapage, the map of ranges, and their summaries.
fn has_brin_items(page: &Page) -> Result<bool, PageFault> {
    match page.special::<[u16; 4]>()? {
        [.., kind @ 0xF091..=0xF093] => Ok(kind == 0xF093),
        _ => Err(PageFault::Content("it is not a BRIN page")),
    }
}
