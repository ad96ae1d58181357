//! The writer's turn, and the changes that it makes to pages.

use std::cell::{RefCell, RefMut};
use std::sync::Arc;

use parking_lot::MutexGuard;
use storage_page::{BlockNumber, LogPosition, Page, PageError};
use storage_wal::Log;

use super::checkpoint::Manifest;
use super::dirty::DirtyPages;
use super::draft::install;
use super::record::{self, Target};
use crate::{Draft, Error, Pin, PoolFile, ResourceOwner, Store, Strategy};

/// The most pages in one change. The smallest pool has room for that many.
pub const PAGES_PER_CHANGE_MAX: usize = 8;

#[derive(Debug)]
pub(super) struct State {
    pub log: Log,
    pub manifest: Manifest,
    pub dirty: DirtyPages,
    pub has_removed_files: bool,
}

impl State {
    pub fn new(log: Log, manifest: Manifest, dirty: DirtyPages) -> Self {
        Self {
            log,
            manifest,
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
            true => self.dirty.wait(),
            false => Ok(()),
        }
    }

    pub fn discard(&mut self, file: &PoolFile, first: BlockNumber) {
        self.dirty.discard(file, first);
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
        // The pool may still have a page that was cut off.
        if block.0 >= file.block_count()? {
            let page_error = PageError::Content("it is needed, but the file ends before it");
            return Err(file.damage(block, page_error));
        }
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
        let old_blocks = file.block_count()?;
        if block.0 >= old_blocks {
            let blocks = block.plus(1).0;
            self.require_running()?;
            self.state().manifest.reserve(old_blocks, blocks)?;
            self.state().dirty.note_changed(file);
            file.fork.extend(blocks)?;
            file.hashes().resize(blocks);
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
    /// After [`Error::InDoubt`], recovery decides whether the change happened, and writing stops until then.
    pub fn apply_durably(&self, mut draft: Draft<'_>) -> Result<(), Error> {
        let drafts: &mut [Draft<'_>] = std::slice::from_mut(&mut draft);
        let state: &mut State = &mut *self.prepare(drafts)?;
        // A full disk most likely shows here, where it still leaves no doubt.
        state.log.write()?;
        log_drafts(&mut state.log, drafts)?;
        (state.log.flush(state.log.end()))
            .inspect_err(|error| state.log.stop(error))
            .map_err(|error| Error::InDoubt(Box::new(error)))?;
        state.manifest.file.note_flushed(&state.log);
        publish(state, drafts);
        Ok(())
    }

    /// Applies a draft with no log record, for a relation that a crash would discard anyway. Before
    /// that stops being so, the page must be given to [`Self::log_image`].
    pub fn apply_unlogged(&self, mut draft: Draft<'_>) -> Result<(), Error> {
        let drafts = std::slice::from_mut(&mut draft);
        let state = &mut *self.prepare(drafts)?;
        // Recovery looks at one page of each fork, and must know whether that may have changed.
        match (state.manifest).is_verified_by(drafts[0].file().name(), drafts[0].block()) {
            true => log_drafts(&mut state.log, drafts)?,
            false => drafts[0].set_log_position(LogPosition::default()),
        }
        publish(state, drafts);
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

    /// Fails if writing has stopped, as it does for good after a failed sync.
    pub fn require_running(&self) -> Result<(), Error> {
        Ok(self.state().log.require_running()?)
    }

    /// Does whatever writing has to come before one more change, to these pages.
    pub(super) fn prepare(&self, drafts: &[Draft<'_>]) -> Result<RefMut<'_, State>, Error> {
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
        let State { log, manifest, .. } = &mut *state;
        manifest.file.note_flushed(log);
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
    drafts
        .iter()
        .for_each(|draft| state.dirty.add(&draft.pin.0, draft.is_streamed));
}

pub(super) fn target_of(file: &PoolFile, block: BlockNumber) -> Target {
    let (file, fork) = file.name();
    Target { file, fork, block }
}
