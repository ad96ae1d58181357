//! The seam between the engine and the operating system.
//!
//! Everything above reaches a database's files through these two traits, so that a test can put a
//! slow, failing or simulated disk under the real engine. One that only reads leaves out the rest.
//!
//! The writer's threads and random numbers come from here too, so that a simulation can repeat itself.

use std::ffi::OsString;
use std::fmt::Debug;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IoSliceMut};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::Errno;

/// Whether reads go through the kernel's page cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caching {
    /// Through the page cache, with the kernel's own read-ahead.
    #[default]
    Buffered,
    /// Straight from the device, into memory aligned to 4,096 bytes.
    Direct,
}

/// A place where files live.
pub trait FileSystem: Debug + Send + Sync {
    /// Opens a file for reading.
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn File>>;

    /// A file's length in bytes.
    fn length(&self, path: &Path) -> io::Result<u64>;

    /// The names in a directory, in any order.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;

    /// Opens a file for reading and writing. With `create`, an absent one is made, empty.
    fn open_writable(
        &self,
        _path: &Path,
        _caching: Caching,
        _create: bool,
    ) -> io::Result<Arc<dyn File>> {
        read_only()
    }

    /// Makes a file with no name, on the disk that holds `directory`. It is gone once it is closed.
    fn create_temporary(&self, _directory: &Path) -> io::Result<Arc<dyn File>> {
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

impl dyn FileSystem + '_ {
    /// [`FileSystem::sync_directory`], where there is such a thing. Some file systems refuse the call.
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

/// Whom a lock on a file keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Only those who want it exclusively.
    Shared,
    /// Everyone.
    Exclusive,
}

/// An open file.
pub trait File: Debug + Send + Sync {
    /// Reads into `buffers`, in order, from `offset`. May read less than they hold.
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize>;

    /// Like [`Self::read_at`] for a buffered file, but takes only what the kernel's cache has. If that is
    /// nothing, it fails with [`io::ErrorKind::WouldBlock`].
    fn read_cached(&self, _buffers: &mut [IoSliceMut<'_>], _offset: u64) -> io::Result<usize> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// How much of this range the kernel's cache has or is reading, counted in the kernel's whole pages.
    fn cached_bytes(&self, _offset: u64, _length: u64) -> io::Result<u64> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Hints that these bytes will be read soon.
    fn advise(&self, _offset: u64, _length: u64) {}

    /// The descriptor on which io_uring may read without calling [`Self::read_at`].
    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    /// Sees the result of each read made on [`Self::descriptor`], and may shorten or fail it.
    fn filter_result(&self, _offset: u64, result: io::Result<usize>) -> io::Result<usize> {
        result
    }

    /// Reads until `buffer` is full or the file ends, and says how far that was.
    fn read_fully(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled: usize = 0;
        while filled < buffer.len() {
            let rest: IoSliceMut<'_> = IoSliceMut::new(&mut buffer[filled..]);
            match self.read_at(&mut [rest], offset + filled as u64) {
                Ok(0) => break,
                Ok(more) => filled += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(filled)
    }

    /// Writes all of `bytes` at `offset`. After a failure, any part of them may have been written.
    fn write_fully(&self, _bytes: &[u8], _offset: u64) -> io::Result<()> {
        read_only()
    }

    /// Grows the file from `start` to `end` with zeros, so that writing there cannot find the disk full.
    fn allocate(&self, _start: u64, end: u64) -> io::Result<()> {
        self.resize(end)
    }

    /// Cuts the file off, or grows it with zeros.
    fn resize(&self, _length: u64) -> io::Result<()> {
        read_only()
    }

    /// Hints that these bytes are finished, so that the device can take them before [`Self::sync`].
    fn start_sync(&self, _offset: u64, _length: u64) {}

    /// Hints that these bytes, which are durable, will not be read again.
    fn evict(&self, _offset: u64, _length: u64) {}

    /// Returns once its bytes and length would survive a power failure.
    fn sync(&self) -> io::Result<()> {
        read_only()
    }

    /// Locks the file until it is closed, or returns false if someone else's lock is in the way. On NFS,
    /// only a file that is open for writing can be locked exclusively.
    fn acquire(&self, _mode: LockMode) -> io::Result<bool> {
        Ok(true)
    }
}

impl dyn File + '_ {
    /// [`File::acquire`], tried for 200 ms. A process that is ending, or one between `fork` and `exec`,
    /// holds a lock for a moment longer than its owner meant to.
    pub fn acquire_soon(&self, mode: LockMode) -> io::Result<bool> {
        for _ in 0..20 {
            if self.acquire(mode)? {
                return Ok(true);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(false)
    }
}
