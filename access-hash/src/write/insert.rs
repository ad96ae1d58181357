//! Adding entries to a bucket.
//!
//! Equal keys share a bucket that no split can shorten, so walking to the end of the chain for each
//! would take quadratic time. Only the first few pages are tried, and a long chain gets its new pages
//! at the front. The room that this passes over is less than a page, as vacuum leaves the others full.

use access_common::Error;
use storage_page::{BlockNumber, Page};

use super::editor::{Editor, Stop};
use super::entry::{ENTRY_SPACE, Entry};

const PAGES_TRIED_MAX: usize = 4;

impl Editor<'_> {
    /// Adds an entry, and splits a bucket if that was one too many.
    ///
    /// An unfinished split is no obstacle: searches heed what is added to either of its buckets.
    pub fn insert(&mut self, entry: Entry) -> Result<(), Error> {
        (self.metadata).set_entry_count(self.metadata.entry_count().saturating_add(1));
        self.draft_entries(self.metadata.bucket_of(entry.hash), &[entry])?;
        self.draft_metapage()?;
        self.apply()?;
        if self.metadata.needs_another_bucket() {
            self.split_next_bucket()?;
        }
        Ok(())
    }

    /// Drafts at most a page's worth of entries onto one page of `bucket`.
    pub fn draft_entries(&mut self, bucket: u32, entries: &[Entry]) -> Result<(), Error> {
        let block: BlockNumber = self.find_room(bucket, entries.len() * ENTRY_SPACE)?;
        self.change(block, |page: &mut Page| {
            entries.iter().try_for_each(|entry| entry.insert_into(page))
        })
    }

    fn find_room(&mut self, bucket: u32, bytes: usize) -> Result<BlockNumber, Error> {
        let mut stop: Stop = self.start_of(bucket);
        for _ in 0..PAGES_TRIED_MAX {
            let (special, free_bytes) = self.visit(stop, |page: &Page| Ok(page.free_gap()))?;
            if free_bytes >= bytes {
                return Ok(stop.block);
            }
            match stop.then(special.next()) {
                Some(next) => stop = next,
                None => return self.link_after(stop),
            }
        }
        self.link_after(self.start_of(bucket))
    }
}
