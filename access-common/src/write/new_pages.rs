//! Filling a new fork, in any order, and logging it afterwards.
//!
//! Until its transaction commits, a crash would discard the fork, so its pages need no log records
//! while it is built. At the end each is logged once, as it finally is.

use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, BlockRange, Page};
use storage_readstream::{BlockReader, StreamSettings};

use crate::{Error, RelationFile};

/// Writes the pages of a fork that no reader knows yet.
#[derive(Debug)]
pub struct NewPages<'a> {
    writer: &'a Writer<'a>,
    file: &'a RelationFile,
}

impl<'a> NewPages<'a> {
    /// A writer for `file`, which the present transaction has made.
    pub fn new(writer: &'a Writer<'a>, file: &'a RelationFile) -> Self {
        Self { writer, file }
    }

    /// Stores a page, through the writer's ring. Blocks that are skipped stay all zeros.
    pub fn put(&self, block: BlockNumber, page: &Page) -> Result<(), Error> {
        let mut draft: Draft<'_> = self.writer.blank_streamed(self.file.file(), block)?;
        *draft = *page;
        Ok(self.writer.apply_unlogged(draft)?)
    }

    /// Logs the whole fork, reading it back in the file's read mode.
    pub fn finish(self) -> Result<(), Error> {
        let mut reader: BlockReader<'_, BlockRange> = (self.file).reader(
            self.writer.owner(),
            self.file.blocks_from(0),
            StreamSettings::full_scan,
        );
        while let Some((pin, ())) = reader.next_block()? {
            self.writer.log_image(&pin)?;
        }
        Ok(())
    }
}
