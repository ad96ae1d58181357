//! A disk that answers like a cloud volume: each read takes a millisecond, however many are in flight.
//!
//! The millisecond starts when the disk first hears of a read, which may be through advice. A plain read
//! sleeps for what is left of it. io_uring is given a timer to read in the file's place, and is then told
//! that no bytes came, so the engine fetches them with a plain read, whose time is up already.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create,
    timerfd_settime,
};
use storage_smgr::{Caching, OsFileSystem, ReadFile, ReadFiles};

const LATENCY: Duration = Duration::from_millis(1);

/// Used in turn. There are more than the experiments have reads in flight.
static TIMERS: LazyLock<[OwnedFd; 128]> = LazyLock::new(|| {
    std::array::from_fn(|_| {
        timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).unwrap()
    })
});
static NEXT_TIMER: AtomicUsize = AtomicUsize::new(0);

/// The operating system's files, read-only, with a delay before every read.
#[derive(Debug)]
pub struct SlowDisk;

#[derive(Debug)]
struct SlowFile {
    file: Arc<dyn ReadFile>,
    /// When the reads that have begun will be ready, by their offsets.
    due: Mutex<HashMap<u64, Instant>>,
}

impl ReadFiles for SlowDisk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(SlowFile {
            file: OsFileSystem.open(path, caching)?,
            due: Mutex::default(),
        }))
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        OsFileSystem.length(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        OsFileSystem.list(directory)
    }
}

impl ReadFile for SlowFile {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let due: Option<Instant> = self.due.lock().unwrap().remove(&offset);
        std::thread::sleep(due.map_or(LATENCY, |due: Instant| due - Instant::now()));
        self.file.read_at(buffers, offset)
    }

    fn advise(&self, offset: u64, _length: u64) {
        (self.due.lock().unwrap()).insert(offset, Instant::now() + LATENCY);
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        let timer: &OwnedFd = &TIMERS[NEXT_TIMER.fetch_add(1, Ordering::Relaxed) % TIMERS.len()];
        let once: Itimerspec = Itimerspec {
            it_interval: Timespec::default(),
            it_value: LATENCY.try_into().unwrap(),
        };
        timerfd_settime(timer, TimerfdTimerFlags::empty(), &once).unwrap();
        Some(timer.as_fd())
    }

    fn filter_result(&self, offset: u64, result: io::Result<usize>) -> io::Result<usize> {
        assert_eq!(
            result.unwrap(),
            size_of::<u64>(),
            "the timer has not run out"
        );
        self.due.lock().unwrap().insert(offset, Instant::now());
        Ok(0)
    }
}
