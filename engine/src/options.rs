//! The choices made when a database is opened: what to read, and how.

use std::num::NonZeroUsize;

use access_common::{Progress, ReadOptions};
use pgdata::{AccessMethod, TablespaceMapping};
use storage_bufmgr::{StoreSettings};
use storage_readstream::{PoolSettings, ReadMode, StreamSettings};

/// The read mode of each access method, so that callers can move to streams one at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadModes {
    /// Tables, sequences and catalogs.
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
}

/// How a database is opened, read and written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Which database of a cluster [`Database::open`](crate::Database::open) takes. By default the
    /// only one that a user made, or else `postgres`.
    pub database: Option<String>,
    /// Where the tablespaces of a copied PostgreSQL directory are, in place of its links.
    pub tablespaces: Vec<TablespaceMapping>,
    /// Whether to open a Millrace database only for reading, which many processes can do at once.
    pub read_only: bool,
    /// How a Millrace database is written.
    pub store: StoreSettings,
    /// The pool and its I/O. A directory that exists overrides checksums and the segment size.
    pub pool: PoolSettings,
    /// The limits of read streams.
    pub stream: StreamSettings,
    /// Which access methods use streams.
    pub read_modes: ReadModes,
    /// The most threads that scan one relation. By default, the cores available. A low limit on open
    /// files lowers it.
    pub jobs: NonZeroUsize,
    /// The bytes that one piece of work may take. Past them a bitmap keeps pages instead of rows, a sort
    /// uses a temporary file, and a vacuum makes more passes.
    pub work_memory: usize,
    /// Who wants to know how far the work has come.
    pub progress: Option<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            database: None,
            tablespaces: Vec::new(),
            read_only: false,
            store: StoreSettings::default(),
            pool: PoolSettings::default(),
            stream: StreamSettings::default(),
            read_modes: ReadModes::default(),
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            work_memory: 64 << 20,
            progress: None,
        }
    }
}

impl Options {
    /// How to read the pages of `method`. Sequences have no method, and are heaps.
    pub(crate) fn for_method(&self, method: Option<&AccessMethod>) -> ReadOptions {
        let mut options: ReadOptions = ReadOptions::default();
        options.mode = match method {
            Some(AccessMethod::Btree) => self.read_modes.nbtree,
            Some(AccessMethod::Hash) => self.read_modes.hash,
            Some(AccessMethod::Bloom) => self.read_modes.bloom,
            Some(AccessMethod::Gin) => self.read_modes.gin,
            Some(AccessMethod::Gist) => self.read_modes.gist,
            _ => self.read_modes.heap,
        };
        options.stream = self.stream;
        options.jobs = self.jobs;
        options.progress = self.progress.clone();
        options
    }
}
