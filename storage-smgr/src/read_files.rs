//! Where files are read from: a folder, memory, an archive, or a test's slow and failing disk.
//!
//! Everything above reaches a database's files through these two traits. Three methods make a source,
//! and one a file; the others let the operating system's files be read faster.

use std::ffi::OsString;
use std::fmt::Debug;
use std::io::{self, IoSliceMut};
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::WriteFiles;
use crate::write_files::ReadOnly;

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

/// A tree of files that can be read.
pub trait ReadFiles: Debug + Send + Sync {
    /// Opens a file.
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>>;

    /// A file's length in bytes.
    fn length(&self, path: &Path) -> io::Result<u64>;

    /// The names in a directory, in any order.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;

    /// Where a symbolic link leads, if `path` is one.
    fn read_link(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// The operating system's own path to the same thing, without links, if it has one.
    fn real_path(&self, _path: &Path) -> Option<PathBuf> {
        None
    }

    /// The means to change these files. By default, one that refuses everything.
    fn writer(&self) -> &dyn WriteFiles {
        &ReadOnly
    }
}

/// Whom a lock on a file keeps out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockMode {
    /// Only those who want it exclusively.
    Shared,
    /// Everyone.
    Exclusive,
}

/// A file that is open for reading.
pub trait ReadFile: Debug + Send + Sync {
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

    /// Whether reads may wait for something other than the kernel, such as a network. They then go to
    /// threads of their own, many at a time, under every I/O method.
    fn is_remote(&self) -> bool {
        self.descriptor().is_none()
    }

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
        let mut filled = 0;
        while filled < buffer.len() {
            let rest = IoSliceMut::new(&mut buffer[filled..]);
            match self.read_at(&mut [rest], offset + filled as u64) {
                Ok(0) => break,
                Ok(more) => filled += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(filled)
    }

    /// Locks the file until it is closed, or returns false if someone else's lock is in the way. On NFS,
    /// only a file that is open for writing can be locked exclusively.
    fn acquire(&self, _mode: LockMode) -> io::Result<bool> {
        Ok(true)
    }
}

impl dyn ReadFile + '_ {
    /// [`ReadFile::acquire`], tried for 200 ms. A process that is ending, or one between `fork` and `exec`,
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

impl dyn ReadFile {
    /// Its bytes from the start, as a stream.
    pub fn in_order(self: Arc<Self>) -> impl io::Read + Send {
        InOrder(self, 0)
    }
}

struct InOrder(Arc<dyn ReadFile>, u64);

impl io::Read for InOrder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read_fully(buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}
