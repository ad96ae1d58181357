//! Removing entries from a bucket and squeezing its chain, in one pass from the front.
//!
//! The *target* is the first page that may have room. Each step filters the page after it, the
//! *source*, and fills the target up from that. An emptied source is freed; any other becomes the
//! target. An entry leaves one page in the step in which it reaches the other, so it is always on
//! exactly one. In the end every page but the last is full, and a chain that was so already, and
//! loses nothing, has not been written.

use access_common::{Error, inspect};
use storage_page::{BlockNumber, Page};
use storage_readstream::Pin;

use super::editor::{Editor, Stop};
use super::entry::{ENTRIES_PER_PAGE, Entry, read_entries, write_entries};
use crate::page::Special;

/// What became of a bucket's entries.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub kept: u64,
    pub removed: u64,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.kept += other.kept;
        self.removed += other.removed;
    }
}

/// A page's entries as they are to be.
struct Contents {
    stop: Stop,
    entries: Vec<Entry>,
    /// Whether the page has other entries now.
    has_changed: bool,
}

impl Contents {
    fn of(stop: Stop) -> Self {
        Self {
            stop,
            entries: Vec::new(),
            has_changed: false,
        }
    }

    /// Takes what `keep` accepts from the page at its stop, and returns the block after that.
    fn read(
        &mut self,
        pin: &Pin<'_>,
        keep: impl Fn(&Entry) -> bool,
        tally: &mut Tally,
    ) -> Result<Option<BlockNumber>, Error> {
        inspect(pin, |page: &Page| {
            let special: Special = self.stop.verify(page)?;
            let removed: usize = read_entries(page, keep, &mut self.entries)?;
            self.has_changed = removed > 0;
            tally.kept += self.entries.len() as u64;
            tally.removed += removed as u64;
            Ok(special.next())
        })
    }

    fn fill_from(&mut self, source: &mut Self) {
        let count: usize = (ENTRIES_PER_PAGE - self.entries.len()).min(source.entries.len());
        if count > 0 {
            (self.entries).extend(source.entries.drain(source.entries.len() - count..));
            // These are two sorted runs, which a stable sort merges.
            self.entries.sort_by_key(|entry: &Entry| entry.hash);
            (self.has_changed, source.has_changed) = (true, true);
        }
    }
}

impl<'a> Editor<'a> {
    /// Leaves in `bucket`, whose primary page is pinned, only the entries that `keep` accepts.
    pub fn sweep(
        &mut self,
        bucket: u32,
        primary: Pin<'a>,
        keep: impl Fn(&Entry) -> bool,
    ) -> Result<Tally, Error> {
        let start: Stop = self.start_of(bucket);
        let mut tally: Tally = Tally::default();
        let (mut target, mut source) = (Contents::of(start), Contents::of(start));
        let mut next: Option<BlockNumber> = target.read(&primary, &keep, &mut tally)?;

        let mut primary: Option<Pin<'a>> = Some(primary);
        let mut begin_step = |editor: &mut Self| -> Result<(), Error> {
            let pin: Pin<'a> = primary.take().map_or_else(|| editor.pin(start.block), Ok)?;
            editor.draft_streamed(pin);
            Ok(())
        };
        while let Some(stop) = target.stop.then(next) {
            source.stop = stop;
            next = source.read(&self.pin(stop.block)?, &keep, &mut tally)?;
            target.fill_from(&mut source);
            let is_emptied: bool = source.entries.is_empty();
            if target.has_changed || source.has_changed || is_emptied {
                begin_step(self)?;
                self.draft_contents(&mut target)?;
                match is_emptied {
                    true => self.unlink(target.stop.block, stop)?,
                    false => self.draft_contents(&mut source)?,
                }
                self.apply()?;
            }
            if !is_emptied {
                std::mem::swap(&mut target, &mut source);
            }
        }
        if target.has_changed {
            begin_step(self)?;
            self.draft_contents(&mut target)?;
            self.apply()?;
        }
        Ok(tally)
    }

    fn draft_contents(&mut self, contents: &mut Contents) -> Result<(), Error> {
        if !std::mem::take(&mut contents.has_changed) {
            return Ok(());
        }
        self.change(contents.stop.block, |page: &mut Page| {
            write_entries(page, page.special()?, &contents.entries)
        })
    }
}
