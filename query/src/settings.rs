//! The choices of how to read.

use std::num::NonZeroUsize;

use access_common::ReadOptions;
use catalog::AccessMethod;
use storage_readstream::{BufferPool, ReadMode};

/// The read mode of each access method, so that callers can move to streams one at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadModes {
    /// Tables, sequences and catalogs, and the indexes that are not named here.
    pub heap: ReadMode,
    /// B-tree indexes.
    pub nbtree: ReadMode,
    /// Hash indexes.
    pub hash: ReadMode,
    /// Bloom indexes.
    pub bloom: ReadMode,
    /// GIN indexes.
    pub gin: ReadMode,
    /// GiST indexes.
    pub gist: ReadMode,
}

impl ReadModes {
    /// One mode for every access method.
    pub fn all(mode: ReadMode) -> Self {
        Self {
            heap: mode,
            nbtree: mode,
            hash: mode,
            bloom: mode,
            gin: mode,
            gist: mode,
        }
    }

    /// The mode for the pages of `method`. Sequences have no method, and are heaps.
    pub fn of(&self, method: Option<&AccessMethod>) -> ReadMode {
        match method {
            Some(AccessMethod::Btree) => self.nbtree,
            Some(AccessMethod::Hash) => self.hash,
            Some(AccessMethod::Bloom) => self.bloom,
            Some(AccessMethod::Gin) => self.gin,
            Some(AccessMethod::Gist) => self.gist,
            _ => self.heap,
        }
    }
}

/// How a [`ReadTransaction`](crate::ReadTransaction) reads. None of this changes its answers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReadSettings {
    /// The pool that its catalog's files are in.
    pub pool: BufferPool,
    /// The limits of streams and threads. Its `mode` gives way to [`Self::modes`].
    pub options: ReadOptions,
    /// Which access methods use streams.
    pub modes: ReadModes,
    /// The bytes that one piece of work may take.
    pub work_memory: usize,
}

impl ReadSettings {
    /// Streams, on all cores, with 64 MB for each piece of work.
    pub fn new(pool: BufferPool) -> Self {
        let mut options = ReadOptions::default();
        options.jobs = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self::with(pool, options, ReadModes::default(), 64 << 20)
    }

    /// With every choice made.
    pub fn with(
        pool: BufferPool,
        options: ReadOptions,
        modes: ReadModes,
        work_memory: usize,
    ) -> Self {
        Self {
            pool,
            options,
            modes,
            work_memory,
        }
    }

    /// How to read the pages of `method`.
    pub fn for_method(&self, method: Option<&AccessMethod>) -> ReadOptions {
        let mut options = self.options.clone();
        options.mode = self.modes.of(method);
        options
    }
}
