//! Appending and flushing.
//!
//! A failed write can be tried again. A failed sync cannot: the kernel may have dropped the bytes, and would
//! then report the next sync as a success.

use std::path::Path;
use std::sync::Arc;

use bytemuck::Zeroable;
use storage_page::LogPosition;
use storage_smgr::{Caching, ReadFile, ReadFiles};

use crate::buffer::Buffer;
use crate::error::Named;
use crate::flush::LogFile;
use crate::format::{FRAME_BYTES, Header, RECORDS_OFFSET};
use crate::{Error, Flush, ManifestPlace, RECORD_BYTES_MAX, Records};

const NAME: &str = "log";

/// The file keeps this size when closed, so that a full disk does not prevent a change that makes room.
const RESERVED_BYTES: u64 = 1 << 20;

/// What a log's header says.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LogStatus {
    /// Whether the log was [closed](Log::close), and so has no records.
    pub is_closed: bool,
    /// Where its first record starts.
    pub start: LogPosition,
    /// The state that its records apply to, if it was [given one](Log::set_manifest).
    pub manifest: Option<ManifestPlace>,
}

impl LogStatus {
    /// Reads that of the log at `path`. This needs no write permission.
    pub fn read(file_system: &dyn ReadFiles, path: &Path) -> Result<Self, Error> {
        let named = Named::new(NAME, path);
        let file = (file_system.open(path, Caching::Buffered)).map_err(named.failure("read"))?;
        Ok(Self::of(&read_header(&*file, &named)?))
    }

    fn of(header: &Header) -> Self {
        Self {
            is_closed: header.is_closed(),
            start: header.start(),
            manifest: header.manifest(),
        }
    }
}

/// An open log.
#[derive(Debug)]
pub struct Log {
    shared: Arc<LogFile>,
    header: Header,
    /// The next header's salt. It counts on from a random number.
    next_salt: u32,
    next_manifest: Option<ManifestPlace>,
    buffer: Buffer,
    /// How far into the file records have reached, as of the last restart.
    reached: u64,
}

impl Log {
    /// Where a new log starts.
    pub const FIRST_POSITION: LogPosition = LogPosition(1);

    /// Makes an empty log, durable except for its name.
    pub fn create(file_system: &dyn ReadFiles, path: &Path) -> Result<Self, Error> {
        let named = Named::new(NAME, path);
        let file = (file_system
            .writer()
            .open_writable(path, Caching::Buffered, true))
        .map_err(named.failure("create"))?;
        (file.allocate(0, RESERVED_BYTES)).map_err(named.failure("create"))?;
        let mut log = Self::new(file_system, LogFile::new(file, named), Header::zeroed());
        log.restart(Self::FIRST_POSITION)?;
        Ok(log)
    }

    /// Opens a log. Read its [`Self::records`], and then [`Self::restart`] it before appending.
    ///
    /// One that was not closed is made durable first: a process that was killed may have left records in
    /// the kernel's cache, and whatever is done with them must not outlive them.
    pub fn open(file_system: &dyn ReadFiles, path: &Path) -> Result<Self, Error> {
        let named = Named::new(NAME, path);
        let file = (file_system
            .writer()
            .open_writable(path, Caching::Buffered, false))
        .map_err(named.failure("write"))?;
        let shared = LogFile::new(file, named);
        let mut header = read_header(&*shared.file, &shared.named)?;
        if !header.is_closed() {
            shared.sync()?;
            // What a failed sync has left in that cache counts as written, but is not on the device.
            shared.file.evict(0, i64::MAX as u64);
            header = read_header(&*shared.file, &shared.named)?;
        }
        Ok(Self::new(file_system, shared, header))
    }

    /// Whether the log at `path` was [closed](Self::close). This needs no write permission.
    pub fn is_closed(file_system: &dyn ReadFiles, path: &Path) -> Result<bool, Error> {
        Ok(LogStatus::read(file_system, path)?.is_closed)
    }

    fn new(file_system: &dyn ReadFiles, shared: LogFile, header: Header) -> Self {
        shared.start_at(header.start());
        Self {
            buffer: Buffer::new(Arc::clone(&shared.file)),
            shared: Arc::new(shared),
            header,
            next_salt: file_system.writer().random() as u32,
            next_manifest: header.manifest(),
            reached: RECORDS_OFFSET,
        }
    }

    /// Has a long series of records written by the [jobs](storage_smgr::Job) of `file_system`, while appending goes on.
    pub fn write_in_background(&mut self, file_system: Arc<dyn ReadFiles>) {
        self.buffer.file_system = Some(file_system);
    }

    /// What its header says.
    pub fn status(&self) -> LogStatus {
        LogStatus::of(&self.header)
    }

    /// The records in the file.
    pub fn records(&mut self) -> Result<Records, Error> {
        let LogFile { file, named, .. } = &*self.shared;
        Ok(Records::new(Arc::clone(file), named.clone(), self.header))
    }

    /// The records up to here are durable, or were discarded by a restart.
    #[inline]
    pub fn flushed(&self) -> LogPosition {
        self.shared.flushed()
    }

    /// Where the first record starts.
    #[inline]
    pub fn start(&self) -> LogPosition {
        self.header.start()
    }

    /// Where the last record that was appended ends.
    #[inline]
    pub fn end(&self) -> LogPosition {
        LogPosition(self.start().0 + (self.buffer.end() - RECORDS_OFFSET))
    }

    /// Adds the record that `encode` appends to its argument, and says where it ends. After an error
    /// nothing has been added.
    ///
    /// # Panics
    ///
    /// If the record is longer than [`RECORD_BYTES_MAX`].
    pub fn append(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> Result<LogPosition, Error> {
        self.require_running()?;
        (self.buffer.make_room()).map_err(self.shared.named.failure("write"))?;
        let (position, bytes) = (self.end(), &mut self.buffer.bytes);
        let offset = bytes.len();
        bytes.extend([0; FRAME_BYTES]);
        encode(bytes);
        let (frame, payload) = bytes[offset..].split_at_mut(FRAME_BYTES);
        assert!(
            payload.len() <= RECORD_BYTES_MAX,
            "a log record is too long"
        );
        frame.copy_from_slice(&self.header.frame(position, payload));
        Ok(self.end())
    }

    /// Hands all records to the operating system, without waiting for the device.
    pub fn write(&mut self) -> Result<(), Error> {
        self.require_running()?;
        (self.buffer.write_all()).map_err(self.shared.named.failure("write"))?;
        self.shared.note_written(self.end());
        Ok(())
    }

    /// Returns once the records up to `position` are durable.
    pub fn flush(&mut self, position: LogPosition) -> Result<(), Error> {
        self.begin_flush(position)?
            .map_or(Ok(()), |flush| flush.wait())
    }

    /// The first part of [`Self::flush`]: what is left to wait for, if anything. Appending can go on.
    pub fn begin_flush(&mut self, position: LogPosition) -> Result<Option<Flush>, Error> {
        self.require_running()?;
        if position.min(self.end()) <= self.flushed() {
            return Ok(None);
        }
        self.write()?;
        Ok(Some(Flush {
            file: Arc::clone(&self.shared),
            header: self.header,
            end: self.end(),
        }))
    }

    /// Names the state that the records after the next restart will apply to.
    pub fn set_manifest(&mut self, place: ManifestPlace) {
        self.next_manifest = Some(place);
    }

    /// Discards all records, durably. The next will start at `start`.
    pub fn restart(&mut self, start: LogPosition) -> Result<(), Error> {
        self.replace_header(start, false)
    }

    /// Discards all records, marks the log as closed, and gives most of its space back.
    pub fn close(&mut self) -> Result<(), Error> {
        self.replace_header(self.end(), true)?;
        self.stop("the log is closed");
        // Too long or too short, the file is just as valid.
        let _ = self.shared.file.resize(RESERVED_BYTES);
        Ok(())
    }

    fn replace_header(&mut self, start: LogPosition, is_closed: bool) -> Result<(), Error> {
        self.require_running()?;
        let header: Header = Header::new(start, self.next_salt, is_closed, self.next_manifest);
        self.next_salt = self.next_salt.wrapping_add(1);
        self.reached = self.reached.max(self.buffer.end());
        self.shared.restart(&header)?;
        self.header = header;
        self.buffer.restart();
        Ok(())
    }

    /// Gives back what the file takes beyond `bytes`, if it holds no records.
    pub fn shrink(&mut self, bytes: u64) {
        if self.end() == self.start() && self.reached > bytes {
            self.reached = bytes;
            // Too long or too short, the file is just as valid.
            let _ = self.shared.file.resize(bytes.max(RESERVED_BYTES));
        }
    }

    /// Refuses all further writing, because of `cause`.
    pub fn stop(&mut self, cause: impl ToString) {
        self.shared.fail(cause);
    }

    /// Fails if writing has [stopped](Self::stop).
    #[inline]
    pub fn require_running(&self) -> Result<(), Error> {
        self.shared.require_sound()
    }
}

fn read_header(file: &dyn ReadFile, named: &Named) -> Result<Header, Error> {
    let mut block = [0; RECORDS_OFFSET as usize];
    if file
        .read_fully(&mut block, 0)
        .map_err(named.failure("read"))?
        < block.len()
    {
        return Err(named.damage("it ends within its header"));
    }
    let header: Header = bytemuck::pod_read_unaligned(&block[..size_of::<Header>()]);
    header.verified().map_err(|problem| named.damage(problem))
}
