//! Experiments that only read: bringing each side's pages into a state, and running the task.

use std::cell::OnceCell;
use std::path::PathBuf;

use engine::{BufferPool, Database, Options, ReadTransaction, Relation, ResourceOwner};
use storage_readstream::{BlockNumber, Blocks, Fork, PoolFile, ReadStream, StreamSettings};
use tests::{Client, Cluster, PAGE_SIZE};

use super::files::{self, Kept};
use super::sample::Sample;
use super::session::{self, Sitting};
use super::setup::{Setup, State};
use super::task::{Prepared, Task};
use super::trial::{Runner, Subject};
use crate::postgres;

/// 128 MB, the default of both sides.
const POOL_PAGES: usize = 16_384;

/// A task, and the settings under which both sides do it.
#[derive(Clone)]
pub struct Reading {
    /// The database.
    pub database: Kept,
    /// The work.
    pub task: Task,
    /// The size of the pool, before room is added for `read_whole`.
    pub pool_pages: usize,
    /// A relation that is read through a ring, and so gets into the pool only by being prewarmed.
    pub read_whole: Option<&'static str>,
    /// The combine limit and the concurrency, if not each side's defaults.
    pub limits: Option<(u32, u32)>,
    /// Every other run of this many blocks is in the pool at the start.
    pub cached_run_blocks: Option<u32>,
    segments: OnceCell<Vec<PathBuf>>,
}

impl Reading {
    /// `task` with the default settings.
    pub fn new(database: Kept, task: Task) -> Self {
        let relations: Vec<&str> = task.relations();
        Self {
            database,
            task,
            pool_pages: POOL_PAGES,
            read_whole: (relations.len() == 1).then_some(relations[0]),
            limits: None,
            cached_run_blocks: None,
            segments: OnceCell::new(),
        }
    }

    /// The same, as `adjust` leaves it.
    pub fn with(mut self, adjust: impl FnOnce(&mut Self)) -> Self {
        adjust(&mut self);
        self
    }

    /// Opens a new pool, and shows `run` the task once the pages are in `state`, which is not the pool.
    pub fn in_new_pool<T>(
        &self,
        state: State,
        options: &Options,
        run: impl FnOnce(&BufferPool, Prepared<'_>) -> T,
    ) -> T {
        let database: Database = self.open(options);
        let snapshot: ReadTransaction<'_> = database.begin_read();
        let task: Prepared<'_> = self.task.prepare(&database, &snapshot, options);
        if let Some(blocks) = self.cached_run_blocks {
            self.cache_runs(database.cluster().pool(), blocks);
        }
        if state == State::Cold {
            (self.files(&self.database.stopped)).for_each(|path: PathBuf| files::evict(&path));
        }
        run(database.cluster().pool(), task)
    }

    /// Whether it reads only parts of a relation, which an untimed run then brings into the page cache.
    fn is_selective(&self) -> bool {
        self.task.relations().len() > 1
    }

    fn open(&self, options: &Options) -> Database {
        Database::open(self.database.stopped.path(), options.clone()).unwrap()
    }

    fn files<'a>(&'a self, copy: &'a Cluster) -> impl Iterator<Item = PathBuf> + 'a {
        let find = || {
            let relations = self.task.relations().into_iter();
            (relations.flat_map(|name: &str| files::segments(self.database, name))).collect()
        };
        (self.segments.get_or_init(find).iter()).map(|segment: &PathBuf| copy.file(segment))
    }

    fn cache_runs(&self, pool: &BufferPool, run_blocks: u32) {
        let path: PathBuf = self.files(&self.database.stopped).next().unwrap();
        let file: PoolFile = pool.open(&path, Fork::Main);
        let owner: ResourceOwner = ResourceOwner::new(pool, "runs");
        let is_cached = |block: &u32| (block / run_blocks).is_multiple_of(2);
        let blocks = (0..file.block_count().unwrap())
            .filter(is_cached)
            .map(BlockNumber);
        let mut stream = ReadStream::new(&owner, &file, Blocks(blocks), StreamSettings::default());
        while stream.next_block().unwrap().is_some() {}
    }

    fn pool_pages_in(&self, state: State) -> usize {
        let length = |segment: PathBuf| {
            self.database
                .stopped
                .file(segment)
                .metadata()
                .unwrap()
                .len()
        };
        let held: Option<&str> = self.read_whole.filter(|_| state == State::InPool);
        let segments = (held.into_iter()).flat_map(|name| files::segments(self.database, name));
        self.pool_pages * self.database.scale as usize
            + segments.map(length).sum::<u64>() as usize / PAGE_SIZE
    }

    /// What a session of PostgreSQL does before the timed statement.
    fn preamble(&self, state: State) -> String {
        let statement: String = self.task.statement();
        let mut script: String = postgres::force_plan(&self.task.row());
        // A new session has to fill its caches, and to map the pool.
        let prefix: &str = match state {
            State::InPool => "",
            State::PageCached if self.is_selective() => "",
            _ => "EXPLAIN",
        };
        script += &format!("{prefix} {statement};\n");
        if state != State::InPool {
            for relation in self.task.relations() {
                script += &format!("SELECT pg_buffercache_evict_relation('{relation}');\n");
            }
        }
        if let Some(blocks) = self.cached_run_blocks {
            let table: &str = self.task.relations()[0];
            script += &format!(
                "SELECT pg_prewarm('{table}', 'buffer', 'main', block, block)
                 FROM generate_series(0, pg_relation_size('{table}') / {PAGE_SIZE} - 1) block
                 WHERE block / {blocks} % 2 = 0;\n"
            );
        }
        if state == State::Cold {
            script += &session::evict(self.files(&self.database.served));
        }
        script
    }
}

impl Subject for Reading {
    fn prepare(&self, state: State) {
        if state != State::PageCached {
            return;
        }
        if let Some(name) = self.read_whole {
            for segment in files::segments(self.database, name) {
                files::reload(&self.database.stopped.file(&segment));
                files::reload(&self.database.served.file(&segment));
            }
        }
        if self.is_selective() {
            self.in_new_pool(state, &Options::default(), |_, task| task());
        }
    }

    fn keeps_pool(&self, state: State) -> bool {
        state == State::InPool
    }

    fn ours(&self, state: State, setup: &Setup) -> Runner<'_> {
        let mut options: Options = setup.options(state);
        options.pool.pages = (setup.pool_pages).unwrap_or_else(|| self.pool_pages_in(state));
        if let Some(limits) = self.limits {
            (options.stream.combine_limit, options.stream.concurrency) = limits;
        }
        if state != State::InPool {
            return Box::new(move || {
                self.in_new_pool(state, &options, |pool, task| Sample::take(pool, task))
            });
        }

        let database: Database = self.open(&options);
        {
            let snapshot: ReadTransaction<'_> = database.begin_read();
            if let Some(name) = self.read_whole {
                let relation: Relation<'_> = snapshot.relation(name).unwrap();
                relation.prewarm().unwrap();
            }
            self.task.prepare(&database, &snapshot, &options)();
        }
        Box::new(move || {
            let snapshot: ReadTransaction<'_> = database.begin_read();
            let task: Prepared<'_> = self.task.prepare(&database, &snapshot, &options);
            let sample: Sample = Sample::take(database.cluster().pool(), task);
            assert_eq!(sample.reads, 0.0, "some pages were not in the pool");
            sample
        })
    }

    fn postgres(&self, state: State, io_method: &str) -> Option<Runner<'_>> {
        let mut settings: Vec<String> =
            vec![format!("shared_buffers={}", self.pool_pages_in(state))];
        if let Some((combine_limit, concurrency)) = self.limits {
            settings.push(format!("io_combine_limit={combine_limit}"));
            settings.push(format!("effective_io_concurrency={concurrency}"));
        }
        let sitting: Sitting = Sitting::start(&self.database.served, state, io_method, &settings);
        let client: Client<'_> = sitting.client("postgres");
        client.execute("CREATE EXTENSION IF NOT EXISTS pg_buffercache");
        postgres::check_plan(&client, &self.task.row());
        if let Some(name) = self.read_whole.filter(|_| state == State::InPool) {
            client.execute(&format!("SELECT pg_prewarm('{name}')"));
        }
        let (preamble, statement): (String, String) = (self.preamble(state), self.task.statement());
        Some(Box::new(move || {
            session::measure(&sitting.client("postgres"), &preamble, &statement, "")
        }))
    }
}
