//! A disk that answers like a cloud volume.
//!
//! Each read sleeps on the thread that makes it. io_uring would read past the sleep, so the files
//! keep their descriptors to themselves, and that method is left out. They take no advice either.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use storage_smgr::{Caching, File, FileSystem, OsFileSystem};

const LATENCY: Duration = Duration::from_millis(1);

/// The operating system's files, read-only, with a delay before every read.
#[derive(Debug)]
pub struct SlowDisk;

#[derive(Debug)]
struct SlowFile(Arc<dyn File>);

impl FileSystem for SlowDisk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(SlowFile(OsFileSystem.open(path, caching)?)))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        OsFileSystem.length(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(directory)
    }
}

impl File for SlowFile {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        std::thread::sleep(LATENCY);
        self.0.read_at(buffers, offset)
    }
}
