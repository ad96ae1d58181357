//! Creating, truncating and removing a store's relations.
//!
//! A file that has less than the manifest says is damage. So the manifest gives up pages before the files do.

use storage_page::{BlockNumber, BlockRange};
use storage_smgr::Fork;

use super::draft::install;
use super::record;
use super::writer::target_of;
use crate::{Draft, Error, FileNumber, PendingPin, PoolFile, Strategy, Writer};

impl Writer<'_> {
    /// Makes a relation's main fork, empty. Its other forks appear when they are first extended.
    pub fn create(&self, number: FileNumber) -> Result<PoolFile, Error> {
        let file = self.store().file(number, Fork::Main);
        let target = target_of(&file, BlockNumber(0));
        let mut state = self.prepare(&[])?;
        let end = state
            .log
            .append(|out| record::encode_creation(target, out))?;
        if state.manifest.has(file.name()) {
            state.log.flush(end)?;
        }
        drop(state);
        self.start_empty(&file)?;
        Ok(file)
    }

    pub(super) fn start_empty(&self, file: &PoolFile) -> Result<(), Error> {
        self.state().manifest.reserve(0, 0)?;
        self.cut_off(file, 0)?;
        file.hashes().is_created = true;
        Ok(())
    }

    /// Takes in a main fork that was put in the store's folder from elsewhere, as it is. The store must
    /// not have used that number since it was opened.
    pub fn adopt(&self, number: FileNumber) -> Result<PoolFile, Error> {
        let file = self.store().files().adopt((number, Fork::Main))?;
        file.fork
            .repair(file.block_count()? / self.store().files().segment_blocks())?;
        self.state().dirty.note_changed(&file);
        self.checkpoint()?;
        Ok(file)
    }

    /// Cuts a fork off after `blocks`, durably. Nobody may be reading beyond that. After a failure or a
    /// crash, each of the later pages is gone, all zeros, or as it was.
    pub fn truncate(&self, file: &PoolFile, blocks: u32) -> Result<(), Error> {
        let blocks = blocks.min(file.block_count()?);
        self.sync_files()?;
        let whole = file.hashes().clone();
        file.hashes().resize(blocks);
        self.state().manifest.is_outdated = true;
        // This also keeps recovery from replaying changes to those pages, and taking back their space.
        if let Err(error) = self.checkpoint().and_then(|()| self.cut_off(file, blocks)) {
            *file.hashes() = whole;
            let left = file.block_count()?;
            file.hashes().resize(left);
            self.state().manifest.is_outdated = true;
            return Err(error);
        }
        self.sync_files()
    }

    pub(super) fn cut_off(&self, file: &PoolFile, blocks: u32) -> Result<(), Error> {
        self.state().dirty.note_changed(file);
        file.fork.create()?;
        self.state().discard(file, BlockNumber(blocks));
        let old_blocks = file.fork.block_count()?;
        let result = file.fork.truncate(blocks);
        let new_blocks = file.fork.block_count()?;
        file.hashes().resize(new_blocks);
        // Cached copies would come back to life when the fork grows again.
        let lost = BlockRange::new(new_blocks, old_blocks);
        for pin in lost.filter_map(|block| self.owner().pin_cached(file, block, Strategy::BulkRead))
        {
            install(&[Draft::blank(PendingPin(pin), false)]);
        }
        Ok(result?)
    }

    /// Removes the files that a crash has left of relations that no longer exist. It fails if one has a page
    /// from after the log's end, which may be the only sign that the other files are older copies.
    pub fn remove_strays(&self, numbers: &[FileNumber]) -> Result<(), Error> {
        let end = self.state().log.end();
        self.store().files().verify_unread(numbers, end)?;
        self.remove(numbers)
    }

    /// Removes all forks of relations that nobody will use again. This is not logged, so a crash can
    /// bring their files back: whoever keeps the list of relations calls [`Self::remove_strays`] after recovery.
    pub fn remove(&self, numbers: &[FileNumber]) -> Result<(), Error> {
        let forks_of = |&number| Fork::ALL.map(|fork| self.store().file(number, fork));
        let files: Vec<PoolFile> = numbers.iter().flat_map(forks_of).collect();
        let (mut is_in_manifest, mut is_in_log) = (false, false);
        for file in &files {
            let state = &mut *self.state();
            state.log.require_running()?;
            state.discard(file, BlockNumber(0));
            is_in_log |= state.dirty.unsynced.remove(&file.id).is_some();
            is_in_manifest |= state.manifest.has(file.name());
            state.manifest.is_outdated = true;
            self.store().files().forget(file.name());
        }
        if is_in_manifest {
            self.checkpoint()?;
        }
        for file in &files {
            self.state().has_removed_files = true;
            file.fork.remove()?;
        }
        // Replaying would take the space back. On a full disk, the checkpoint may need that space first.
        if is_in_log && !is_in_manifest {
            self.checkpoint()?;
        }
        Ok(())
    }
}
