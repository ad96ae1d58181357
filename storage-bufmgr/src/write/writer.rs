//! The writer's turn: everything that changes a store.

use std::cell::{RefCell, RefMut};
use std::sync::Arc;

use parking_lot::MutexGuard;
use storage_page::{BlockNumber, BlockRange, LogPosition, Page};
use storage_smgr::{FileError, Fork};
use storage_wal::Log;

use super::dirty::DirtyPages;
use super::draft::install;
use super::record::{self, Target};
use crate::{Draft, Error, FileNumber, PendingPin, Pin, PoolFile, ResourceOwner, Store, Strategy};

/// The most pages in one change. The smallest pool has room for that many.
pub const PAGES_PER_CHANGE_MAX: usize = 8;

#[derive(Debug)]
pub(super) struct State {
    pub log: Log,
    pub dirty: DirtyPages,
    has_removed_files: bool,
}

impl State {
    pub fn new(log: Log, dirty: DirtyPages) -> Self {
        Self {
            log,
            dirty,
            has_removed_files: false,
        }
    }

    /// Writes dirty pages back if there are too many, as there can be just after a change.
    #[inline]
    pub fn make_room(&mut self) -> Result<(), Error> {
        self.dirty.make_room(&mut self.log)
    }

    /// Returns once none of these pages is being written back.
    #[inline]
    pub fn wait_for(&mut self, drafts: &[Draft<'_>]) -> Result<(), Error> {
        match drafts.iter().any(Draft::is_being_written) {
            true => self.dirty.wait(&mut self.log),
            false => Ok(()),
        }
    }

    fn discard(&mut self, file: &PoolFile, first: BlockNumber) {
        self.dirty.discard(file, first, &mut self.log);
    }
}

/// The sole right to change a [`Store`], until it is dropped.
///
/// Since nobody else changes pages, what the writer has read stays true until it applies a draft. It
/// must not hold that page's content lock while it does so.
#[derive(Debug)]
pub struct Writer<'store> {
    store: &'store Store,
    owner: ResourceOwner,
    state: MutexGuard<'store, RefCell<State>>,
}

impl<'store> Writer<'store> {
    pub(super) fn new(store: &'store Store, state: MutexGuard<'store, RefCell<State>>) -> Self {
        Self {
            store,
            owner: ResourceOwner::for_writer(store.pool()),
            state,
        }
    }

    /// The store that it changes.
    pub fn store(&self) -> &'store Store {
        self.store
    }

    /// The owner for its pins and streams.
    #[inline]
    pub fn owner(&self) -> &ResourceOwner {
        &self.owner
    }

    /// A draft of a page.
    pub fn edit<'a>(&'a self, file: &'a PoolFile, block: BlockNumber) -> Result<Draft<'a>, Error> {
        self.state().make_room()?;
        Ok(Draft::copy_of(
            self.owner.read(file, block, Strategy::Normal)?,
            false,
        ))
    }

    /// A draft of a page that a pass over its relation has reached, and will not come back to soon.
    /// It is written back early, so that a stream under [`Strategy::BulkRead`] keeps to its ring.
    pub fn edit_streamed<'a>(&'a self, pin: Pin<'a>) -> Draft<'a> {
        Draft::copy_of(pin, true)
    }

    /// An all-zero draft, to replace whatever `block` holds. A fork that ends before it is extended
    /// now, with all-zero pages that stay even if the draft is dropped.
    pub fn blank<'a>(&'a self, file: &'a PoolFile, block: BlockNumber) -> Result<Draft<'a>, Error> {
        self.blank_under(file, block, Strategy::Normal)
    }

    /// The same for one of many pages that are written in a row, through the writer's ring.
    pub fn blank_streamed<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
    ) -> Result<Draft<'a>, Error> {
        self.blank_under(file, block, Strategy::BulkRead)
    }

    /// A draft of a page of a fork that grows on demand: [blank](Self::blank) if it ends before `block`.
    pub fn edit_or_blank<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
    ) -> Result<Draft<'a>, Error> {
        match block.0 < file.block_count()? {
            true => self.edit(file, block),
            false => self.blank(file, block),
        }
    }

    /// A [blank](Self::blank) draft of a new last page.
    pub fn append<'a>(&'a self, file: &'a PoolFile) -> Result<Draft<'a>, Error> {
        self.blank(file, BlockNumber(file.block_count()?))
    }

    fn blank_under<'a>(
        &'a self,
        file: &'a PoolFile,
        block: BlockNumber,
        strategy: Strategy,
    ) -> Result<Draft<'a>, Error> {
        if block.0 >= file.block_count()? {
            self.require_running()?;
            self.state().dirty.note_changed(file);
            file.fork.extend(block.plus(1).0)?;
        }
        self.state().make_room()?;
        let is_streamed: bool = strategy != Strategy::Normal;
        Ok(Draft::blank(
            self.owner.reserve(file, block, strategy)?,
            is_streamed,
        ))
    }

    /// Logs the drafts as one record and puts them in their pages' places. Readers, and recovery,
    /// see all of them or none. After an error nothing has changed.
    ///
    /// # Panics
    ///
    /// With more than [`PAGES_PER_CHANGE_MAX`] drafts, two of one page, or one whose page has changed
    /// since it was copied.
    pub fn apply<'a>(&self, drafts: impl IntoIterator<Item = Draft<'a>>) -> Result<(), Error> {
        let drafts: &mut [Draft<'a>] = &mut smallvec::SmallVec::<[Draft<'a>; 4]>::from_iter(drafts);
        let state: &mut State = &mut *self.prepare(drafts)?;
        log_drafts(&mut state.log, drafts)?;
        publish(state, drafts);
        Ok(())
    }

    /// Like [`Self::apply`], but nobody sees the change until it and all before it are durable.
    ///
    /// If the error is a failure to flush, recovery decides whether the change happened, and writing
    /// stops until then.
    pub fn apply_durably(&self, mut draft: Draft<'_>) -> Result<(), Error> {
        let drafts: &mut [Draft<'_>] = std::slice::from_mut(&mut draft);
        let state: &mut State = &mut *self.prepare(drafts)?;
        // A full disk most likely shows here, where it still leaves no doubt.
        state.log.write()?;
        log_drafts(&mut state.log, drafts)?;
        (state.log.flush(state.log.end())).inspect_err(|error| state.log.stop(error))?;
        publish(state, drafts);
        Ok(())
    }

    /// Applies a draft with no log record, for a relation that a crash would discard anyway. Before
    /// that stops being so, the page must be given to [`Self::log_image`].
    pub fn apply_unlogged(&self, mut draft: Draft<'_>) -> Result<(), Error> {
        draft.set_log_position(LogPosition::default());
        let drafts: &[Draft<'_>] = std::slice::from_ref(&draft);
        publish(&mut *self.prepare(drafts)?, drafts);
        Ok(())
    }

    /// Logs a page as it is.
    pub fn log_image(&self, pin: &Pin<'_>) -> Result<(), Error> {
        let target: Target = target_of(pin.file, pin.block());
        let encode = |out: &mut Vec<u8>| record::encode_page(target, None, &pin.lock_shared(), out);
        let state: &mut State = &mut *self.prepare(&[])?;
        state.dirty.note_changed(pin.file);
        state.log.append(encode)?;
        Ok(())
    }

    /// Makes a relation's main fork, empty. Its other forks appear when they are first extended.
    pub fn create(&self, number: FileNumber) -> Result<PoolFile, Error> {
        let file: PoolFile = self.store.file(number, Fork::Main);
        let target: Target = target_of(&file, BlockNumber(0));
        (self.prepare(&[])?.log).append(|out| record::encode_creation(target, out))?;
        self.cut_off(&file, 0)?;
        Ok(file)
    }

    /// Cuts a fork off after `blocks`, durably. Nobody may be reading beyond that. After a failure or a
    /// crash, each of the later pages is gone, all zeros, or as it was.
    pub fn truncate(&self, file: &PoolFile, blocks: u32) -> Result<(), Error> {
        // Replaying changes to those pages would take back the space, which may be in other use by then.
        self.checkpoint()?;
        self.cut_off(file, blocks)?;
        self.sync_files(&mut self.state())
    }

    pub(super) fn cut_off(&self, file: &PoolFile, blocks: u32) -> Result<(), Error> {
        self.state().dirty.note_changed(file);
        file.fork.create()?;
        self.state().discard(file, BlockNumber(blocks));
        let old_blocks: u32 = file.block_count()?;
        let result: Result<(), FileError> = file.fork.truncate(blocks);
        // Cached copies would come back to life when the fork grows again.
        let lost: BlockRange = BlockRange::new(file.block_count()?, old_blocks);
        for pin in lost.filter_map(|block| self.owner.pin_cached(file, block, Strategy::BulkRead)) {
            install(&[Draft::blank(PendingPin(pin), false)]);
        }
        Ok(result?)
    }

    /// Removes all forks of relations that nobody will use again. This is not logged, so a crash can
    /// bring them back: whoever keeps the list of relations removes the strays after recovery.
    pub fn remove(&self, numbers: &[FileNumber]) -> Result<(), Error> {
        let mut is_in_log: bool = false;
        for (&number, fork) in numbers
            .iter()
            .flat_map(|number| Fork::ALL.map(|fork| (number, fork)))
        {
            let file: PoolFile = self.store.file(number, fork);
            let state: &mut State = &mut self.state();
            state.log.require_running()?;
            state.has_removed_files = true;
            state.discard(&file, BlockNumber(0));
            is_in_log |= state.dirty.unsynced.remove(&file.id).is_some();
            (self.store.pool()).forget(&self.store.folder().join(number.path()), fork);
            file.fork.remove()?;
        }
        // As for a truncation. But on a full disk, the checkpoint may need that space first.
        if is_in_log {
            self.checkpoint()?;
        }
        Ok(())
    }

    /// Brings the files up to date, durably, and empties the log.
    pub fn checkpoint(&self) -> Result<(), Error> {
        let state: &mut State = &mut self.state();
        self.sync_files(state)?;
        Ok(state.log.restart(state.log.end())?)
    }

    pub(super) fn close(&self) -> Result<(), Error> {
        let state: &mut State = &mut self.state();
        self.sync_files(state)?;
        Ok(state.log.close()?)
    }

    pub(super) fn sync_files(&self, state: &mut State) -> Result<(), Error> {
        state.dirty.write_all(&mut state.log)?;
        if state.dirty.unsynced.is_empty() && !state.has_removed_files {
            return Ok(());
        }
        (std::mem::take(&mut state.dirty.unsynced).into_values())
            .try_for_each(|file: PoolFile| Ok(file.fork.sync()?))
            .and_then(|()| self.store.sync_names())
            .inspect_err(|error: &Error| state.log.stop(error))?;
        state.has_removed_files = false;
        Ok(())
    }

    /// Fails if writing has stopped, as it does for good after a failed sync.
    pub fn require_running(&self) -> Result<(), Error> {
        Ok(self.state().log.require_running()?)
    }

    /// Does whatever writing has to come before one more change, to these pages.
    fn prepare(&self, drafts: &[Draft<'_>]) -> Result<RefMut<'_, State>, Error> {
        let is_own =
            |draft: &Draft<'_>| Arc::ptr_eq(draft.pin.0.owner.frames(), self.owner.frames());
        assert!(drafts.iter().all(is_own), "a draft is from another pool");
        let log_bytes = |log: &Log| log.end().0 - log.start().0;
        if log_bytes(&self.state().log) >= self.store.settings.log_bytes_max {
            self.checkpoint()?;
        }
        let mut state: RefMut<'_, State> = self.state();
        state.make_room()?;
        state.wait_for(drafts)?;
        Ok(state)
    }

    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.state.borrow_mut()
    }
}

fn log_drafts(log: &mut Log, drafts: &mut [Draft<'_>]) -> Result<(), Error> {
    assert!(
        drafts.len() <= PAGES_PER_CHANGE_MAX,
        "a change has too many pages"
    );
    for (position, draft) in drafts.iter().enumerate() {
        let is_twin = |other: &Draft<'_>| other.pin.0.frame_id == draft.pin.0.frame_id;
        assert!(
            !drafts[..position].iter().any(is_twin),
            "two drafts of one page"
        );
    }
    let checkpoint: LogPosition = log.start();
    let encode = |draft: &Draft<'_>, out: &mut Vec<u8>| {
        draft.with_original(|old: Option<&Page>| {
            let old: Option<&Page> = old.filter(|old| old.log_position() > checkpoint);
            record::encode_page(target_of(draft.file(), draft.block()), old, draft, out);
        })
    };
    let end: LogPosition = log.append(|out| drafts.iter().for_each(|draft| encode(draft, out)))?;
    drafts
        .iter_mut()
        .for_each(|draft| draft.set_log_position(end));
    Ok(())
}

pub(super) fn publish(state: &mut State, drafts: &[Draft<'_>]) {
    install(drafts);
    drafts.iter().for_each(|draft| state.dirty.add(draft));
}

fn target_of(file: &PoolFile, block: BlockNumber) -> Target {
    let (file, fork) = file
        .logged_as
        .expect("the writer changes only files from its store");
    Target { file, fork, block }
}
