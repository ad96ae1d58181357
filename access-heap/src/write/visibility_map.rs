//! Changing the visibility map.
//!
//! Of a page's two bits the higher means "all frozen". Vacuum freezes whatever everyone can see, so here
//! the two always agree. They may be set after the page's own flag, but are cleared together with it.

use access_common::Error;
use storage_bufmgr::{Draft, Writer};
use storage_page::BlockNumber;
use storage_readstream::PoolFile;

use crate::maps::locate_visibility_bits;

const BOTH_BITS: u8 = 0b11;

#[derive(Debug)]
pub(super) struct VisibilityMap {
    pub file: PoolFile,
}

impl VisibilityMap {
    pub fn new(file: PoolFile) -> Self {
        Self { file }
    }

    /// A draft in which `block` is not all-visible.
    pub fn cleared<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        block: BlockNumber,
    ) -> Result<Draft<'a>, Error> {
        self.revised(writer, &[block], 0)
    }

    /// Records whether `blocks` are all-visible. It is quickest when neighbours come together.
    pub fn record(
        &self,
        writer: &Writer<'_>,
        blocks: &[BlockNumber],
        is_all_visible: bool,
    ) -> Result<(), Error> {
        let page_of = |block: &BlockNumber| locate_visibility_bits(*block).0;
        for neighbours in blocks.chunk_by(|left, right| page_of(left) == page_of(right)) {
            let bits: u8 = if is_all_visible { BOTH_BITS } else { 0 };
            writer.apply([self.revised(writer, neighbours, bits)?])?;
        }
        Ok(())
    }

    fn revised<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        neighbours: &[BlockNumber],
        bits: u8,
    ) -> Result<Draft<'a>, Error> {
        let (page, ..) = locate_visibility_bits(neighbours[0]);
        let mut draft: Draft<'a> = writer.edit_or_blank(&self.file, page)?;
        if draft.is_new() {
            draft.format(());
        }
        for &block in neighbours {
            let (_, offset, shift) = locate_visibility_bits(block);
            let byte: &mut u8 = &mut draft.bytes_mut()[offset];
            *byte = *byte & !(BOTH_BITS << shift) | bits << shift;
        }
        Ok(draft)
    }
}
