//! Building a bloom index: entries fill one page after another, in the order that they come.

use access_common::Error;
use access_common::write::{IndexBuilder, IndexValues, NewPages};
use storage_bufmgr::Writer;
use storage_page::{BlockNumber, Page, TupleId};

use super::{BloomWriter, METAPAGE};
use crate::page::{Metadata, PAGE_CAPACITY, entry_space, format_data_page};
use crate::signature::Signer;

pub(super) struct Builder<'a> {
    index: &'a BloomWriter,
    pages: NewPages<'a>,
    metadata: Metadata,
    signer: Signer,
    /// The page being filled, its block, and the bytes of entries on it.
    page: Page,
    block: BlockNumber,
    length: usize,
}

impl<'a> Builder<'a> {
    pub fn new(index: &'a BloomWriter, writer: &'a Writer<'a>) -> Self {
        let metadata: Metadata = index.shape.metadata();
        let mut page: Page = Page::zeroed();
        format_data_page(&mut page);
        Self {
            index,
            pages: NewPages::new(writer, &index.file),
            signer: Signer::new(&metadata),
            metadata,
            page,
            block: METAPAGE.plus(1),
            length: 0,
        }
    }

    fn put_page(&mut self) -> Result<(), Error> {
        (self.metadata).set_entries_length(&mut self.page, self.length);
        self.pages.put(self.block, &self.page)?;
        format_data_page(&mut self.page);
        (self.block, self.length) = (self.block.plus(1), 0);
        Ok(())
    }
}

impl IndexBuilder for Builder<'_> {
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        let entry_bytes: usize = self.metadata.entry_bytes();
        if self.length + entry_bytes > PAGE_CAPACITY {
            self.put_page()?;
        }
        let entry: &mut [u8] = &mut entry_space(&mut self.page)[self.length..][..entry_bytes];
        self.index.form_entry(&self.signer, values, row, entry)?;
        self.length += entry_bytes;
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<(), Error> {
        let last: Option<BlockNumber> = (self.length > 0).then_some(self.block);
        if last.is_some() {
            self.put_page()?;
        }
        self.metadata.write(last.as_slice(), &mut self.page);
        self.pages.put(METAPAGE, &self.page)?;
        self.pages.finish()
    }
}
