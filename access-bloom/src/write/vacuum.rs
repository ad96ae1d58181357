//! Vacuum's two passes over all pages: removing dead rows' entries, and noting where there is room.

use access_common::write::DeadRows;
use access_common::{Error, inspect};
use storage_bufmgr::{Draft, Writer};
use storage_page::{BlockNumber, BlockRange, PAGE_SIZE, Page, TupleId};
use storage_readstream::{BlockReader, Pin, StreamSettings};

use super::{BloomWriter, METAPAGE};
use crate::page::{Metadata, NOT_FULL_MAX, PAGE_CAPACITY, entry_space};

/// The size of an entry under the default options.
const USUAL_ENTRY_BYTES: usize = 16;

/// How many pages' free space goes to the map at a time.
const RECORD_BATCH_LENGTH: usize = 4096;

impl BloomWriter {
    /// Returns how many entries it removed. A page that loses all of them is deleted.
    pub(super) fn remove_rows(&self, writer: &Writer<'_>, dead: &DeadRows) -> Result<u64, Error> {
        let metadata: Metadata = Metadata::read(&self.file)?;
        let entry_bytes: usize = metadata.entry_bytes();
        let mut removed: u64 = 0;
        let mut reader: BlockReader<'_, BlockRange> = self.data_pages(writer);
        while let Some((pin, ())) = reader.next_block()? {
            let (length, has_dead): (usize, bool) = inspect(&pin, |page: &Page| {
                let entries: &[u8] = metadata.entries_of(page)?.unwrap_or_default();
                let mut rows = entries.chunks_exact(entry_bytes).map(row_of);
                Ok((entries.len(), rows.any(|row| dead.contains(row))))
            })?;
            if !has_dead {
                continue;
            }
            let mut draft: Draft<'_> = writer.edit_streamed(pin);
            let entries: &mut [u8] = &mut entry_space(&mut draft)[..length];
            // With a constant size, moving an entry is one instruction and not a call.
            let kept: usize = match entry_bytes {
                USUAL_ENTRY_BYTES => keep_living(entries, USUAL_ENTRY_BYTES, dead),
                _ => keep_living(entries, entry_bytes, dead),
            };
            metadata.set_entries_length(&mut draft, kept);
            writer.apply([draft])?;
            removed += ((length - kept) / entry_bytes) as u64;
        }
        Ok(removed)
    }

    /// Renews both hints, and returns how many pages are wholly free.
    ///
    /// PostgreSQL maps only those. We map the partly filled pages that the list has no place for
    /// too, as a large index would otherwise keep growing beside them. The server passes them over.
    pub(super) fn record_room(&self, writer: &Writer<'_>) -> Result<u32, Error> {
        let metadata: Metadata = Metadata::read(&self.file)?;
        let mut not_full: Vec<BlockNumber> = Vec::new();
        let mut batch: Vec<(BlockNumber, usize)> = Vec::new();
        let mut free_pages: u32 = 0;
        let mut reader: BlockReader<'_, BlockRange> = self.data_pages(writer);
        while let Some((pin, ())) = reader.next_block()? {
            let room: Option<usize> = inspect(&pin, |page: &Page| {
                Ok((metadata.entries_of(page)?).map(|entries| PAGE_CAPACITY - entries.len()))
            })?;
            let mapped_bytes: usize = match room {
                None => {
                    free_pages += 1;
                    PAGE_SIZE
                }
                Some(bytes) if bytes < metadata.entry_bytes() => 0,
                Some(_) if not_full.len() < NOT_FULL_MAX => {
                    not_full.push(pin.block());
                    0
                }
                Some(bytes) => bytes,
            };
            batch.push((pin.block(), mapped_bytes));
            if batch.len() == RECORD_BATCH_LENGTH {
                self.free_space.record(writer, &batch)?;
                batch.clear();
            }
        }
        self.free_space.record(writer, &batch)?;

        let mut metapage: Page = Page::zeroed();
        metadata.write(&not_full, &mut metapage);
        let pin: Pin<'_> = self.file.pin(writer.owner(), METAPAGE)?;
        if pin.lock_shared().lower_part() != metapage.lower_part() {
            let mut draft: Draft<'_> = writer.edit(self.file.file(), METAPAGE)?;
            *draft = metapage;
            writer.apply([draft])?;
        }
        Ok(free_pages)
    }

    fn data_pages<'a>(&'a self, writer: &'a Writer<'_>) -> BlockReader<'a, BlockRange> {
        let blocks: BlockRange = self.file.blocks_from(1);
        (self.file).reader(writer.owner(), blocks, StreamSettings::full_scan)
    }
}

#[inline]
fn row_of(entry: &[u8]) -> TupleId {
    TupleId::from_bytes(bytemuck::pod_read_unaligned(&entry[..TupleId::SIZE]))
}

/// Moves the entries of living rows to the front, and returns their length. Every entry is copied,
/// because a branch on whether it lives could not be predicted.
#[inline(always)]
fn keep_living(entries: &mut [u8], entry_bytes: usize, dead: &DeadRows) -> usize {
    let mut kept: usize = 0;
    for start in (0..entries.len()).step_by(entry_bytes) {
        let lives: bool = !dead.contains(row_of(&entries[start..]));
        entries.copy_within(start..start + entry_bytes, kept);
        kept += usize::from(lives) * entry_bytes;
    }
    kept
}
