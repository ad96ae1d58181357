//! Checkpoints: the files are synced, then a manifest of them, and then the log starts again from that.

use std::collections::BTreeMap;

use storage_page::{BlockNumber, LogPosition, PAGE_SIZE};
use storage_wal::{Log, ManifestFile};

use super::manifest;
use super::writer::State;
use crate::file::ForkName;
use crate::{Error, FileNumber, StoreFiles, Writer};

const LOG_SHARE_BYTES_MIN: u64 = 8 << 20;

/// The manifest in force, and the file for the next.
#[derive(Debug)]
pub(super) struct Manifest {
    pub file: ManifestFile,
    /// Its forks, each with the block by which opening the store will verify the file.
    forks: BTreeMap<ForkName, Option<BlockNumber>>,
    /// The next one will be no longer.
    bytes_max: u64,
    /// Whether the next one will differ.
    pub is_outdated: bool,
}

impl Manifest {
    pub fn new(file: ManifestFile, files: &StoreFiles, is_outdated: bool) -> Self {
        let mut manifest = Self {
            file,
            forks: BTreeMap::new(),
            bytes_max: 0,
            is_outdated,
        };
        manifest.remember(files);
        manifest
    }

    fn remember(&mut self, files: &StoreFiles) {
        self.forks.clear();
        // This covers the few bytes before the first fork.
        self.bytes_max = manifest::bytes_for(1, 0);
        for fork in files.existing() {
            let hashes = fork.hashes.lock();
            (self.forks).insert(fork.name, hashes.last_write.map(|last| last.block));
            self.bytes_max += manifest::bytes_for(1, hashes.block_count());
        }
    }

    fn log_share_bytes(&self) -> u64 {
        (self.bytes_max / manifest::bytes_for(0, 1) * PAGE_SIZE as u64 / 2).max(LOG_SHARE_BYTES_MIN)
    }

    pub fn has(&self, name: ForkName) -> bool {
        self.forks.contains_key(&name)
    }

    pub fn is_verified_by(&self, name: ForkName, block: BlockNumber) -> bool {
        self.forks.get(&name) == Some(&Some(block))
    }

    /// Takes the disk space for a fork that grows from `old` blocks to `new`.
    pub fn reserve(&mut self, old: u32, new: u32) -> Result<(), Error> {
        let forks = u32::from(old == 0);
        let bytes_max = self.bytes_max + manifest::bytes_for(forks, new.saturating_sub(old));
        self.file.reserve(bytes_max)?;
        self.bytes_max = bytes_max;
        Ok(())
    }

    fn renew(&mut self, files: &StoreFiles, log: &mut Log) -> Result<(), Error> {
        if self.is_outdated {
            let bytes = manifest::encode(&files.existing(), files.segment_blocks());
            self.file.store(&bytes, log)?;
            self.remember(files);
            self.is_outdated = false;
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Brings the files up to date, durably, and empties the log.
    pub fn checkpoint(&self) -> Result<(), Error> {
        let end = self.state().log.end();
        self.checkpoint_at(end)
    }

    /// Whether the log has outgrown its share of the disk: half of what the relation files take. Within a long
    /// transaction it may, since each checkpoint makes the pages' next changes be logged whole.
    pub fn has_long_log(&self) -> bool {
        let State { log, manifest, .. } = &*self.state();
        log.end().0 - log.start().0 >= manifest.log_share_bytes()
    }

    /// Makes a checkpoint, and gives back the log's space beyond that share.
    pub fn shorten_log(&self) -> Result<(), Error> {
        self.checkpoint()?;
        let State { log, manifest, .. } = &mut *self.state();
        log.shrink(manifest.log_share_bytes());
        Ok(())
    }

    /// The same as [`Self::checkpoint`], with the log starting again at `start`.
    pub(super) fn checkpoint_at(&self, start: LogPosition) -> Result<(), Error> {
        self.checkpoint_and(|log| log.restart(start))
    }

    pub(super) fn close(&self) -> Result<(), Error> {
        self.checkpoint_and(Log::close)
    }

    fn checkpoint_and(
        &self,
        finish: impl FnOnce(&mut Log) -> Result<(), storage_wal::Error>,
    ) -> Result<(), Error> {
        self.sync_files()?;
        let State { log, manifest, .. } = &mut *self.state();
        manifest.renew(self.store().files(), log)?;
        finish(log)?;
        manifest.file.note_flushed(log);
        Ok(())
    }

    pub(super) fn sync_files(&self) -> Result<(), Error> {
        let state = &mut *self.state();
        state.dirty.write_all(&mut state.log)?;
        if state.dirty.unsynced.is_empty() && !state.has_removed_files {
            return Ok(());
        }
        state.manifest.is_outdated = true;
        (std::mem::take(&mut state.dirty.unsynced).into_values())
            .try_for_each(|file| Ok(file.fork.sync()?))
            .and_then(|()| self.store().files().sync_names(FileNumber::FOLDER))
            .inspect_err(|error| state.log.stop(error))?;
        state.has_removed_files = false;
        Ok(())
    }
}
