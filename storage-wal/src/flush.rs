//! A flush that another thread can wait for.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use storage_page::LogPosition;
use storage_smgr::File;

use crate::Error;
use crate::error::Named;

/// The log's file, and what its syncs have in common.
#[derive(Debug)]
pub(crate) struct LogFile {
    pub file: Arc<dyn File>,
    pub named: Named,
    /// Why a sync failed. The kernel says so only once, to any one thread, so syncs take turns.
    sync_failure: Mutex<Option<String>>,
}

impl LogFile {
    pub fn new(file: Arc<dyn File>, named: Named) -> Self {
        Self {
            file,
            named,
            sync_failure: Mutex::new(None),
        }
    }

    pub fn sync(&self) -> Result<(), Error> {
        let failure: &mut Option<String> = &mut self.sync_failure.lock();
        if let Some(cause) = failure.clone() {
            return Err(Error::Stopped { cause });
        }
        let result: io::Result<()> = self.file.sync();
        (result.map_err(self.named.failure("sync")))
            .inspect_err(|error| *failure = Some(error.to_string()))
    }

    pub fn sync_failure(&self) -> Option<String> {
        self.sync_failure.lock().clone()
    }
}

/// Records that the operating system has, but perhaps not the device. From [`Log::begin_flush`](crate::Log::begin_flush).
#[derive(Debug)]
pub struct Flush {
    pub(crate) file: Arc<LogFile>,
    pub(crate) end: LogPosition,
    /// How much of the file will not be written again before a restart.
    pub(crate) finished_bytes: u64,
    pub(crate) is_done: std::sync::OnceLock<()>,
}

impl Flush {
    /// Returns once they are durable.
    pub fn wait(&self) -> Result<(), Error> {
        self.file.sync()?;
        self.is_done.get_or_init(|| ());
        // Only recovery reads the log, so a long one should not fill the kernel's cache.
        if self.finished_bytes > 0 {
            self.file.file.evict(0, self.finished_bytes);
        }
        Ok(())
    }
}
