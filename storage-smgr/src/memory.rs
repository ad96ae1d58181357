//! Files that are held in memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::io::{self, IoSliceMut, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Caching, ReadFile, ReadFiles};

/// A tree of files in memory, to be read. Paths are compared as they are written.
#[derive(Clone, Debug, Default)]
pub struct MemoryFiles {
    /// A directory has `None`.
    entries: BTreeMap<PathBuf, Option<Arc<Bytes>>>,
}

struct Bytes(Vec<u8>);

impl MemoryFiles {
    /// A file with these bytes, in no tree.
    pub fn single(bytes: Vec<u8>) -> Arc<dyn ReadFile> {
        Arc::new(Bytes(bytes))
    }

    /// Adds a directory, and those above it.
    pub fn add_directory(&mut self, path: &Path) {
        (self.entries).extend(path.ancestors().map(|above| (above.to_owned(), None)));
    }

    /// Adds a file, and the directories above it.
    pub fn add_file(&mut self, path: &Path, bytes: Vec<u8>) {
        self.add_directory(path);
        (self.entries).insert(path.to_owned(), Some(Arc::new(Bytes(bytes))));
    }

    fn entry(&self, path: &Path) -> io::Result<Option<&Arc<Bytes>>> {
        let entry = self.entries.get(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(entry.as_ref())
    }

    fn file(&self, path: &Path) -> io::Result<&Arc<Bytes>> {
        Ok(self.entry(path)?.ok_or(io::ErrorKind::IsADirectory)?)
    }
}

impl ReadFiles for MemoryFiles {
    fn open(&self, path: &Path, _: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.file(path)?.clone())
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        Ok(self.file(path)?.0.len() as u64)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        if self.entry(directory)?.is_some() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let inside = (self.entries.keys()).filter(|path| path.parent() == Some(directory));
        Ok((inside.filter_map(|path| path.file_name().map(OsString::from))).collect())
    }
}

impl ReadFile for Bytes {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        (self.0.get(offset as usize..).unwrap_or_default()).read_vectored(buffers)
    }

    fn is_remote(&self) -> bool {
        false
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} bytes", self.0.len())
    }
}
