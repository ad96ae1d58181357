//! Reading the records back.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_page::LogPosition;
use storage_smgr::File;

use crate::format::{FRAME_BYTES, Header};
use crate::log::io_error;
use crate::{Error, RECORD_BYTES_MAX};

const READ_BYTES: usize = 256 << 10;

/// The records of a log, in order, up to the first that is not whole.
#[derive(Debug)]
pub struct Records {
    file: Arc<dyn File>,
    path: PathBuf,
    header: Header,
    position: LogPosition,
    /// From `consumed` on, the file's bytes from `position` on.
    buffer: Vec<u8>,
    consumed: usize,
}

impl Records {
    pub(crate) fn new(file: Arc<dyn File>, path: &Path, header: Header) -> Self {
        Self {
            file,
            path: path.to_owned(),
            header,
            position: header.start(),
            buffer: Vec::new(),
            consumed: 0,
        }
    }

    /// Where the last record that was returned ends.
    pub fn position(&self) -> LogPosition {
        self.position
    }

    /// Where the next record ends, and its payload.
    pub fn next_record(&mut self) -> Result<Option<(LogPosition, &[u8])>, Error> {
        let Some(&[length @ .., _, _, _, _]) = self.peek(FRAME_BYTES)?.first_chunk::<FRAME_BYTES>()
        else {
            return Ok(None);
        };
        let length: usize = u32::from_le_bytes(length) as usize;
        let whole: usize = FRAME_BYTES + length;
        if length > RECORD_BYTES_MAX || self.peek(whole)?.len() < whole {
            return Ok(None);
        }
        let (frame, payload) = self.buffer[self.consumed..][..whole].split_at(FRAME_BYTES);
        if frame != self.header.frame(self.position, payload) {
            return Ok(None);
        }
        self.consumed += whole;
        self.position.0 += whole as u64;
        Ok(Some((self.position, payload)))
    }

    /// At least `wanted` bytes, if the file has them.
    fn peek(&mut self, wanted: usize) -> Result<&[u8], Error> {
        if self.buffer.len() - self.consumed < wanted {
            self.consumed = 0;
            self.buffer.resize(wanted.max(READ_BYTES), 0);
            let filled: usize = (self
                .file
                .read_fully(&mut self.buffer, self.header.offset_of(self.position)))
            .map_err(io_error("read", &self.path))
            .inspect_err(|_| self.buffer.clear())?;
            self.buffer.truncate(filled);
        }
        Ok(&self.buffer[self.consumed..])
    }

    /// An error that says that a record, though whole, makes no sense.
    pub fn damage(&self, problem: &'static str) -> Error {
        let path: PathBuf = self.path.clone();
        Error::Damaged { path, problem }
    }
}
