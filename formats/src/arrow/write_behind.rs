//! Sets the device going on a file while it is being written, so that its final sync has little left to wait for.

use std::fs::File;
use std::io::{self, Write};

use storage_smgr::WriteFile;

const STRETCH_BYTES: u64 = 4 << 20;

pub(super) struct WriteBehind<'a> {
    file: &'a File,
    written: u64,
    started: u64,
}

impl<'a> WriteBehind<'a> {
    /// `file` must be empty.
    pub fn new(file: &'a File) -> Self {
        Self {
            file,
            written: 0,
            started: 0,
        }
    }
}

impl Write for WriteBehind<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        let whole = self.written - self.written % STRETCH_BYTES;
        if whole > self.started {
            self.file.start_sync(self.started, whole - self.started);
            self.started = whole;
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
