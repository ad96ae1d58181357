//! Adding one entry: to a page on the not-full list, else to one from the map, else to a new one.

use access_common::write::IndexValues;
use access_common::{Error, inspect, revise};
use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::Pin;

use super::{BloomWriter, METAPAGE};
use crate::page::{Metadata, PAGE_CAPACITY, entry_space, format_data_page};
use crate::signature::Signer;

impl BloomWriter {
    pub(super) fn add_row(
        &self,
        writer: &Writer<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        let metapage: Pin<'_> = self.file.pin(writer.owner(), METAPAGE)?;
        let metadata: Metadata = inspect(&metapage, |page: &Page| Ok(Metadata::of(page)?))?;
        let mut entry: Vec<u8> = vec![0; metadata.entry_bytes()];
        self.form_entry(&Signer::new(&metadata), values, row, &mut entry)?;

        while let Some(block) = inspect(&metapage, |page| Ok(Metadata::first_not_full(page)?))? {
            if let Some(draft) = self.draft_with(writer, &metadata, block, &entry)? {
                return Ok(writer.apply([draft])?);
            }
            let mut shortened: Draft<'_> = writer.edit(self.file.file(), METAPAGE)?;
            Metadata::drop_first_not_full(&mut shortened);
            writer.apply([shortened])?;
        }

        let draft: Draft<'_> = self.draft_unlisted(writer, &metadata, &entry)?;
        let mut relisted: Draft<'_> = writer.edit(self.file.file(), METAPAGE)?;
        metadata.write(&[draft.block()], &mut relisted);
        Ok(writer.apply([draft, relisted])?)
    }

    /// A draft with `entry` of a page that it takes out of the map, or else of a new one.
    fn draft_unlisted<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        metadata: &Metadata,
        entry: &[u8],
    ) -> Result<Draft<'a>, Error> {
        while let Some(block) = self.free_space.find(writer, entry.len())? {
            self.free_space.record(writer, &[(block, 0)])?;
            if let Some(draft) = self.draft_with(writer, metadata, block, entry)? {
                return Ok(draft);
            }
        }
        let mut draft: Draft<'a> = writer.append(self.file.file())?;
        push_entry(metadata, &mut draft, entry)?;
        Ok(draft)
    }

    /// A draft of `block` with `entry` added, unless the hint that led there was wrong.
    fn draft_with<'a>(
        &'a self,
        writer: &'a Writer<'_>,
        metadata: &Metadata,
        block: BlockNumber,
        entry: &[u8],
    ) -> Result<Option<Draft<'a>>, Error> {
        if block == METAPAGE || block.0 >= self.file.block_count() {
            return Ok(None);
        }
        let mut draft: Draft<'a> = writer.edit(self.file.file(), block)?;
        Ok(push_entry(metadata, &mut draft, entry)?.then_some(draft))
    }
}

/// Returns false if the page is full. One that is deleted or new starts afresh.
fn push_entry(metadata: &Metadata, draft: &mut Draft<'_>, entry: &[u8]) -> Result<bool, Error> {
    revise(draft, |page: &mut Page| {
        let length: usize = metadata.entries_of(page)?.map_or(0, <[u8]>::len);
        if length + entry.len() > PAGE_CAPACITY {
            return Ok(false);
        }
        if length == 0 {
            format_data_page(page);
        }
        entry_space(page)[length..][..entry.len()].copy_from_slice(entry);
        metadata.set_entries_length(page, length + entry.len());
        Ok(true)
    })
}
