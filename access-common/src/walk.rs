//! Following links from page to page, without trusting them.

use storage_page::BlockNumber;
use storage_readstream::{Pin, ResourceOwner};

use crate::{Error, RelationFile};

/// One journey along links, which in a healthy index never comes to a page twice.
#[derive(Debug)]
pub struct Walk<'a> {
    file: &'a RelationFile,
    owner: &'a ResourceOwner,
    steps: u32,
}

impl<'a> Walk<'a> {
    /// A walk in `file` that has not begun.
    pub fn new(file: &'a RelationFile, owner: &'a ResourceOwner) -> Self {
        Self {
            file,
            owner,
            steps: 0,
        }
    }

    /// Pins the next page. A link past the end is damage, and so are more steps than there are pages.
    pub fn step(&mut self, block: BlockNumber) -> Result<Pin<'a>, Error> {
        self.count_step(block)?;
        self.file.pin(self.owner, block)
    }

    /// Counts a step to a page that is pinned in some other way.
    pub fn count_step(&mut self, block: BlockNumber) -> Result<(), Error> {
        if self.steps >= self.file.block_count() {
            return Err((self.file).damage(block, "the links that lead to it go round in a circle"));
        }
        self.steps += 1;
        Ok(())
    }

    /// Hints to the processor that all of `block` will be wanted soon.
    pub fn prefetch(&self, block: BlockNumber) {
        let lines = (0..storage_page::PAGE_SIZE).step_by(storage_page::CACHE_LINE_BYTES);
        self.owner.prefetch_far(self.file.file(), block, lines);
    }
}
