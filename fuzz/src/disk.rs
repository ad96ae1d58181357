//! Files in memory, which are copied only when they are changed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, IoSliceMut, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use storage_smgr::{Caching, ReadFile, ReadFiles, WriteFile, WriteFiles};

/// Many times what any workload needs. A file that would be longer finds the disk full.
const FILE_BYTES_MAX: u64 = 8 << 20;

/// What a disk holds at one moment.
#[derive(Clone, Debug, Default)]
pub struct Image(HashMap<Arc<Path>, Arc<Vec<u8>>>);

impl Image {
    pub fn get(&self, path: &Path) -> Option<&[u8]> {
        Some(self.0.get(path)?)
    }

    /// A file to change, which is made if it is absent.
    pub fn edit(&mut self, path: &Path) -> &mut Vec<u8> {
        Arc::make_mut(self.0.entry(path.into()).or_default())
    }
}

/// A file system with no directories of its own. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Disk {
    image: Arc<Mutex<Image>>,
    has_filled: Arc<AtomicBool>,
}

impl Disk {
    pub fn new(image: Image) -> Self {
        Self {
            image: Arc::new(Mutex::new(image)),
            ..Self::default()
        }
    }

    pub fn image(&self) -> Image {
        self.image.lock().clone()
    }

    /// Whether someone has tried to make a file absurdly long.
    pub fn has_filled(&self) -> bool {
        self.has_filled.load(Ordering::Relaxed)
    }
}

impl ReadFiles for Disk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.open_writable(path, caching, false)?)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        Ok((self.image.lock().get(path))
            .ok_or(io::ErrorKind::NotFound)?
            .len() as u64)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let image = self.image.lock();
        let inside = (image.0.keys()).filter(|path| path.parent() == Some(directory));
        Ok(inside
            .filter_map(|path| Some(path.file_name()?.into()))
            .collect())
    }

    fn writer(&self) -> &dyn WriteFiles {
        self
    }
}

impl WriteFiles for Disk {
    fn open_writable(
        &self,
        path: &Path,
        _: Caching,
        create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        if create {
            self.image.lock().0.entry(path.into()).or_default();
        }
        self.length(path)?;
        let (disk, path) = (self.clone(), path.to_owned());
        Ok(Arc::new(OpenFile { disk, path }))
    }

    fn create_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        (self.image.lock().0.remove(path)).ok_or(io::ErrorKind::NotFound)?;
        Ok(())
    }

    fn sync_directory(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Debug)]
struct OpenFile {
    disk: Disk,
    path: PathBuf,
}

impl OpenFile {
    fn change(&self, end: u64, change: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        if end > FILE_BYTES_MAX {
            self.disk.has_filled.store(true, Ordering::Relaxed);
            return Err(io::ErrorKind::StorageFull.into());
        }
        let mut image = self.disk.image.lock();
        let bytes = image.edit(&self.path);
        // Not `resize`, whose loop would be instrumented byte by byte.
        bytes.extend_from_slice(&vec![0; (end as usize).saturating_sub(bytes.len())]);
        change(bytes);
        Ok(())
    }
}

impl ReadFile for OpenFile {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let image = self.disk.image.lock();
        let rest = (image.get(&self.path)).and_then(|bytes| bytes.get(offset as usize..));
        rest.unwrap_or_default().read_vectored(buffers)
    }
}

impl WriteFile for OpenFile {
    fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.change(offset + bytes.len() as u64, |file| {
            file[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        })
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        self.change(length, |file| file.truncate(length as usize))
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
