//! A private temporary file, for what can be read only once or is too much to keep in memory.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use crate::Error;

/// A temporary file that only grows. It is made on first use and has no name, so it is gone on any exit.
#[derive(Debug, Default)]
pub struct Spool {
    file: OnceLock<Arc<File>>,
    length: AtomicU64,
}

impl Spool {
    /// Sets `bytes` aside, and says where they start.
    pub(crate) fn reserve(&self, bytes: u64) -> u64 {
        self.length.fetch_add(bytes, Ordering::Relaxed)
    }

    pub(crate) fn file(&self) -> io::Result<&Arc<File>> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = Arc::new(tempfile::tempfile()?);
        Ok(self.file.get_or_init(|| file))
    }

    pub(crate) fn write_at(&self, bytes: &[u8], offset: u64) -> Result<(), Error> {
        (self
            .file()
            .and_then(|file| file.write_all_at(bytes, offset)))
        .map_err(Error::Spool)
    }

    /// Adds `bytes`, and says where they start.
    pub fn append(&self, bytes: &[u8]) -> Result<u64, Error> {
        let offset = self.reserve(bytes.len() as u64);
        self.write_at(bytes, offset).map(|()| offset)
    }

    /// Fills `buffer` with what was added at `offset`.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<(), Error> {
        (self
            .file()
            .and_then(|file| file.read_exact_at(buffer, offset)))
        .map_err(Error::Spool)
    }
}
