//! The seam between the engine and the operating system.
//!
//! Everything above reaches relation files through these two traits, so that a test can put a
//! slow, failing or simulated disk under the real engine.

use std::ffi::OsString;
use std::fmt::Debug;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

/// Whether reads go through the kernel's page cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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
}

/// An open file.
pub trait File: Debug + Send + Sync {
    /// Reads into `buffers`, in order, from `offset`. May read less than they hold.
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize>;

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
}

/// The operating system's files.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsFileSystem;

impl FileSystem for OsFileSystem {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn File>> {
        // Without NONBLOCK, a named pipe in a file's place would hang the open. It is cleared
        // again because io_uring would not wait for the disk on such a descriptor.
        let flags: OFlags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let file: fs::File = rustix::fs::open(path, flags, Mode::empty())?.into();
        rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
        if caching == Caching::Direct {
            bypass_page_cache(&file).map_err(|cause: io::Error| {
                let message: String = format!("direct I/O is not supported here ({cause})");
                io::Error::new(io::ErrorKind::Unsupported, message)
            })?;
        } else {
            widen_read_ahead(&file);
        }
        Ok(Arc::new(file))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        let metadata: fs::Metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        Ok(metadata.len())
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        fs::read_dir(directory)?
            .map(|entry: io::Result<fs::DirEntry>| Ok(entry?.file_name()))
            .collect()
    }
}

#[cfg(any(target_os = "linux", target_os = "freebsd"))]
fn bypass_page_cache(file: &fs::File) -> io::Result<()> {
    Ok(rustix::fs::fcntl_setfl(file, OFlags::DIRECT)?)
}

#[cfg(not(any(target_os = "linux", target_os = "freebsd")))]
fn bypass_page_cache(_file: &fs::File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Lets the kernel read twice as far ahead once it sees a sequential run. Other reads are unaffected.
fn widen_read_ahead(_file: &fs::File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, 0, None, rustix::fs::Advice::Sequential);
}

impl File for fs::File {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        Ok(rustix::io::preadv(self, buffers, offset)?)
    }

    #[cfg(any(target_os = "linux", target_os = "freebsd"))]
    fn advise(&self, offset: u64, length: u64) {
        // A hint that fails costs only time, and the read itself reports real trouble.
        let length: Option<std::num::NonZeroU64> = std::num::NonZeroU64::new(length);
        let _ = rustix::fs::fadvise(self, offset, length, rustix::fs::Advice::WillNeed);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.as_fd())
    }
}
