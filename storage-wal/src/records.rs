//! Reading the records back.

use std::sync::Arc;

use storage_page::LogPosition;
use storage_smgr::WriteFile;

use crate::error::Named;
use crate::format::{FRAME_BYTES, Header};
use crate::{Error, RECORD_BYTES_MAX};

const READ_BYTES: usize = 256 << 10;

/// The records of a log, in order, up to the first that is not whole. That is damage if it had been durable.
#[derive(Debug)]
pub struct Records {
    file: Arc<dyn WriteFile>,
    named: Named,
    header: Header,
    position: LogPosition,
    required: LogPosition,
    /// From `consumed` on, the file's bytes from `position` on.
    buffer: Vec<u8>,
    consumed: usize,
}

impl Records {
    pub(crate) fn new(file: Arc<dyn WriteFile>, named: Named, header: Header) -> Self {
        Self {
            file,
            named,
            header,
            position: header.start(),
            required: header.flushed(),
            buffer: Vec::new(),
            consumed: 0,
        }
    }

    /// Where the last record that was returned ends.
    pub fn position(&self) -> LogPosition {
        self.position
    }

    /// Declares that the records up to `position` have been durable, whatever the log's header says.
    pub fn require(&mut self, position: LogPosition) {
        self.required = self.required.max(position);
    }

    /// Where the next record ends, and its payload.
    pub fn next_record(&mut self) -> Result<Option<(LogPosition, &[u8])>, Error> {
        let Some(whole) = self.next_length()? else {
            return match self.position >= self.required {
                true => Ok(None),
                false => Err(self.damage(
                    "records that had been durable are bad or missing, so commits would be lost",
                )),
            };
        };
        let payload = &self.buffer[self.consumed..][FRAME_BYTES..whole];
        self.consumed += whole;
        self.position.0 += whole as u64;
        Ok(Some((self.position, payload)))
    }

    /// The length of the next record with its frame, if it is whole and passes its checksum.
    fn next_length(&mut self) -> Result<Option<usize>, Error> {
        let Some(&[length @ .., _, _, _, _]) = self.peek(FRAME_BYTES)?.first_chunk::<FRAME_BYTES>()
        else {
            return Ok(None);
        };
        let length = u32::from_le_bytes(length) as usize;
        let whole = FRAME_BYTES + length;
        if length > RECORD_BYTES_MAX || self.peek(whole)?.len() < whole {
            return Ok(None);
        }
        let (frame, payload) = self.buffer[self.consumed..][..whole].split_at(FRAME_BYTES);
        Ok((frame == self.header.frame(self.position, payload)).then_some(whole))
    }

    /// At least `wanted` bytes, if the file has them.
    fn peek(&mut self, wanted: usize) -> Result<&[u8], Error> {
        if self.buffer.len() - self.consumed < wanted {
            self.consumed = 0;
            self.buffer.resize(wanted.max(READ_BYTES), 0);
            let filled: usize = (self
                .file
                .read_fully(&mut self.buffer, self.header.offset_of(self.position)))
            .map_err(self.named.failure("read"))
            .inspect_err(|_| self.buffer.clear())?;
            self.buffer.truncate(filled);
        }
        Ok(&self.buffer[self.consumed..])
    }

    /// An error that says that a record, though whole, makes no sense.
    pub fn damage(&self, problem: &'static str) -> Error {
        self.named.damage(problem)
    }
}
