//! What a fork of a store should hold: the hash of each page, as it was last written.
//!
//! A checksum only shows that a page was once written there. These also expose one that has been zeroed,
//! or is from an earlier or a later moment.

use storage_page::{BlockNumber, LogPosition, PageError, PageHash};

#[derive(Clone, Debug, Default)]
pub(crate) struct ForkHashes {
    /// Whether the fork must have a file even when it is empty.
    pub is_created: bool,
    /// One for each block.
    pub hashes: Vec<PageHash>,
    /// No earlier copy of the file has this page, so reading it tells whether the file is up to date.
    pub last_write: Option<LastWrite>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LastWrite {
    pub block: BlockNumber,
    pub position: LogPosition,
}

impl ForkHashes {
    pub fn block_count(&self) -> u32 {
        self.hashes.len() as u32
    }

    pub fn exists(&self) -> bool {
        self.is_created || !self.hashes.is_empty()
    }

    /// Follows a change of the fork's length.
    pub fn resize(&mut self, blocks: u32) {
        self.hashes.resize(blocks as usize, PageHash::NEW);
        self.last_write.take_if(|last| last.block.0 >= blocks);
    }

    /// Follows the write of a page whose LSN is `position`.
    pub fn set(&mut self, block: BlockNumber, hash: PageHash, position: LogPosition) {
        self.hashes[block.0 as usize] = hash;
        self.last_write = Some(LastWrite { block, position });
    }

    pub fn verify(&self, block: BlockNumber, found: PageHash) -> Result<(), PageError> {
        let expected = self.hashes.get(block.0 as usize);
        match found {
            _ if found == expected.copied().unwrap_or(PageHash::NEW) => Ok(()),
            PageHash::NEW => Err(ZEROED),
            _ => Err(MISMATCHED),
        }
    }
}

const ZEROED: PageError = PageError::Content("it is all zeros, but the database wrote data there");

pub(crate) const MISMATCHED: PageError = PageError::Content(
    "it is not what the database last wrote there, so the file may be from another moment",
);
