//! Splitting a bucket. Its chain can have any length, so this takes several steps:
//!
//! | Step                                  | The parent then | The child then  |
//! |---------------------------------------|-----------------|-----------------|
//! | Add the child to the metapage         | being split     | being populated |
//! | Copy its entries, a page in each step | being split     | being populated |
//! | Declare the copies complete           | needs cleanup   | done            |
//! | Sweep the originals out, and say so   | done            | done            |
//!
//! While the child is being populated, searches skip the copies and search the parent too. An
//! interrupted split can therefore discard its copies and start over, with no need to learn how far it
//! had come. It is finished before the next begins, so only the latest can be unfinished.

use access_common::Error;
use storage_page::Page;

use super::editor::{Editor, Stop};
use super::entry::{ENTRIES_PER_PAGE, Entry, read_entries};
use crate::metadata::{Metadata, parent_of};
use crate::page::{BEING_POPULATED, BEING_SPLIT, NEEDS_SPLIT_CLEANUP, Special};

/// On a parent whose split has steps left.
pub(super) const UNFINISHED: u16 = BEING_SPLIT | NEEDS_SPLIT_CLEANUP;

impl Editor<'_> {
    pub fn split_next_bucket(&mut self) -> Result<(), Error> {
        self.finish_latest_split()?;
        let child: u32 = self.metadata.bucket_count();
        let parent: u32 = child & self.metadata.hashm_lowmask;
        // A server may have left any split unfinished.
        self.finish_split(parent)?;

        if self.metadata.add_bucket() {
            // Writing the phase's last page makes the file that long, after a crash too.
            self.draft_unused(self.metadata.last_block(), Special::UNUSED)?;
        }
        let mut special: Special = Special::primary(child, child);
        special.hasho_flag |= BEING_POPULATED;
        self.draft_unused(self.start_of(child).block, special)?;
        self.change_special(self.start_of(parent).block, |special: &mut Special| {
            special.hasho_flag |= BEING_SPLIT;
            special.hasho_prevblkno = child;
        })?;
        self.draft_metapage()?;
        self.apply()?;
        self.finish_split(parent)
    }

    pub fn finish_latest_split(&mut self) -> Result<(), Error> {
        parent_of(self.metadata.hashm_maxbucket).map_or(Ok(()), |parent| self.finish_split(parent))
    }

    /// Takes whatever steps are left of splitting `parent`.
    pub fn finish_split(&mut self, parent: u32) -> Result<(), Error> {
        let start: Stop = self.start_of(parent);
        let special: Special = self.special_at(start)?;
        if special.has(BEING_SPLIT) {
            self.populate(start, special.hasho_prevblkno)?;
        }
        if special.has(UNFINISHED) {
            let metadata: Metadata = self.metadata;
            let stays = |entry: &Entry| metadata.bucket_of(entry.hash) == parent;
            self.sweep(parent, self.pin(start.block)?, stays)?;
            self.change_special(start.block, |special| special.hasho_flag &= !UNFINISHED)?;
            self.apply()?;
        }
        Ok(())
    }

    fn populate(&mut self, parent: Stop, child: u32) -> Result<(), Error> {
        let child_start: Stop = self.start_of(child);
        if child > self.metadata.hashm_maxbucket
            || parent_of(child) != Some(parent.bucket)
            || !self.special_at(child_start)?.has(BEING_POPULATED)
        {
            return Err((self.file).damage(parent.block, "it is being split, but into no bucket"));
        }
        let is_own = |entry: &Entry| !entry.is_moved_by_split();
        self.sweep(child, self.pin(child_start.block)?, is_own)?;
        self.copy_entries(parent, child)?;

        self.change_special(parent.block, |special: &mut Special| {
            special.hasho_flag = special.hasho_flag & !BEING_SPLIT | NEEDS_SPLIT_CLEANUP;
        })?;
        self.change_special(child_start.block, |special: &mut Special| {
            special.hasho_flag &= !BEING_POPULATED;
        })?;
        self.apply()
    }

    fn copy_entries(&mut self, parent: Stop, child: u32) -> Result<(), Error> {
        let (mut found, mut copies): (Vec<Entry>, Vec<Entry>) = (Vec::new(), Vec::new());
        let mut next: Option<Stop> = Some(parent);
        while let Some(stop) = next {
            let moves = |entry: &Entry| self.metadata.bucket_of(entry.hash) == child;
            let (special, _) =
                self.visit(stop, |page: &Page| read_entries(page, moves, &mut found))?;
            copies.extend(found.iter().map(|entry: &Entry| entry.moved_by_split()));
            next = stop.then(special.next());

            // Pages are written full, until the last.
            let enough: usize = if next.is_some() { ENTRIES_PER_PAGE } else { 1 };
            while copies.len() >= enough {
                let count: usize = copies.len().min(ENTRIES_PER_PAGE);
                self.draft_entries(child, &copies[..count])?;
                self.apply()?;
                copies.drain(..count);
            }
        }
        Ok(())
    }
}
