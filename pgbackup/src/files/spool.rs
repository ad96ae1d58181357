//! A private temporary file, for what cannot be read at random where it lies.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::{Chunks, Slice};

/// A temporary file that only grows. It has no name, so it is gone on any exit.
#[derive(Debug)]
pub(crate) struct Spool {
    file: Arc<File>,
    length: u64,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: Arc::new(tempfile::tempfile().map_err(failure)?),
            length: 0,
        })
    }

    /// Adds the next `limit` bytes of `source`, or as many as it has.
    pub fn append(&mut self, source: &mut Chunks, limit: u64) -> io::Result<Slice> {
        let (start, mut is_in_hole) = (self.length, false);
        let length = source.pass(limit, |bytes| {
            // Zeros take no room, so a small file that decodes to a great many cannot fill the disk.
            is_in_hole = bytes.iter().all(|&byte| byte == 0);
            if !is_in_hole {
                self.file
                    .write_all_at(bytes, self.length)
                    .map_err(failure)?;
            }
            self.length += bytes.len() as u64;
            Ok(())
        })?;
        if is_in_hole {
            self.file.set_len(self.length).map_err(failure)?;
        }
        Ok(Slice::new(self.file.clone(), start, length))
    }
}

/// Of no particular kind, so that nobody takes it for a fact about the backup.
fn failure(cause: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot keep what is decoded in a temporary file in {:?}: {cause}; set TMPDIR to another folder",
        std::env::temp_dir()
    ))
}
