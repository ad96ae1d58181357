//! A ring with no kernel behind it. It completes reads out of order and late, each as a transfer of
//! no bytes, which whoever collects it then resumes from the file.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io;

thread_local! {
    /// How many more calls into the kernel succeed. All later ones fail.
    pub static CALLS_LEFT: Cell<u32> = const { Cell::new(u32::MAX) };
}

/// A wait completes the oldest read. The newest completes unawaited at every so many looks into an empty completion queue.
const LOOKS_PER_COMPLETION: u32 = 8;

/// The `user_data` of the entries at each stage.
#[derive(Default)]
struct Queues {
    pushed: Vec<u64>,
    submitted: Vec<u64>,
    completed: VecDeque<u64>,
    looks: u32,
}

#[derive(Default)]
pub struct IoUring(RefCell<Queues>);

impl IoUring {
    pub fn new(_entries: u32) -> io::Result<Self> {
        Ok(Self::default())
    }

    pub fn submitter(&self) -> &Self {
        self
    }

    pub fn register_probe(&self, _: &mut Probe) -> io::Result<()> {
        Ok(())
    }

    pub fn submit(&self) -> io::Result<usize> {
        self.submit_and_wait(0)
    }

    pub fn submit_and_wait(&self, completions: usize) -> io::Result<usize> {
        let calls_left = CALLS_LEFT.get().checked_sub(1);
        CALLS_LEFT.set(calls_left.ok_or(io::ErrorKind::PermissionDenied)?);
        let queues = &mut *self.0.borrow_mut();
        let count = queues.pushed.len();
        queues.submitted.append(&mut queues.pushed);
        while queues.completed.len() < completions {
            assert!(!queues.submitted.is_empty(), "this wait would never end");
            queues.completed.push_back(queues.submitted.remove(0));
        }
        Ok(count)
    }

    pub fn submission(&mut self) -> squeue::SubmissionQueue<'_> {
        squeue::SubmissionQueue(&mut self.0.get_mut().pushed)
    }

    pub fn completion(&mut self) -> impl Iterator<Item = Completion> + use<> {
        let queues = self.0.get_mut();
        if queues.completed.is_empty() {
            queues.looks += 1;
            if queues.looks.is_multiple_of(LOOKS_PER_COMPLETION) {
                queues.completed.extend(queues.submitted.pop());
            }
        }
        queues.completed.pop_front().map(Completion).into_iter()
    }
}

impl Drop for IoUring {
    fn drop(&mut self) {
        let is_idle = self.0.get_mut().submitted.is_empty();
        assert!(is_idle, "the kernel may still write to freed memory");
    }
}

#[derive(Default)]
pub struct Probe;

impl Probe {
    pub fn new() -> Self {
        Self
    }

    pub fn is_supported(&self, _opcode: u8) -> bool {
        true
    }
}

pub mod types {
    pub struct Fd(pub i32);
}

pub mod opcode {
    use crate::{squeue, types};

    pub struct Readv;

    impl Readv {
        pub const CODE: u8 = 1;

        pub fn new<Vector>(_: types::Fd, _vectors: *const Vector, _count: u32) -> Self {
            Self
        }

        pub fn offset(self, _: u64) -> Self {
            self
        }

        pub fn build(self) -> squeue::Entry {
            squeue::Entry(0)
        }
    }
}

pub mod squeue {
    pub struct Entry(pub(crate) u64);

    impl Entry {
        pub fn user_data(self, user_data: u64) -> Self {
            Self(user_data)
        }
    }

    #[derive(Debug)]
    pub struct PushError;

    pub struct SubmissionQueue<'a>(pub(crate) &'a mut Vec<u64>);

    impl SubmissionQueue<'_> {
        /// # Safety
        ///
        /// Nothing is required here, but the real one is unsafe.
        pub unsafe fn push(&mut self, entry: &Entry) -> Result<(), PushError> {
            self.0.push(entry.0);
            Ok(())
        }

        #[expect(clippy::len_without_is_empty, reason = "only what is used")]
        pub fn len(&self) -> usize {
            self.0.len()
        }
    }
}

pub struct Completion(u64);

impl Completion {
    pub fn user_data(&self) -> u64 {
        self.0
    }

    pub fn result(&self) -> i32 {
        0
    }
}
