//! A database on a file system with the habits of NFS, SMB and FUSE.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::Path;
use std::sync::Arc;

use engine::{Database, Options, Query};
use rustix::io::Errno;
use storage_smgr::{Caching, LockMode, OsFileSystem, ReadFile, ReadFiles, WriteFile, WriteFiles};

/// It cannot sync a folder, and grants no exclusive lock on a file that is only open for reading.
#[derive(Debug)]
struct Remote;

#[derive(Debug)]
struct OpenForReading(Arc<dyn ReadFile>);

impl ReadFiles for Remote {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(OpenForReading(OsFileSystem.open(path, caching)?)))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        OsFileSystem.length(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(directory)
    }

    fn writer(&self) -> &dyn WriteFiles {
        self
    }
}

impl WriteFiles for Remote {
    fn open_writable(
        &self,
        path: &Path,
        caching: Caching,
        create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        OsFileSystem.open_writable(path, caching, create)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.create_directory(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.remove(path)
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Err(Errno::INVAL.into())
    }
}

impl ReadFile for OpenForReading {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffers, offset)
    }

    fn acquire(&self, mode: LockMode) -> io::Result<bool> {
        match mode {
            LockMode::Shared => self.0.acquire(mode),
            LockMode::Exclusive => Err(Errno::BADF.into()),
        }
    }
}

#[test]
fn it_is_made_written_and_read_there() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = Options::default();
    options.pool.storage.file_system = Arc::new(Remote);
    Database::create(folder.path(), options.clone())
        .unwrap()
        .close()
        .unwrap();

    let database = Database::open(folder.path(), options.clone()).unwrap();
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("t", "id int4").unwrap();
    table.insert(&[&1]).unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();

    options.read_only = true;
    let database = Database::open(folder.path(), options).unwrap();
    let snapshot = database.begin_read();
    let scan = snapshot.scan("t", &Query::new()).unwrap();
    assert_eq!(scan.count().unwrap(), 1);
}
