//! Removing dead rows' entries, bucket by bucket.
//!
//! The metapage tells where all primary pages are, so they are streamed. An overflow page is known
//! only from the page before it, and is read when it is needed.

use std::ops::Range;

use access_common::write::DeadRows;
use access_common::{Error, inspect};
use storage_page::Page;
use storage_readstream::{BlockReader, BlockSource, Next, StreamSettings};

use super::editor::{Editor, Stop};
use super::entry::Entry;
use super::split::UNFINISHED;
use super::sweep::Tally;
use crate::metadata::Metadata;

/// The primary pages of some buckets, each with its bucket.
struct PrimaryPages {
    metadata: Metadata,
    buckets: Range<u32>,
}

impl BlockSource for PrimaryPages {
    type Data = u32;

    fn next_block(&mut self) -> Result<Next<u32>, storage_readstream::Error> {
        Ok(self.buckets.next().map_or(Next::End, |bucket: u32| {
            Next::Block(self.metadata.primary_page_of(bucket), bucket)
        }))
    }
}

impl Editor<'_> {
    /// Returns how many entries it removed, and stores the exact count of the rest.
    pub fn remove_rows(&mut self, dead: &DeadRows) -> Result<u64, Error> {
        let source: PrimaryPages = self.primary_pages_from(0);
        let mut reader: BlockReader<'_, PrimaryPages> =
            (self.file).reader(self.writer.owner(), source, StreamSettings::full_scan);
        let mut tally: Tally = Tally::default();
        while let Some((pin, bucket)) = reader.next_block()? {
            let start: Stop = self.start_of(bucket);
            if inspect(&pin, |page: &Page| Ok(start.verify(page)?.has(UNFINISHED)))? {
                // A parent comes before its child, so every entry is still swept and counted once.
                // The split needs frames for two chains, which the stream gives back for now.
                drop(pin);
                reader.reset();
                self.finish_split(bucket)?;
                *reader.source_mut() = self.primary_pages_from(bucket);
                continue;
            }
            tally.add(self.sweep(bucket, pin, |entry: &Entry| !dead.contains(entry.row()))?);
        }

        if tally.kept != self.metadata.entry_count() {
            self.metadata.set_entry_count(tally.kept);
            self.draft_metapage()?;
            self.apply()?;
        }
        Ok(tally.removed)
    }

    fn primary_pages_from(&self, bucket: u32) -> PrimaryPages {
        PrimaryPages {
            metadata: self.metadata,
            buckets: bucket..self.metadata.bucket_count(),
        }
    }
}
