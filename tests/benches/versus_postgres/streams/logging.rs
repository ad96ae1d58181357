//! Logging an index that has just been built. PostgreSQL cannot be asked for that step alone.

use std::cell::OnceCell;
use std::fs;
use std::path::{Path, PathBuf};

use access_common::write::NewPages;
use access_common::{ReadOptions, RelationFile};
use engine::Options;
use storage_bufmgr::{FileNumber, Store, Writer};
use storage_readstream::{BufferPool, Fork, PoolFile, PoolSettings, ResourceOwner, prewarm};
use tempfile::TempDir;

use super::files::{self, EXTRA};
use super::sample::Sample;
use super::setup::{Setup, State};
use super::trial::{Runner, Subject};

/// The index whose pages are logged.
const INDEX: &str = "medium_created";
const NUMBER: FileNumber = FileNumber(16_384);

/// [`NewPages::finish`], on a fresh copy of a store for each run.
#[derive(Default)]
pub struct Logging {
    template: OnceCell<TempDir>,
}

fn writable_pool(options: &Options) -> BufferPool {
    let mut settings: PoolSettings = options.pool.clone();
    settings.storage.writable = true;
    BufferPool::new(settings).unwrap()
}

/// A closed store with the index in it.
fn build() -> TempDir {
    let folder: TempDir = files::scratch_folder();
    let options: Options = Options::default();
    let pool: BufferPool = writable_pool(&options);
    let store: Store = Store::create(folder.path(), pool, options.store).unwrap();
    let index: PathBuf = EXTRA.stopped.file(&files::segments(&EXTRA, INDEX)[0]);
    fs::copy(index, folder.path().join(NUMBER.path())).unwrap();
    store.writer().adopt(NUMBER).unwrap();
    store.close().unwrap();
    folder
}

fn log(folder: &Path, state: State, options: &Options) -> Sample {
    let pool: BufferPool = writable_pool(options);
    let store: Store = Store::open(folder, pool.clone(), options.store).unwrap();
    let mut reading: ReadOptions = ReadOptions::default();
    reading.mode = options.read_modes.nbtree;
    reading.stream = options.stream;
    let file: PoolFile = store.file(NUMBER, Fork::Main);
    let index: RelationFile = RelationFile::measure(&pool, file.clone(), reading.clone()).unwrap();
    if state == State::InPool {
        let owner: ResourceOwner = ResourceOwner::new(&pool, "prewarm");
        prewarm(
            reading.mode,
            &owner,
            &file,
            index.blocks_from(0),
            reading.stream,
        )
        .unwrap();
    }

    let mut sample: Sample = Sample::take(&pool, || {
        let writer: Writer<'_> = store.writer();
        NewPages::new(&writer, &index).finish().unwrap();
        // The system gets the last records too, but the device is not waited for.
        drop(writer.begin_flush().unwrap());
        String::new()
    });
    sample.answer = format!(
        "{} bytes of log",
        fs::metadata(folder.join("wal")).unwrap().len()
    );
    store.close().unwrap();
    sample
}

impl Subject for Logging {
    fn ours(&self, state: State, setup: &Setup) -> Runner<'_> {
        let template: &TempDir = self.template.get_or_init(build);
        let options: Options = setup.options(state);
        Box::new(move || {
            let copy: TempDir = files::restore(template.path(), state);
            log(copy.path(), state, &options)
        })
    }
}
