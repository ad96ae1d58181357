//! Choosing a back end, and the queues through which reads reach it.

use std::fmt;
use std::io;
use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::{Arc, OnceLock};

use crate::Read;
use crate::backend::{Backend, Uring, UringPool, Workers};
use crate::throttle::Throttle;

/// The most reads that wait in a queue before it submits them unasked.
const BATCH_MAX: usize = 32;

/// PostgreSQL's default number of I/O workers.
const DEFAULT_WORKERS: NonZeroUsize = NonZeroUsize::new(3).expect("not zero");

/// The threads for files without a descriptor. They mostly wait, as for a network.
const REMOTE_WORKERS: NonZeroUsize = NonZeroUsize::new(32).expect("not zero");

/// How the operating system's files are read. Other files are read by threads of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IoMethod {
    /// io_uring where the kernel allows it, otherwise workers.
    #[default]
    Auto,
    /// By the thread that waits, when it waits. Only advice to the kernel runs ahead.
    Sync,
    /// By a pool of threads.
    Worker,
    /// By the kernel, through Linux's io_uring.
    IoUring,
}

impl IoMethod {
    /// Every method, in the order of its documentation.
    pub const ALL: &[Self] = &[Self::Auto, Self::Sync, Self::Worker, Self::IoUring];

    /// The name that PostgreSQL gives the method.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Sync => "sync",
            Self::Worker => "worker",
            Self::IoUring => "io_uring",
        }
    }
}

impl fmt::Display for IoMethod {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// How an [`IoEngine`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IoSettings {
    /// The back end.
    pub method: IoMethod,
    /// The threads of [`IoMethod::Worker`].
    pub workers: NonZeroUsize,
    /// A limit on the bytes read per second.
    pub rate_max: Option<NonZeroU64>,
}

impl Default for IoSettings {
    fn default() -> Self {
        Self {
            method: IoMethod::Auto,
            workers: DEFAULT_WORKERS,
            rate_max: None,
        }
    }
}

/// A back end that cannot run here.
#[derive(Debug, thiserror::Error)]
#[error("I/O method {method} cannot start: {cause}")]
#[non_exhaustive]
pub struct StartError {
    /// The method that was asked for.
    pub method: IoMethod,
    /// What the operating system said.
    pub cause: io::Error,
}

#[derive(Debug)]
struct Shared {
    backend: Backend,
    /// Started by the first read that needs them. `None` if the system refused.
    remote_workers: OnceLock<Option<Workers>>,
    throttle: Option<Throttle>,
}

/// A running back end. Clones share it, and it stops when the last clone and queue are gone.
#[derive(Clone, Debug)]
pub struct IoEngine(Arc<Shared>);

impl IoEngine {
    /// Starts the back end that `settings` name.
    pub fn start(settings: IoSettings) -> Result<Self, StartError> {
        let uring = || UringPool::start().map(Backend::Uring);
        let workers = || Workers::start(settings.workers).map(Backend::Workers);
        let backend: io::Result<Backend> = match settings.method {
            IoMethod::Auto => uring().or_else(|_| workers()).or(Ok(Backend::Sync)),
            IoMethod::Sync => Ok(Backend::Sync),
            IoMethod::Worker => workers(),
            IoMethod::IoUring => uring(),
        };
        Ok(Self(Arc::new(Shared {
            backend: backend.map_err(|cause: io::Error| StartError {
                method: settings.method,
                cause,
            })?,
            remote_workers: OnceLock::new(),
            throttle: settings.rate_max.map(Throttle::new),
        })))
    }

    /// The method in use, which is never [`IoMethod::Auto`].
    pub fn method(&self) -> IoMethod {
        match self.0.backend {
            Backend::Sync => IoMethod::Sync,
            Backend::Workers(_) => IoMethod::Worker,
            Backend::Uring(_) => IoMethod::IoUring,
        }
    }

    /// A queue for one issuer's reads. It costs nothing until it is used.
    pub fn queue(&self) -> IoQueue {
        IoQueue {
            engine: self.clone(),
            staged: Vec::new(),
            ring: None,
        }
    }

    /// Sleeps until the rate limit has room for a read of `bytes`. Call it before each read.
    pub fn throttle(&self, bytes: usize) {
        if let Some(throttle) = &self.0.throttle {
            throttle.admit(bytes);
        }
    }
}

/// Gathers reads and hands them to the back end together. Dropping it submits what is staged.
#[derive(Debug)]
pub struct IoQueue {
    engine: IoEngine,
    staged: Vec<Read>,
    ring: Option<Arc<Uring>>,
}

impl IoQueue {
    /// Adds a read to the next batch.
    pub fn stage(&mut self, read: &Read) {
        // Reads that their waiters have carried out must not add up to a batch.
        self.staged.retain(|staged: &Read| !staged.is_done());
        self.staged.push(read.clone());
        if self.staged.len() >= BATCH_MAX {
            self.submit();
        }
    }

    /// Hands the staged reads to the back end. What it cannot take is left to the first waiter.
    #[inline]
    pub fn submit(&mut self) {
        if !self.staged.is_empty() {
            self.submit_staged();
        }
    }

    fn submit_staged(&mut self) {
        for read in self.staged.extract_if(.., |read| read.is_remote()) {
            let start = || Workers::start(REMOTE_WORKERS).ok();
            if let Some(workers) = self.engine.0.remote_workers.get_or_init(start) {
                workers.submit(&[read]);
            }
        }
        match &self.engine.0.backend {
            Backend::Sync => {}
            Backend::Workers(workers) => workers.submit(&self.staged),
            Backend::Uring(pool) => {
                self.ring = self.ring.take().or_else(|| pool.lend());
                if let Some(ring) = &self.ring {
                    ring.submit(&self.staged);
                }
            }
        }
        self.staged.clear();
    }
}

impl Drop for IoQueue {
    fn drop(&mut self) {
        self.submit();
        if let (Backend::Uring(pool), Some(ring)) = (&self.engine.0.backend, self.ring.take()) {
            pool.take_back(ring);
        }
    }
}
