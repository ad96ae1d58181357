//! The choices of how to read a fork.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use storage_readstream::{ReadMode, StreamSettings};

/// Is told of blocks as they are dealt with.
#[derive(Clone)]
pub struct Progress(pub(crate) Arc<dyn Fn(u32) + Send + Sync>);

impl Progress {
    /// Calls `on_blocks` with the number of blocks done since its last call.
    pub fn new(on_blocks: impl Fn(u32) + Send + Sync + 'static) -> Self {
        Self(Arc::new(on_blocks))
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Progress")
    }
}

/// How a routine gets its blocks. None of this changes its result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Through streams, or block by block.
    pub mode: ReadMode,
    /// The limits of streams. Each routine adds its own hints.
    pub stream: StreamSettings,
    /// The most threads that scan. A small pool allows fewer.
    pub jobs: NonZeroUsize,
    /// Who wants to know how far a parallel routine has come.
    pub progress: Option<Progress>,
    /// Whether a file that is cut or lacks a segment still opens. Reading its lost blocks fails.
    pub takes_remains: bool,
}

impl Default for ReadOptions {
    /// Streams, on the calling thread.
    fn default() -> Self {
        Self {
            mode: ReadMode::Stream,
            stream: StreamSettings::default(),
            jobs: NonZeroUsize::MIN,
            progress: None,
            takes_remains: false,
        }
    }
}
