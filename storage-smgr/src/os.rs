//! The operating system's files.

use std::ffi::OsString;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use crate::{Caching, LockMode, ReadFile, ReadFiles, WriteFile, WriteFiles};

/// The operating system's files.
///
/// New directories are private, whatever the umask. New files are too, unless their directory is open to its
/// group and closed to other users: then the group may use them as it may the directory.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsFileSystem;

impl ReadFiles for OsFileSystem {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(prepare(open(path, OFlags::RDONLY)?, caching)?)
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

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        fs::read_link(path).ok()
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        fs::canonicalize(path).ok()
    }

    fn writer(&self) -> &dyn WriteFiles {
        self
    }
}

impl WriteFiles for OsFileSystem {
    fn open_writable(
        &self,
        path: &Path,
        caching: Caching,
        create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        let file = match open(path, OFlags::RDWR) {
            Err(cause) if create && cause.kind() == io::ErrorKind::NotFound => create_file(path),
            opened => opened,
        };
        Ok(prepare(file?, caching)?)
    }

    fn create_temporary(&self, directory: &Path) -> io::Result<Arc<dyn WriteFile>> {
        Ok(Arc::new(tempfile::tempfile_in(directory)?))
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(true).mode(PRIVATE).create(path)
    }

    fn copy_access(&self, directory: &Path, model: &Path) -> io::Result<()> {
        let mode = fs::Permissions::from_mode(access_of(model)?);
        // Only its owner may do this, and not on every file system. The files are made private either way.
        let _ = fs::set_permissions(directory, mode);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        fs::File::open(path)?.sync_all()
    }
}

const PRIVATE: u32 = 0o700;

/// The mode that a directory passes on.
fn access_of(directory: &Path) -> io::Result<u32> {
    let mode = fs::metadata(Path::new(".").join(directory))?
        .permissions()
        .mode();
    // Open to everyone is what the usual umask leaves, and says nothing about its owner's wishes.
    Ok(match mode & 0o007 {
        0 => PRIVATE | mode & 0o2070,
        _ => PRIVATE,
    })
}

fn create_file(path: &Path) -> io::Result<fs::File> {
    let mode = access_of(path.parent().unwrap_or(path))? & 0o660;
    let file = open(path, OFlags::RDWR | OFlags::CREATE)?;
    // Not every file system has modes.
    let _ = file.set_permissions(fs::Permissions::from_mode(mode));
    Ok(file)
}

fn open(path: &Path, flags: OFlags) -> io::Result<fs::File> {
    // Without NONBLOCK, a named pipe in a file's place would hang the open. It is cleared again
    // because io_uring would not wait for the disk on such a descriptor.
    let flags = flags | OFlags::CLOEXEC | OFlags::NONBLOCK;
    let file = fs::File::from(rustix::fs::open(path, flags, Mode::RUSR | Mode::WUSR)?);
    rustix::fs::fcntl_setfl(&file, OFlags::empty())?;
    Ok(file)
}

fn prepare(file: fs::File, caching: Caching) -> io::Result<Arc<fs::File>> {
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

impl ReadFile for fs::File {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        Ok(rustix::io::preadv(self, buffers, offset)?)
    }

    #[cfg(target_os = "linux")]
    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        // To this call, -1 would mean the file's current position.
        i64::try_from(offset).map_err(|_| io::ErrorKind::InvalidInput)?;
        Ok(rustix::io::preadv2(
            self,
            buffers,
            offset,
            rustix::io::ReadWriteFlags::NOWAIT,
        )?)
    }

    /// Needs Linux 6.5, and a file that the process owns or may write.
    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "the system call has no safe wrapper")]
    fn cached_bytes(&self, offset: u64, length: u64) -> io::Result<u64> {
        const SYS_CACHESTAT: libc::c_long = 451;
        // To this call, a length of 0 would mean the rest of the file.
        if length == 0 {
            return Ok(0);
        }
        let descriptor: i32 = std::os::fd::AsRawFd::as_raw_fd(self);
        let range: [u64; 2] = [offset, length];
        let mut pages: [u64; 5] = [0; 5];
        // SAFETY: the arrays have the layouts of `struct cachestat_range` and `struct cachestat`, and
        // outlive the call.
        match unsafe { libc::syscall(SYS_CACHESTAT, descriptor, &range, &mut pages, 0) } {
            0 => Ok(pages[0] * rustix::param::page_size() as u64),
            _ => Err(io::Error::last_os_error()),
        }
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

    fn acquire(&self, mode: LockMode) -> io::Result<bool> {
        let result: Result<(), fs::TryLockError> = match mode {
            LockMode::Shared => self.try_lock_shared(),
            LockMode::Exclusive => self.try_lock(),
        };
        match result {
            Ok(()) => Ok(true),
            Err(fs::TryLockError::WouldBlock) => Ok(false),
            Err(fs::TryLockError::Error(cause)) => Err(cause),
        }
    }
}

impl WriteFile for fs::File {
    fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    #[cfg(target_os = "linux")]
    fn allocate(&self, start: u64, end: u64) -> io::Result<()> {
        let flags: rustix::fs::FallocateFlags = rustix::fs::FallocateFlags::empty();
        match rustix::io::retry_on_intr(|| rustix::fs::fallocate(self, flags, start, end - start)) {
            Err(rustix::io::Errno::OPNOTSUPP) => self.set_len(end),
            result => Ok(result?),
        }
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    #[cfg(target_os = "linux")]
    #[expect(unsafe_code, reason = "the system call has no safe wrapper")]
    fn start_sync(&self, offset: u64, length: u64) {
        let descriptor: i32 = std::os::fd::AsRawFd::as_raw_fd(self);
        // SAFETY: the call takes no memory, and the descriptor is open. Since it does not wait, it
        // leaves any error for the next `sync` to report.
        unsafe {
            libc::sync_file_range(
                descriptor,
                offset as _,
                length as _,
                libc::SYNC_FILE_RANGE_WRITE,
            )
        };
    }

    #[cfg(any(target_os = "linux", target_os = "freebsd"))]
    fn evict(&self, offset: u64, length: u64) {
        let length: Option<std::num::NonZeroU64> = std::num::NonZeroU64::new(length);
        let _ = rustix::fs::fadvise(self, offset, length, rustix::fs::Advice::DontNeed);
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}
