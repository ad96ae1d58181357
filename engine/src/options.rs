//! The choices made when a database is opened: what to read, and how.

use std::num::NonZeroUsize;

use access_common::{Progress, ReadOptions};
use pgdata::{RecoveryOptions, TablespaceMapping};
use query::{ReadModes, ReadSettings};
use storage_bufmgr::StoreSettings;
use storage_readstream::{BufferPool, PoolSettings, StreamSettings};

/// How a database is opened, read and written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Which database of a cluster [`Database::open`](crate::Database::open) takes. By default the
    /// only one that a user made, or else `postgres`.
    pub database: Option<String>,
    /// Where the tablespaces of a copied PostgreSQL directory are, in place of its links.
    pub tablespaces: Vec<TablespaceMapping>,
    /// Which moment of a PostgreSQL directory is read, and from which WAL.
    pub recovery: RecoveryOptions,
    /// Whether to open a Millrace database only for reading, which many processes can do at once.
    pub read_only: bool,
    /// Whether write transactions begin with a step of vacuum, when a table has enough dead rows. On by default.
    pub autovacuum: bool,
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
            recovery: RecoveryOptions::default(),
            read_only: false,
            autovacuum: true,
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
    /// How to read through `pool`, which was made for these options.
    pub fn read_settings(&self, pool: BufferPool) -> ReadSettings {
        let mut options = ReadOptions::default();
        (options.stream, options.jobs) = (self.stream, self.jobs);
        options.progress = self.progress.clone();
        ReadSettings::with(pool, options, self.read_modes, self.work_memory)
    }
}
