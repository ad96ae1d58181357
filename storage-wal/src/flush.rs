//! Flushes that other threads can wait for. Those that wait at the same time share one sync.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Condvar, Mutex, MutexGuard};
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
    is_syncing: Mutex<bool>,
    turn_ended: Condvar,
    failure: OnceLock<String>,
    /// Where the whole records end that the operating system has, and those that the device has.
    written: AtomicU64,
    flushed: AtomicU64,
}

impl LogFile {
    pub fn new(file: Arc<dyn WriteFile>, named: Named) -> Self {
        Self {
            file,
            named,
            is_syncing: Mutex::new(false),
            turn_ended: Condvar::new(),
            failure: OnceLock::new(),
            written: AtomicU64::new(0),
            flushed: AtomicU64::new(0),
        }
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.in_turn(None, || self.sync_now())
    }

    /// Replaces the header, durably. The records before its start count as flushed from then on.
    pub fn restart(&self, header: &Header) -> Result<(), Error> {
        self.in_turn(None, || {
            // The file may have either header now, so no record could be given the right salt.
            self.write_header(header)
                .inspect_err(|error| self.fail(error))?;
            self.sync_now()?;
            self.start_at(header.start());
            Ok(())
        })
    }

    pub fn start_at(&self, start: LogPosition) {
        self.note_written(start);
        self.flushed.store(start.0, Ordering::Release);
    }

    pub fn note_written(&self, end: LogPosition) {
        self.written.store(end.0, Ordering::Release);
    }

    #[inline]
    pub fn flushed(&self) -> LogPosition {
        LogPosition(self.flushed.load(Ordering::Acquire))
    }

    /// Makes the records up to `end` durable, with all that have been written since, and with a `header` that says how
    /// far the last flush got.
    fn flush(&self, header: &Header, end: LogPosition) -> Result<(), Error> {
        self.in_turn(Some(end), || {
            if self.flushed() > header.start() {
                // The one sync takes this along. Whether or not it arrives, the header tells the truth.
                self.write_header(&header.with_flushed(self.flushed()))?;
            }
            let written = self.written.load(Ordering::Acquire);
            self.sync_now()?;
            self.flushed.store(written, Ordering::Release);
            Ok(())
        })
    }

    /// Runs `work` when no other sync is under way, unless one of those has reached `goal`.
    fn in_turn(
        &self,
        goal: Option<LogPosition>,
        work: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let is_reached = || goal.is_some_and(|goal| goal <= self.flushed());
        let mut is_syncing = self.is_syncing.lock();
        self.turn_ended
            .wait_while(&mut is_syncing, |is_syncing| *is_syncing && !is_reached());
        if is_reached() {
            return Ok(());
        }
        self.require_sound()?;
        *is_syncing = true;
        let result = MutexGuard::unlocked(&mut is_syncing, work);
        *is_syncing = false;
        self.turn_ended.notify_all();
        result
    }

    fn write_header(&self, header: &Header) -> Result<(), Error> {
        (self.file.write_fully(bytemuck::bytes_of(header), 0)).map_err(self.named.failure("write"))
    }

    fn sync_now(&self) -> Result<(), Error> {
        (self.file.sync().map_err(self.named.failure("sync"))).inspect_err(|error| self.fail(error))
    }

    pub fn fail(&self, cause: impl ToString) {
        self.failure.get_or_init(|| cause.to_string());
    }

    #[inline]
    pub fn require_sound(&self) -> Result<(), Error> {
        self.failure.get().map_or(Ok(()), |cause| {
            Err(Error::Stopped {
                cause: cause.clone(),
            })
        })
    }
}

/// Records that the operating system has, but perhaps not the device. From [`Log::begin_flush`](crate::Log::begin_flush).
#[derive(Debug)]
pub struct Flush {
    pub(crate) file: Arc<LogFile>,
    pub(crate) header: Header,
    pub(crate) end: LogPosition,
}

impl Flush {
    /// Returns once they are durable.
    pub fn wait(&self) -> Result<(), Error> {
        self.file.flush(&self.header, self.end)
    }

    /// The same, but any failure [stops](crate::Log::stop) the log.
    pub fn wait_or_stop(&self) -> Result<(), Error> {
        self.wait().inspect_err(|error| self.file.fail(error))
    }
}
