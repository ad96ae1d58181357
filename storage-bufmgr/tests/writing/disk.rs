//! Real files behind a seam that watches the order of writes, and fails when told to.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::Path;
use std::sync::{Arc, Mutex};

use storage_page::{PAGE_SIZE, Page};
use storage_smgr::{Caching, LockMode, OsFileSystem, ReadFile, ReadFiles, WriteFile, WriteFiles};

#[derive(Debug, Default)]
pub struct Watch {
    pub fails_log_writes: bool,
    pub fails_page_writes: bool,
    /// One write to a relation fails, after so many others.
    pub fails_page_write_after: Option<usize>,
    pub fails_syncs: bool,
    pub syncs: usize,
    /// How many pages each write to a relation had.
    pub page_writes: Vec<usize>,
    pub log_bytes_max: u64,
    log_start: u64,
    /// What has been written after the log's header.
    log: Vec<u8>,
    /// Where the whole records among that end.
    log_written: u64,
    log_synced: u64,
}

impl Watch {
    fn note_log_write(&mut self, bytes: &[u8], offset: usize) {
        assert!(offset <= self.log.len(), "the log has a gap");
        self.log.truncate(offset);
        self.log.extend(bytes);
        while let Some((frame, rest)) =
            self.log[(self.log_written - self.log_start) as usize..].split_first_chunk::<8>()
            && let [length @ (1..), _] = bytemuck::cast::<_, [u32; 2]>(*frame)
            && length as usize <= rest.len()
        {
            self.log_written += 8 + u64::from(length);
        }
    }

    fn fails_page_write(&mut self) -> bool {
        let left = self.fails_page_write_after.take();
        self.fails_page_write_after = left.and_then(|it| it.checked_sub(1));
        self.fails_page_writes || left == Some(0)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Disk(pub Arc<Mutex<Watch>>);

#[derive(Debug)]
struct Watched {
    file: Arc<dyn WriteFile>,
    is_log: bool,
    is_manifest: bool,
    disk: Disk,
}

impl ReadFiles for Disk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        OsFileSystem.open(path, caching)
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

impl WriteFiles for Disk {
    fn open_writable(
        &self,
        path: &Path,
        caching: Caching,
        create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        Ok(Arc::new(Watched {
            file: OsFileSystem.open_writable(path, caching, create)?,
            is_log: path.ends_with("wal"),
            is_manifest: path.ends_with("manifest"),
            disk: self.clone(),
        }))
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.create_directory(path)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        OsFileSystem.remove(path)
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl ReadFile for Watched {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.file.read_at(buffers, offset)
    }

    fn acquire(&self, mode: LockMode) -> io::Result<bool> {
        self.file.acquire(mode)
    }
}

impl WriteFile for Watched {
    fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let watch = &mut *self.disk.0.lock().unwrap();
        let end = offset + bytes.len() as u64;
        if self.is_manifest {
            return self.file.write_fully(bytes, offset);
        } else if (self.is_log && watch.fails_log_writes)
            || (!self.is_log && watch.fails_page_write())
        {
            self.file.write_fully(&bytes[..bytes.len() / 3], offset)?;
            return Err(io::ErrorKind::StorageFull.into());
        } else if self.is_log && offset == 0 {
            let start = u64::from_le_bytes(bytes[8..16].try_into().unwrap());
            if start != watch.log_start {
                (watch.log_start, watch.log_written) = (start, start);
            }
        } else if self.is_log {
            watch.note_log_write(bytes, offset as usize - 4096);
            watch.log_bytes_max = watch.log_bytes_max.max(end);
        } else {
            watch.page_writes.push(bytes.len() / PAGE_SIZE);
            for page in bytes
                .chunks(PAGE_SIZE)
                .map(bytemuck::pod_read_unaligned::<Page>)
            {
                assert!(
                    page.log_position().0 <= watch.log_synced,
                    "a page overtook its log record"
                );
            }
        }
        self.file.write_fully(bytes, offset)
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.file.resize(length)
    }

    fn sync(&self) -> io::Result<()> {
        let watch = &mut *self.disk.0.lock().unwrap();
        watch.syncs += 1;
        if watch.fails_syncs {
            return Err(io::Error::other("injected"));
        }
        if self.is_log {
            watch.log_synced = watch.log_written;
        }
        Ok(())
    }
}
