//! The `io_uring` back end: one ring per queue, and a batch of reads per system call.
//!
//! A ring sits behind a lock so that any thread can collect its completions. That rules out the
//! `SINGLE_ISSUER` and `DEFER_TASKRUN` flags, which tie completions to the submitting thread.
//!
//! The ring's table owns each request, and so its memory and file, until the kernel reports it.
//! The table and the [`Read`] refer to each other meanwhile, so reads that nobody collects are
//! leaked, never freed under the kernel.
//!
//! A ring whose system call keeps failing, as under a sandbox that was tightened later, is *retired*.
//! The reads that the kernel never took are made with plain calls. Those that it did take still
//! complete through shared memory, which is then watched.

use std::fmt;
use std::io::{self, IoSliceMut};
use std::mem;
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use io_uring::{IoUring, Probe, opcode, squeue, types};
use parking_lot::{Mutex, MutexGuard};

use crate::Read;
use crate::read::Stage;
use crate::request::{Request, Slices, buffers_of, is_interruption};

/// The reads that one ring holds at once.
const RING_ENTRIES: u32 = 128;

/// The most buffers that the kernel takes in one call. Any more are filled as after a short read.
const BUFFERS_MAX: usize = libc::UIO_MAXIOV as usize;

/// Failures in a row after which a ring is retired. A signal, or a kernel short of memory, causes few.
const FAILURES_MAX: u32 = 100;

/// The pause between looks at a retired ring.
const WATCH_PAUSE: Duration = Duration::from_millis(1);

/// Rings that no queue is using. Creating one costs as much as reading several pages.
#[derive(Debug)]
pub(crate) struct UringPool {
    idle: Mutex<Vec<Arc<Uring>>>,
}

impl UringPool {
    /// Creates the first ring, which shows whether the kernel and the sandbox allow io_uring.
    pub fn start() -> io::Result<Self> {
        let ring: Arc<Uring> = Uring::new()?;
        ring.probe()?;
        Ok(Self {
            idle: Mutex::new(vec![ring]),
        })
    }

    /// A ring for one queue, unless the process has run out of descriptors or locked memory.
    pub fn lend(&self) -> Option<Arc<Uring>> {
        let idle: Option<Arc<Uring>> = self.idle.lock().pop();
        idle.or_else(|| Uring::new().ok())
    }

    pub fn take_back(&self, ring: Arc<Uring>) {
        if ring.drain() {
            self.idle.lock().push(ring);
        }
    }
}

/// A request that the kernel may be working on.
struct InFlight {
    read: Read,
    /// How many entries were pushed before its own.
    position: u64,
    /// Borrows from `request`, and so is declared, and dropped, before it. Boxed, because the kernel
    /// is given its address.
    buffers: Box<[IoSliceMut<'static>]>,
    request: Request,
}

impl InFlight {
    /// Takes the memory back, once the kernel cannot touch it.
    fn withdraw(self) -> (Read, Request) {
        drop(self.buffers);
        (self.read, self.request)
    }

    /// Ends the read, given the kernel's result for it.
    fn complete(self, result: i32) {
        let (read, mut request): (Read, Request) = self.withdraw();
        let result: io::Result<usize> =
            usize::try_from(result).map_err(|_| io::Error::from_raw_os_error(-result));
        read.end(
            || match request.file.filter_result(request.offset, result) {
                // Short transfers are rare enough to resume with plain system calls.
                Ok(filled) => request.perform(filled),
                Err(error) if is_interruption(&error) || is_orphaned(&error) => request.perform(0),
                Err(error) => request.finish(0, Err(error)),
            },
        );
    }
}

/// How the kernel fails reads whose submitting thread has ended.
fn is_orphaned(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::ECANCELED | libc::EFAULT))
}

/// The descriptor on which the ring can carry out `request`, if it can.
fn descriptor_for(request: &Request) -> Option<RawFd> {
    // The kernel's offsets are signed, and to io_uring -1 means the file's current position.
    i64::try_from(request.offset).ok()?;
    Some(request.file.descriptor()?.as_raw_fd())
}

struct State {
    ring: IoUring,
    /// Indexed by the `user_data` of ring entries.
    slots: Vec<Option<InFlight>>,
    free_slots: Vec<usize>,
    entries_pushed: u64,
    failures_in_a_row: u32,
}

impl State {
    #[expect(unsafe_code, reason = "the kernel fills the request's buffers")]
    fn push(&mut self, read: &Read, request: Request, descriptor: RawFd) {
        let slot: usize = self.free_slots.pop().expect("the caller made room");
        let in_flight: &mut InFlight = self.slots[slot].insert(InFlight {
            read: read.clone(),
            position: self.entries_pushed,
            buffers: Box::default(),
            request,
        });
        let buffers: Slices<'_> = buffers_of(&mut in_flight.request.destination);
        // SAFETY: the buffers borrow the boxed destination. Its box is neither moved nor touched
        // while the kernel uses them, and `withdraw` drops them before the destination is used.
        let buffers: Slices<'static> = unsafe { mem::transmute(buffers) };
        in_flight.buffers = buffers.into_boxed_slice();
        // `IoSliceMut` is guaranteed to have the layout of `iovec`.
        let vectors: *const libc::iovec = in_flight.buffers.as_ptr().cast();
        let entry: squeue::Entry = opcode::Readv::new(
            types::Fd(descriptor),
            vectors,
            in_flight.buffers.len().min(BUFFERS_MAX) as u32,
        )
        .offset(in_flight.request.offset)
        .build()
        .user_data(slot as u64);
        // SAFETY: the slot owns the vectors, their memory and the file until the completion is
        // collected, or the ring is retired with the entry still queued. The ring cannot be dropped
        // while a slot is taken.
        let pushed: Result<(), squeue::PushError> = unsafe { self.ring.submission().push(&entry) };
        pushed.expect("the ring has an entry for every slot");
        self.entries_pushed += 1;
    }

    /// A retired ring is never entered again, so the kernel takes no more of its entries.
    fn is_retired(&self) -> bool {
        self.failures_in_a_row >= FAILURES_MAX
    }

    /// Submits the pushed entries, and waits for `completions` to be ready. After a failure the
    /// entries stay queued, and every caller that needs one of them comes back here.
    fn enter(&mut self, completions: usize) {
        if self.is_retired() {
            return;
        }
        match self.ring.submit_and_wait(completions) {
            Ok(_) => self.failures_in_a_row = 0,
            Err(_) => {
                self.failures_in_a_row += 1;
                thread::yield_now();
            }
        }
    }

    /// Waits for a read to end, though it may return before one has.
    fn advance(&mut self) {
        self.enter(1);
        if self.is_retired() && !self.perform_queued() {
            thread::sleep(WATCH_PAUSE);
        }
        self.collect();
    }

    /// Carries out one of the reads that a retired ring never handed to the kernel, if any is left.
    #[cold]
    fn perform_queued(&mut self) -> bool {
        // The kernel takes entries in order, so those still queued are the latest.
        let taken: u64 = self.entries_pushed - self.ring.submission().len() as u64;
        let is_queued = |in_flight: &mut InFlight| in_flight.position >= taken;
        let Some((slot, in_flight)) = (0..self.slots.len())
            .find_map(|slot: usize| Some((slot, self.slots[slot].take_if(is_queued)?)))
        else {
            return false;
        };
        self.free_slots.push(slot);
        let (read, request): (Read, Request) = in_flight.withdraw();
        read.end(|| request.perform(0));
        true
    }

    fn collect(&mut self) {
        while let Some(entry) = { self.ring.completion().next() } {
            let slot: usize = entry.user_data() as usize;
            self.free_slots.push(slot);
            if let Some(in_flight) = self.slots[slot].take() {
                in_flight.complete(entry.result());
            }
        }
    }
}

pub(crate) struct Uring {
    state: Mutex<State>,
}

impl Uring {
    fn new() -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            state: Mutex::new(State {
                ring: IoUring::new(RING_ENTRIES)?,
                slots: (0..RING_ENTRIES).map(|_| None).collect(),
                free_slots: (0..RING_ENTRIES as usize).collect(),
                entries_pushed: 0,
                failures_in_a_row: 0,
            }),
        }))
    }

    /// A sandbox can allow creating a ring and still forbid using it.
    fn probe(&self) -> io::Result<()> {
        let state: MutexGuard<'_, State> = self.state.lock();
        let mut probe: Probe = Probe::new();
        state.ring.submitter().register_probe(&mut probe)?;
        if !probe.is_supported(opcode::Readv::CODE) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        state.ring.submit().map(drop)
    }

    pub fn submit(self: &Arc<Self>, reads: &[Read]) {
        let mut state: MutexGuard<'_, State> = self.state.lock();
        for read in reads {
            while state.free_slots.is_empty() {
                state.advance();
            }
            if !state.is_retired()
                && let Some(descriptor) = read.inspect_waiting(descriptor_for).flatten()
                && let Some(request) = read.take(Stage::InRing(Arc::clone(self)))
            {
                state.push(read, request, descriptor);
            }
        }
        state.enter(0);
    }

    /// Ends the reads that the kernel has finished, unless another thread is at it.
    pub fn collect_ready(&self) {
        if let Some(mut state) = self.state.try_lock() {
            state.collect();
        }
    }

    pub fn collect_until_done(&self, read: &Read) {
        let mut state: MutexGuard<'_, State> = self.state.lock();
        state.collect();
        while !read.is_done() {
            state.advance();
            // Lets out the threads whose reads have just ended.
            MutexGuard::bump(&mut state);
        }
    }

    /// Ends all its reads, and says whether it is fit for more.
    fn drain(&self) -> bool {
        let mut state: MutexGuard<'_, State> = self.state.lock();
        while state.free_slots.len() < state.slots.len() {
            state.advance();
        }
        !state.is_retired()
    }
}

impl fmt::Debug for Uring {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Uring").finish_non_exhaustive()
    }
}
