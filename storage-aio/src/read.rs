//! The shared handle to one read.
//!
//! ```text
//! Waiting ──┬─> Running  (a worker or a waiter took the request) ──┬─> Done
//!           └─> InRing   (io_uring took it)                      ──┘
//! ```
//!
//! Exactly one party takes the request out of `Waiting`; everyone else finds out from the stage how
//! to wait for it.

use std::fmt;
use std::io;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Condvar, Mutex, MutexGuard};
use storage_smgr::ReadFile;

use crate::Destination;
use crate::backend::Uring;
use crate::request::{Request, buffers_of};

pub(crate) enum Stage {
    Waiting(Request),
    Running,
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    InRing(Arc<Uring>),
    Done,
}

struct Shared {
    stage: Mutex<Stage>,
    ended: Condvar,
    /// Mirrors `Stage::Done`, for checking without the lock.
    done: AtomicBool,
    length: usize,
}

/// A read of adjacent bytes of one file. Clones are handles to the same read.
///
/// Nothing happens until the read is staged in an [`IoQueue`](crate::IoQueue) or waited for. Short
/// and interrupted transfers are resumed; the [`Destination`] learns the outcome.
#[derive(Clone)]
pub struct Read(Arc<Shared>);

impl Read {
    /// Describes a read that fills `destination` from `offset` of `file`.
    pub fn new(
        file: Arc<dyn ReadFile>,
        offset: u64,
        mut destination: Box<dyn Destination>,
    ) -> Self {
        let length: usize = destination
            .buffers()
            .0
            .iter()
            .map(|buffer| buffer.len())
            .sum();
        Self(Arc::new(Shared {
            stage: Mutex::new(Stage::Waiting(Request {
                file,
                offset,
                length,
                destination: Some(destination),
            })),
            ended: Condvar::new(),
            done: AtomicBool::new(false),
            length,
        }))
    }

    /// Whether the read has ended, first collecting what the kernel has finished. It waits for the
    /// disk only to resume a transfer that the kernel cut short.
    pub fn poll(&self) -> bool {
        if !self.is_done()
            && let Some(ring) = self.ring()
        {
            ring.collect_ready();
        }
        self.is_done()
    }

    /// Returns once the read has ended, doing whatever it takes to get it there.
    pub fn wait(&self) {
        if self.is_done() {
            return;
        }
        self.perform_if_waiting();
        if let Some(ring) = self.ring() {
            ring.collect_until_done(self);
        }
        let mut stage: MutexGuard<'_, Stage> = self.0.stage.lock();
        while !matches!(*stage, Stage::Done) {
            self.0.ended.wait(&mut stage);
        }
    }

    /// Ends the read at once, as interrupted, if it has not begun. Otherwise waits for it.
    pub fn cancel(&self) {
        if !self.is_done()
            && let Some(request) = self.take(Stage::Running)
        {
            self.end(|| drop(request));
        }
        self.wait();
    }

    /// Carries out a read of a buffered file that has not begun, if the kernel's cache has all of it.
    /// Otherwise it fails with [`io::ErrorKind::WouldBlock`] or the file's error, and the read is as it was.
    pub fn perform_from_cache(&self) -> io::Result<()> {
        // This does not wait for the device, so the stage can stay locked.
        let mut stage: MutexGuard<'_, Stage> = self.0.stage.lock();
        let Stage::Waiting(request) = &mut *stage else {
            return Ok(());
        };
        if (request.file).read_cached(&mut buffers_of(&mut request.destination), request.offset)?
            < request.length
        {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let taken: Stage = mem::replace(&mut *stage, Stage::Running);
        drop(stage);
        if let Stage::Waiting(mut request) = taken {
            self.end(|| request.finish(self.length(), Ok(())));
        }
        Ok(())
    }

    /// Tells the kernel that a read which has not begun will come.
    pub fn advise(&self) {
        self.inspect_waiting(|request: &Request| {
            request.file.advise(request.offset, request.length as u64);
        });
    }

    /// Whether it has yet to begin, on a file that [is remote](ReadFile::is_remote).
    pub(crate) fn is_remote(&self) -> bool {
        self.inspect_waiting(|request| request.file.is_remote()) == Some(true)
    }

    /// Looks at the request, if nobody has taken it.
    pub(crate) fn inspect_waiting<T>(&self, inspect: impl FnOnce(&Request) -> T) -> Option<T> {
        match &*self.0.stage.lock() {
            Stage::Waiting(request) => Some(inspect(request)),
            _ => None,
        }
    }

    pub(crate) fn length(&self) -> usize {
        self.0.length
    }

    pub(crate) fn is_done(&self) -> bool {
        self.0.done.load(Ordering::Acquire)
    }

    fn ring(&self) -> Option<Arc<Uring>> {
        match &*self.0.stage.lock() {
            Stage::InRing(ring) => Some(Arc::clone(ring)),
            _ => None,
        }
    }

    /// Takes the request, and with it the duty to call [`Self::end`], unless someone else has.
    pub(crate) fn take(&self, next: Stage) -> Option<Request> {
        let mut stage: MutexGuard<'_, Stage> = self.0.stage.lock();
        match mem::replace(&mut *stage, next) {
            Stage::Waiting(request) => Some(request),
            taken => {
                *stage = taken;
                None
            }
        }
    }

    pub(crate) fn perform_if_waiting(&self) {
        if let Some(request) = self.take(Stage::Running) {
            self.end(|| request.perform(0));
        }
    }

    /// Runs the request's last step, then wakes the waiters, even if that step panics.
    pub(crate) fn end(&self, last_step: impl FnOnce()) {
        struct WakeOnDrop<'a>(&'a Shared);
        impl Drop for WakeOnDrop<'_> {
            fn drop(&mut self) {
                self.0.done.store(true, Ordering::Release);
                *self.0.stage.lock() = Stage::Done;
                self.0.ended.notify_all();
            }
        }
        let _wake: WakeOnDrop<'_> = WakeOnDrop(&self.0);
        last_step();
    }
}

impl fmt::Debug for Read {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Read")
            .field("length", &self.length())
            .field("done", &self.is_done())
            .finish()
    }
}
