//! Reading the small files that describe a cluster.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use catalog::Error;
use storage_readstream::{Caching, ReadFile, ReadFiles};

/// A data directory's path, and the files that it is a path in.
#[derive(Clone, Debug)]
pub(crate) struct Root {
    pub files: Arc<dyn ReadFiles>,
    pub path: PathBuf,
}

impl Root {
    pub fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path.join(relative)
    }

    /// A file and its length, or `None` if there is no such file.
    pub fn open(&self, path: &Path) -> io::Result<Option<(Arc<dyn ReadFile>, u64)>> {
        let open = |length| Ok((self.files.open(path, Caching::Buffered)?, length));
        match self.files.length(path).and_then(open) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            result => result.map(Some),
        }
    }

    /// The first `limit` bytes of a file, or `None` if there is no such file.
    pub fn read_start(&self, path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
        let read = |(file, length): (Arc<dyn ReadFile>, u64)| {
            let mut bytes = vec![0; length.min(limit) as usize];
            let filled = file.read_fully(&mut bytes, 0)?;
            bytes.truncate(filled);
            Ok(bytes)
        };
        (self.open(path).and_then(|file| file.map(read).transpose()))
            .map_err(|cause| failed(path, cause))
    }

    /// The names in a directory, or none if there is no such directory.
    pub fn list(&self, path: &Path) -> Result<Vec<String>, Error> {
        let names = unless_absent(path, self.files.list(path))?.unwrap_or_default();
        Ok(names
            .iter()
            .map(|name| name.to_string_lossy().into())
            .collect())
    }

    pub fn has_file(&self, path: &Path) -> bool {
        self.files.length(path).is_ok()
    }

    pub fn has_directory(&self, path: &Path) -> Result<bool, Error> {
        match self.files.list(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotADirectory => Ok(false),
            result => Ok(unless_absent(path, result)?.is_some()),
        }
    }
}

/// Turns "not found" into `None`, and names `path` in any other error.
pub(crate) fn unless_absent<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed(path, cause)),
    }
}

pub(crate) fn failed(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::InvalidData => damaged(path, &cause.to_string()),
        _ => Error::Io {
            path: path.to_owned(),
            cause,
        },
    }
}

pub(crate) fn damaged(path: &Path, problem: &str) -> Error {
    Error::DamagedFile {
        path: path.to_owned(),
        problem: problem.to_owned(),
    }
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Whether the CRC-32C at `offset` is that of all the bytes before it.
pub(crate) fn has_crc_at(bytes: &[u8], offset: usize) -> bool {
    u32_at(bytes, offset)
        .is_some_and(|stored: u32| stored == storage_page::crc32c(&bytes[..offset]))
}
