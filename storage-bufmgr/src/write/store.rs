//! A folder of relation files with a log, and its life from recovery to the last checkpoint.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use storage_page::LogPosition;
use storage_smgr::{Caching, FileError, Fork, LockMode, ReadFile, ReadFiles, WriteFile};
use storage_wal::{Log, ManifestFile};

use super::checkpoint::Manifest;
use super::dirty::DirtyPages;
use super::files::write_error;
use super::verify::Logged;
use super::writer::State;
use crate::{BufferPool, Error, FileNumber, PoolFile, StoreFiles, Writer};

/// Below this size a pool has to keep more of its frames free, for the pages of one change.
const SMALL_POOL_PAGES: usize = 128;

/// How a [`Store`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreSettings {
    /// The size of the log at which a checkpoint empties it. It bounds the time of recovery too.
    pub log_bytes_max: u64,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            log_bytes_max: 256 << 20,
        }
    }
}

/// Relation files whose changes survive a crash, and whose damage is noticed. Only one can be open for a
/// folder, and nobody else may write to the files.
///
/// Dropping a store without [`Self::close`] is as a crash: the next opening replays the log.
#[derive(Debug)]
pub struct Store {
    files: StoreFiles,
    pub(super) settings: StoreSettings,
    state: Mutex<RefCell<State>>,
    /// Declared last, so that it outlasts every write.
    lock: Mutex<Option<Arc<dyn WriteFile>>>,
}

impl Store {
    /// Makes an empty store in `folder`, unless there is one.
    ///
    /// # Panics
    ///
    /// If the pool's storage is not `writable`, or the pool has been given to another store, as does [`Self::open`].
    pub fn create(folder: &Path, pool: BufferPool, settings: StoreSettings) -> Result<Self, Error> {
        let files = StoreFiles::new(folder, pool);
        let (file_system, relations) = (files.file_system(), folder.join(FileNumber::FOLDER));
        (file_system.writer().create_directory(&relations)).map_err(write_error(&relations))?;
        let exists = || Error::StoreExists {
            folder: folder.to_owned(),
        };
        if !files.list()?.is_empty() {
            return Err(exists());
        }
        let (lock, path) = (lock(&files, true)?, folder.join(StoreFiles::LOG));
        // A creation that was interrupted before it wrote the log's header can be done again.
        let mut header = [0; 8];
        lock.read_fully(&mut header, 0)
            .map_err(write_error(&path))?;
        if header != [0; 8] {
            return Err(exists());
        }
        (file_system.writer().copy_access(&relations, folder)).map_err(write_error(&relations))?;
        let log = Log::create(file_system, &path)?;
        let store = Self::new(files, settings, log, lock)?;
        store.writer().checkpoint()?;
        Ok(store)
    }

    /// Opens the store in `folder`, and replays its log if it was not closed. One in format 1 is read from
    /// end to end, once, to give it a manifest.
    ///
    /// If a file is missing, cut or from another moment, or the log has lost durable records, this fails
    /// and changes nothing.
    pub fn open(folder: &Path, pool: BufferPool, settings: StoreSettings) -> Result<Self, Error> {
        let files = StoreFiles::new(folder, pool);
        let lock = lock(&files, false)?;
        let mut log = Log::open(files.file_system(), &folder.join(StoreFiles::LOG))?;
        let flushed = files.read_manifest(log.status())?;
        let (listed, mut logged) = (files.list()?, None);
        if !log.status().is_closed {
            let mut records = log.records()?;
            records.require(flushed.unwrap_or_default());
            files.verify_unclosed(&listed, logged.insert(Logged::read(records)?))?;
            for (&(number, fork), &last_segment) in &listed {
                files.file(number, fork).fork.repair(last_segment)?;
            }
        } else if flushed.is_some() {
            files.verify_closed(&listed, log.start())?;
        }
        if flushed.is_none() {
            (listed.keys()).try_for_each(|&name| files.adopt(name).map(drop))?;
        }

        let end = logged.as_ref().map_or(log.start(), |logged| logged.end);
        let store = Self::new(files, settings, log, lock)?;
        let writer = store.writer();
        if let Some(logged) = &logged {
            writer.replay(listed.into_keys(), logged)?;
        }
        // Each opening starts later than the one before, by which a log from before it is known.
        writer.checkpoint_at(LogPosition(end.0 + 1))?;
        drop(writer);
        Ok(store)
    }

    /// Whether the store in `folder` was not closed. If it was, [`StoreFiles`] can read it, as can any pool.
    pub fn needs_recovery(file_system: &dyn ReadFiles, folder: &Path) -> Result<bool, Error> {
        Ok(!Log::is_closed(file_system, &folder.join(StoreFiles::LOG))?)
    }

    fn new(
        files: StoreFiles,
        settings: StoreSettings,
        mut log: Log,
        lock: Arc<dyn WriteFile>,
    ) -> Result<Self, Error> {
        let path = files.folder.join(StoreFiles::MANIFEST);
        let file = ManifestFile::open(files.file_system(), &path)?;
        let is_new = log.status().manifest.is_none();
        if is_new {
            files.sync_names("")?;
        }
        let (manifest, pool) = (Manifest::new(file, &files, is_new), &files.pool);
        assert!(
            pool.settings().storage.writable,
            "a store needs a writable pool"
        );
        let is_taken: bool = pool.0.has_store.swap(true, Ordering::Relaxed);
        assert!(!is_taken, "a pool can have only one writer");
        log.write_in_background(Arc::clone(&pool.settings().storage.file_system));
        let pages: usize = pool.settings().pages;
        let share: usize = if pages < SMALL_POOL_PAGES { 4 } else { 2 };
        let limit: usize = pool.grant_budget(pages / share).max(2);
        // The writer's ring has an eighth of the pool, and needs some of that for looking ahead.
        let streamed_limit: usize = (pages / 10).min(limit / 2);
        let dirty: DirtyPages = DirtyPages::new(pool, limit, streamed_limit);
        Ok(Self {
            files,
            settings,
            state: Mutex::new(RefCell::new(State::new(log, manifest, dirty))),
            lock: Mutex::new(Some(lock)),
        })
    }

    /// The pool that its pages go through.
    pub fn pool(&self) -> &BufferPool {
        &self.files.pool
    }

    /// The folder that it is in.
    pub fn folder(&self) -> &Path {
        &self.files.folder
    }

    /// Its relation files.
    pub fn files(&self) -> &StoreFiles {
        &self.files
    }

    /// One fork, to read or change. No file is touched yet.
    pub fn file(&self, number: FileNumber, fork: Fork) -> PoolFile {
        self.files.file(number, fork)
    }

    /// Waits for the writer's turn.
    pub fn writer(&self) -> Writer<'_> {
        Writer::new(self, self.state.lock())
    }

    /// The writer, unless someone has it.
    pub fn try_writer(&self) -> Option<Writer<'_>> {
        Some(Writer::new(self, self.state.try_lock()?))
    }

    /// The writer, unless someone still has it after `patience`.
    pub fn writer_within(&self, patience: Duration) -> Option<Writer<'_>> {
        Some(Writer::new(self, self.state.try_lock_for(patience)?))
    }

    /// Notes beside the manifest how far the log is durable. If someone has the writer, its next change will.
    pub fn note_flushed(&self) {
        if let Some(state) = self.state.try_lock() {
            let State { log, manifest, .. } = &mut *state.borrow_mut();
            manifest.file.note_flushed(log);
        }
    }

    /// The relations that have files.
    pub fn file_numbers(&self) -> Result<Vec<FileNumber>, Error> {
        let mut numbers: Vec<FileNumber> =
            self.files.list()?.into_keys().map(|key| key.0).collect();
        numbers.dedup();
        Ok(numbers)
    }

    /// Brings the files up to date, marks the log as closed, and lets others open the store. Nothing can be
    /// changed afterwards.
    pub fn close(&self) -> Result<(), Error> {
        self.writer().close()?;
        *self.lock.lock() = None;
        Ok(())
    }
}

/// Keeps other writers out, for as long as the result lives.
fn lock(files: &StoreFiles, create: bool) -> Result<Arc<dyn WriteFile>, Error> {
    let path = files.folder.join(StoreFiles::LOG);
    let file = match (files.file_system())
        .writer()
        .open_writable(&path, Caching::Buffered, create)
    {
        Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => {
            return Err(FileError::Missing { path }.into());
        }
        opened => opened.map_err(write_error(&path))?,
    };
    match (<dyn ReadFile>::acquire_soon(&*file, LockMode::Exclusive)).map_err(write_error(&path))? {
        true => Ok(file),
        false => Err(Error::StoreInUse {
            folder: files.folder.clone(),
        }),
    }
}
