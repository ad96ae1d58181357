//! A flush that another thread can wait for.

use std::sync::Arc;

use parking_lot::Mutex;
use storage_page::LogPosition;
use storage_smgr::WriteFile;

use crate::Error;
use crate::error::Named;
use crate::format::Header;

/// The log's file, and what its syncs have in common.
#[derive(Debug)]
pub(crate) struct LogFile {
    pub file: Arc<dyn WriteFile>,
    pub named: Named,
    /// The kernel reports a failed sync only once, to any one thread, so syncs take turns.
    syncs: Mutex<Syncs>,
}

#[derive(Debug, Default)]
struct Syncs {
    failure: Option<String>,
    /// Where the furthest flush that has succeeded ends.
    flushed: LogPosition,
}

impl LogFile {
    pub fn new(file: Arc<dyn WriteFile>, named: Named) -> Self {
        Self {
            file,
            named,
            syncs: Mutex::default(),
        }
    }

    pub fn write_header(&self, header: &Header) -> Result<(), Error> {
        (self.file.write_fully(bytemuck::bytes_of(header), 0)).map_err(self.named.failure("write"))
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.sync_in_turn(&mut self.syncs.lock())
    }

    /// Makes the records up to `end` durable, and with them a `header` that says how far the last flush got.
    fn flush(&self, header: &Header, end: LogPosition) -> Result<(), Error> {
        let syncs = &mut *self.syncs.lock();
        if syncs.flushed > header.start() && syncs.failure.is_none() {
            // The one sync takes this along. Whether or not it arrives, the header tells the truth.
            self.write_header(&header.with_flushed(syncs.flushed))?;
        }
        self.sync_in_turn(syncs)?;
        syncs.flushed = syncs.flushed.max(end);
        Ok(())
    }

    /// Forgets the flushes so far, for a log that starts afresh.
    pub fn forget_flushes(&self) {
        self.syncs.lock().flushed = LogPosition::default();
    }

    fn sync_in_turn(&self, syncs: &mut Syncs) -> Result<(), Error> {
        if let Some(cause) = syncs.failure.clone() {
            return Err(Error::Stopped { cause });
        }
        (self.file.sync().map_err(self.named.failure("sync")))
            .inspect_err(|error| syncs.failure = Some(error.to_string()))
    }

    pub fn sync_failure(&self) -> Option<String> {
        self.syncs.lock().failure.clone()
    }
}

/// Records that the operating system has, but perhaps not the device. From [`Log::begin_flush`](crate::Log::begin_flush).
#[derive(Debug)]
pub struct Flush {
    pub(crate) file: Arc<LogFile>,
    pub(crate) header: Header,
    pub(crate) end: LogPosition,
    /// How much of the file will not be written again before a restart.
    pub(crate) finished_bytes: u64,
    pub(crate) is_done: std::sync::OnceLock<()>,
}

impl Flush {
    /// Returns once they are durable.
    pub fn wait(&self) -> Result<(), Error> {
        self.file.flush(&self.header, self.end)?;
        self.is_done.get_or_init(|| ());
        // Only recovery reads the log, so a long one should not fill the kernel's cache.
        if self.finished_bytes > 0 {
            self.file.file.evict(0, self.finished_bytes);
        }
        Ok(())
    }
}
