//! Changing files, which only a Millrace database does.
//!
//! The writer's threads and random numbers come from here too, so that a simulation can repeat itself.

use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use crate::{Caching, ReadFile};

/// The changing of a tree of files, from [`ReadFiles::writer`](crate::ReadFiles::writer). What is not
/// implemented is refused.
pub trait WriteFiles: Debug + Send + Sync {
    /// Opens a file for reading and writing. With `create`, an absent one is made, empty.
    fn open_writable(
        &self,
        _path: &Path,
        _caching: Caching,
        _create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        read_only()
    }

    /// Makes a file with no name, on the disk that holds `directory`. It is gone once it is closed.
    fn create_temporary(&self, _directory: &Path) -> io::Result<Arc<dyn WriteFile>> {
        read_only()
    }

    /// Makes a directory and any of its parents that are absent.
    fn create_directory(&self, _path: &Path) -> io::Result<()> {
        read_only()
    }

    /// Opens `directory` to its group as far as `model`, another directory or itself, is. It is closed to other users.
    fn copy_access(&self, _directory: &Path, _model: &Path) -> io::Result<()> {
        Ok(())
    }

    /// Removes a file.
    fn remove(&self, _path: &Path) -> io::Result<()> {
        read_only()
    }

    /// Makes the files that were created in a directory, or removed from it, stay so after a crash.
    fn sync_directory(&self, _path: &Path) -> io::Result<()> {
        read_only()
    }

    /// Runs `work` on another thread, or at any later time, or never. See [`Job`](crate::Job).
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        drop(std::thread::Builder::new().spawn(work));
    }

    /// A number that nobody can predict.
    fn random(&self) -> u64 {
        // Not the thread's generator, which an application may have seeded.
        RandomState::new().hash_one(())
    }
}

#[derive(Debug)]
pub(crate) struct ReadOnly;

impl WriteFiles for ReadOnly {}

impl dyn WriteFiles + '_ {
    /// [`WriteFiles::sync_directory`], where there is such a thing. Some file systems refuse the call.
    pub fn sync_names(&self, directory: &Path) -> io::Result<()> {
        match self.sync_directory(directory) {
            Err(cause)
                if cause.kind() == io::ErrorKind::InvalidInput
                    || Errno::from_io_error(&cause) == Some(Errno::BADF) =>
            {
                Ok(())
            }
            result => result,
        }
    }
}

fn read_only<T>() -> io::Result<T> {
    Err(io::ErrorKind::ReadOnlyFilesystem.into())
}

/// A file that is open for writing too.
pub trait WriteFile: ReadFile {
    /// Writes all of `bytes` at `offset`. After a failure, any part of them may have been written.
    fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Grows the file from `start` to `end` with zeros, so that writing there cannot find the disk full.
    fn allocate(&self, _start: u64, end: u64) -> io::Result<()> {
        self.resize(end)
    }

    /// Cuts the file off, or grows it with zeros.
    fn resize(&self, length: u64) -> io::Result<()>;

    /// Hints that these bytes are finished, so that the device can take them before [`Self::sync`].
    fn start_sync(&self, _offset: u64, _length: u64) {}

    /// Hints that these bytes, which are durable, will not be read again.
    fn evict(&self, _offset: u64, _length: u64) {}

    /// Returns once its bytes and length would survive a power failure.
    fn sync(&self) -> io::Result<()>;
}
