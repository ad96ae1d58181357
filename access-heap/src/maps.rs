//! The visibility map and the free-space map: a few bits about each heap page, in forks of their own.
//!
//! Both grow lazily, so a missing fork or page reads as zeros.
//!
//! PostgreSQL defines the format in `access/visibilitymapdefs.h`.

use access_common::RelationFile;
use access_common::write::FreeSpaceMap;
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, PAGE_SIZE};
use storage_readstream::{Error, Pin, ResourceOwner, Strategy};

/// The visibility map has two bits for each heap page, of which the lower means "all visible".
pub(crate) const VISIBILITY_BLOCKS_PER_PAGE: u32 = 4 * (PAGE_SIZE - PAGE_HEADER_SIZE) as u32;

/// The page of the visibility map, the offset on it and the shift of the bits for a heap block.
pub(crate) fn locate_visibility_bits(block: BlockNumber) -> (BlockNumber, usize, usize) {
    let position: usize = (block.0 % VISIBILITY_BLOCKS_PER_PAGE) as usize;
    let page: BlockNumber = BlockNumber(block.0 / VISIBILITY_BLOCKS_PER_PAGE);
    (page, PAGE_HEADER_SIZE + position / 4, 2 * (position % 4))
}

/// Reads bytes of one map, keeping the latest page pinned.
pub(crate) struct MapReader<'a> {
    owner: &'a ResourceOwner,
    fork: Option<&'a RelationFile>,
    pin: Option<Pin<'a>>,
}

impl<'a> MapReader<'a> {
    pub fn new(owner: &'a ResourceOwner, fork: Option<&'a RelationFile>) -> Self {
        Self {
            owner,
            fork,
            pin: None,
        }
    }

    /// Asks a visibility map about a heap block.
    pub fn is_all_visible(&mut self, block: BlockNumber) -> Result<bool, Error> {
        Ok(self.visibility_bits(block)? & 1 != 0)
    }

    /// Both its bits. The higher means "all frozen".
    pub fn visibility_bits(&mut self, block: BlockNumber) -> Result<u8, Error> {
        let (page, offset, shift) = locate_visibility_bits(block);
        Ok(self.byte(page, offset)? >> shift & 0b11)
    }

    /// Asks a free-space map about a heap block. The answer is coarse, and may be stale.
    pub fn recorded_free_space(&mut self, block: BlockNumber) -> Result<u64, Error> {
        let (page, offset) = FreeSpaceMap::locate(block);
        Ok(u64::from(self.byte(page, offset)?) * FreeSpaceMap::UNIT_BYTES as u64)
    }

    fn byte(&mut self, page: BlockNumber, offset: usize) -> Result<u8, Error> {
        let Some(fork) = self.fork.filter(|fork| page.0 < fork.block_count()) else {
            return Ok(0);
        };
        let pin: Pin<'a> = match self.pin.take().filter(|pin| pin.block() == page) {
            Some(pin) => pin,
            None => self.owner.read(fork.file(), page, Strategy::Normal)?,
        };
        Ok(self.pin.insert(pin).lock_shared().bytes()[offset])
    }
}
