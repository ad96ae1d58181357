//! A Millrace database as all its transactions share it.
//!
//! ```text
//! millrace   the format's version; also what processes lock
//! wal        the log
//! manifest   the length of each relation file, and the hashes of its pages
//! base/1-3   the catalog, its TOAST table and that table's index
//! base/4     the counters, and the outcomes of transactions
//! base/N     the users' relations, from 16384 on
//! ```
//!
//! Opened for writing it is a [`Store`]. Opened for reading it is only files, which are recovered first
//! if the last writer did not close them.

pub(crate) mod column;
pub(crate) mod folder;
mod marker;
mod open;
pub(crate) mod outcomes;
mod relation_rows;
pub(crate) mod relations;
pub(crate) mod snapshot;
mod source;

use std::path::Path;
use std::sync::Arc;

use access_common::{ReadOptions, RelationFile};
use catalog::{DatabaseEntry, Encoding, Oid, Version};
use parking_lot::Mutex;
use storage_bufmgr::{FileNumber, Store, StoreFiles, StoreSettings};
use storage_readstream::{BufferPool, Fork, PoolFile, PoolSettings};

use crate::write::WriterState;
use crate::{Error, Options};
use folder::Folder;
use outcomes::{Counters, Outcomes};
use relations::{Definition, Relations};
use snapshot::Snapshots;

/// That of the only database in a folder.
const DATABASE_NAME: &str = "millrace";

#[derive(Debug)]
pub(crate) struct Embedded {
    pub entry: DatabaseEntry,
    pub pool: BufferPool,
    pub outcomes: Arc<Outcomes>,
    pub snapshots: Snapshots,
    pub writing: Option<Writing>,
    /// Of a database that is only read, unless it is in format 1.
    read_only_files: Option<StoreFiles>,
    /// Declared last, so that its lock outlasts the files.
    folder: Folder,
}

/// What only a writable database has.
#[derive(Debug)]
pub(crate) struct Writing {
    pub store: Store,
    /// Whoever has the store's writer has this too.
    pub state: Mutex<WriterState>,
    pub writer_thread: Mutex<Option<std::thread::ThreadId>>,
}

impl Embedded {
    /// Opens the files in `folder`, in the mode that it is locked for. The catalog has only its own
    /// entries so far.
    pub fn open(mut folder: Folder, options: &Options) -> Result<Self, Error> {
        let pool: BufferPool = new_pool(&folder, options)?;
        let (mut store, mut read_only_files) = (None, None);
        if folder.is_writable() {
            store = Some(Store::open(folder.path(), pool.clone(), options.store)?);
            folder.mark_migrated()?;
        } else {
            read_only_files = StoreFiles::open(folder.path(), pool.clone())?;
        }
        let files = store
            .as_ref()
            .map(Store::files)
            .or(read_only_files.as_ref());
        let file = open_file(&pool, files, folder.path(), outcomes::FILE, Fork::Main);
        let outcomes: Arc<Outcomes> = Arc::new(Outcomes::open(&pool, file)?);
        let counters: Counters = outcomes.read_counters()?;
        Ok(Self {
            entry: DatabaseEntry {
                oid: Oid(0),
                name: DATABASE_NAME.to_owned(),
                stored_name: DATABASE_NAME.into(),
                encoding: Encoding::UTF8,
                is_template: false,
                allows_connections: true,
                ages: None,
                tablespace: Oid(0),
                version: Version::NEWEST,
                directory: folder.path().to_owned(),
            },
            snapshots: Snapshots::new(Relations::built_in(), counters.ended_before()),
            writing: store.map(|store: Store| Writing {
                store,
                state: Mutex::new(WriterState::new(counters)),
                writer_thread: Mutex::new(None),
            }),
            pool,
            outcomes,
            read_only_files,
            folder,
        })
    }

    /// Makes the files of an empty database in `folder`.
    pub fn create(folder: &Folder, options: &Options) -> Result<(), Error> {
        Self::create_unmarked(folder, options)?;
        folder.mark_complete()
    }

    /// The same, but until [`Self::mark_complete`] nobody else takes them for a database.
    pub fn create_unmarked(folder: &Folder, options: &Options) -> Result<(), Error> {
        // With no checkpoint on the way, the log's start tells an interrupted creation from a used database.
        let settings = StoreSettings::default();
        let store = Store::create(folder.path(), new_pool(folder, options)?, settings)?;
        Outcomes::create(&store.writer())?;
        crate::write::create_built_in(&store, options)?;
        Ok(store.close()?)
    }

    pub fn mark_complete(&self) -> Result<(), Error> {
        self.folder.mark_complete()
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, definition: &Definition, fork: Fork) -> PoolFile {
        let written = self.writing.as_ref().map(|writing| writing.store.files());
        let files = written.or(self.read_only_files.as_ref());
        open_file(&self.pool, files, self.path(), definition.file, fork)
    }

    /// A relation's main fork, for a reader. The file is not truncated while this lives.
    pub fn open_main(
        &self,
        definition: &Definition,
        options: ReadOptions,
    ) -> Result<RelationFile, access_common::Error> {
        let lease: Arc<()> = definition.readers.lock().clone();
        let main: RelationFile =
            RelationFile::measure(&self.pool, self.file(definition, Fork::Main), options)?;
        Ok(main.holding(lease).settled(self.writing.is_none()))
    }
}

fn new_pool(folder: &Folder, options: &Options) -> Result<BufferPool, Error> {
    let mut settings: PoolSettings = options.pool.clone();
    settings.verify_checksums = true;
    settings.storage.segment_blocks = folder.segment_blocks();
    settings.storage.writable = folder.is_writable();
    Ok(BufferPool::new(settings)?)
}

fn open_file(
    pool: &BufferPool,
    files: Option<&StoreFiles>,
    folder: &Path,
    number: FileNumber,
    fork: Fork,
) -> PoolFile {
    match files {
        Some(files) => files.file(number, fork),
        None => pool.open(&folder.join(number.path()), fork),
    }
}
