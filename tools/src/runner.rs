//! What every command does around its work: opening, prewarming, repeating and measuring.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use engine::{Cluster, Database, DirectoryState, Lookup, Options, PoolStatistics, Relation};

use crate::arguments::Common;
use crate::console::{Console, Failure};
use crate::values::PAGE_BYTES;

pub struct Runner<'a> {
    pub flags: &'a Common,
    pub console: &'a Console,
    pub cluster: Cluster,
}

impl<'a> Runner<'a> {
    pub fn open(flags: &'a Common, console: &'a Console) -> Result<Self, Failure> {
        Self::open_as(true, flags, console)
    }

    pub fn open_writable(flags: &'a Common, console: &'a Console) -> Result<Self, Failure> {
        Self::open_as(false, flags, console)
    }

    fn open_as(read_only: bool, flags: &'a Common, console: &'a Console) -> Result<Self, Failure> {
        let mut options: Options = flags.engine_options();
        options.read_only = read_only;
        options.progress = Some(console.progress());
        Ok(Self {
            flags,
            console,
            cluster: Cluster::open(flags.directory()?, options)?,
        })
    }

    pub fn database(&self) -> Result<Database, Failure> {
        Ok(self.cluster.database(self.flags.database())?)
    }

    /// The databases that a command on no particular relation covers: the one that `-d` or `PGDATABASE`
    /// names, unless there is none or `--all-databases` overrides it.
    pub fn database_names(&self, all_databases: bool) -> Vec<&str> {
        match self.flags.database() {
            Some(name) if !all_databases => vec![name],
            _ => self.cluster.database_names().collect(),
        }
    }

    /// Finds the databases of the relations with these names.
    pub fn look_up(&self, names: &[String]) -> Result<Lookup, engine::Error> {
        self.cluster.look_up(self.flags.database(), names)
    }

    /// With `--prewarm`, loads `relations` and their indexes into the pool.
    pub fn prewarm(&self, relations: &[Relation<'_>]) {
        if !self.flags.prewarm {
            return;
        }
        // The named relations come last, so that they are what stays if not everything fits.
        let mut all: Vec<Relation<'_>> = relations.iter().flat_map(Relation::indexes).collect();
        all.retain(|index| !relations.contains(index));
        all.extend(relations);

        let (needed, available) = (total_bytes(&all), self.flags.buffers as u64 * PAGE_BYTES);
        if needed > available {
            self.console.warn(format_args!(
                "{} to prewarm do not fit in a pool of {}; raise --buffers",
                ByteSize(needed),
                ByteSize(available),
            ));
        }
        for relation in all {
            // The work itself reports what is wrong with the pages that it needs.
            let _ = relation.prewarm();
        }
    }

    /// Runs `work` as often as `--repeat` says, and returns the last result. `work` is told whether
    /// its run is the last.
    pub fn repeat<T>(
        &self,
        mut work: impl FnMut(bool) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        for _ in 1..self.flags.repeat.get() {
            self.measure(|| work(false))?;
        }
        self.measure(|| work(true))
    }

    fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        self.cluster.pool().take_statistics();
        let start: Instant = Instant::now();
        let result: T = work();
        let elapsed: Duration = start.elapsed();
        if self.flags.stats {
            let statistics: PoolStatistics = self.cluster.pool().take_statistics();
            let milliseconds = |duration: Duration| duration.as_micros() as f64 / 1000.0;
            self.console.print(serde_json::json!({
                "elapsed_ms": milliseconds(elapsed),
                "io_method": self.cluster.pool().io_method().name(),
                "reads": statistics.reads,
                "blocks_read": statistics.blocks_read,
                "hits": statistics.hits,
                "io_wait_ms": milliseconds(statistics.io_wait),
                "max_pins": statistics.pins_max,
            }));
        }
        result
    }

    /// Says whether the directory is still consistent now that the work is done, and warns if not.
    pub fn confirm_consistent(&self) -> bool {
        let caveat: Option<String> = self.caveat();
        caveat
            .inspect(|text: &String| self.console.warn(text))
            .is_none()
    }

    /// Why the results are approximate, unless the directory is consistent.
    pub fn caveat(&self) -> Option<String> {
        let state = self.cluster.state();
        let situation = situation(state)?;
        let remedy = match state {
            DirectoryState::Running => "stop it cleanly, or use a copy made while it is stopped",
            _ => "start a server on a copy, let it recover, and stop it cleanly",
        };
        Some(format!(
            "{situation}, so changes since its last checkpoint may be missing and the results are approximate; \
             for exact ones, {remedy}"
        ))
    }

    /// For a consistent directory: warns of those of `relations` that may have lost their end.
    pub fn warn_of_short<'db>(&self, relations: impl Iterator<Item = Relation<'db>>) {
        for warning in shortfalls(relations) {
            self.console.warn(warning);
        }
    }

    /// For an inconsistent directory: warns that some of `relations` may not be as empty as they look.
    pub fn warn_of_empty<'db>(&self, relations: impl Iterator<Item = Relation<'db>>) {
        let (reset, others): (Vec<_>, Vec<_>) = relations.partition(Relation::is_reset);
        if !reset.is_empty() {
            self.console.warn(format_args!(
                "unlogged relations are empty here, as recovery would leave them: {}",
                names_of(&reset)
            ));
        }
        if let Some(warning) = emptiness(others.into_iter()) {
            self.console.warn(warning);
        }
    }
}

/// Why a directory's files may lack something, unless it is consistent.
pub fn situation(state: DirectoryState) -> Option<&'static str> {
    Some(match state {
        DirectoryState::Consistent => return None,
        DirectoryState::Running => "the server is running",
        DirectoryState::NotShutDown => {
            "the cluster is not shut down: the server in its postmaster.pid is running out of sight, as in \
             a container, or has crashed"
        }
        _ => "the cluster was not shut down cleanly, or is a backup or standby",
    })
}

/// Their names, as a list in a message.
pub fn names_of(relations: &[Relation<'_>]) -> String {
    let names: Vec<_> = relations.iter().map(Relation::name).collect();
    names.join(", ")
}

/// What [`Runner::warn_of_short`] says.
pub fn shortfalls<'db>(relations: impl Iterator<Item = Relation<'db>>) -> Vec<String> {
    let describe = |relation: Relation<'db>| match relation.shortfall_bytes() {
        Ok(bytes @ 1..) => Some(format!(
            "{} is {} shorter than pg_class.relpages says; if this is a copy, it may be incomplete",
            relation.name(),
            ByteSize(bytes),
        )),
        _ => None,
    };
    relations.filter_map(describe).collect()
}

/// What [`Runner::warn_of_empty`] says.
pub fn emptiness<'db>(relations: impl Iterator<Item = Relation<'db>>) -> Option<String> {
    const NAMED_MAX: usize = 20;
    let empty = relations.filter(|it| !it.is_reset() && it.looks_empty().unwrap_or(false));
    let names: Vec<String> = empty.map(|relation| relation.name()).collect();
    let subject: String = match names.as_slice() {
        [] => return None,
        [name] => format!("{name} looks"),
        _ if names.len() <= NAMED_MAX => format!("{} look", names.join(", ")),
        _ => {
            let (named, others): (&[String], &[String]) = names.split_at(NAMED_MAX);
            format!("{} and {} more look", named.join(", "), others.len())
        }
    };
    Some(format!(
        "{subject} empty, as does a relation created, truncated or rewritten since the last checkpoint; \
         run CHECKPOINT on the server and try again"
    ))
}

/// The size of those of `relations` that can be measured.
pub fn total_bytes(relations: &[Relation<'_>]) -> u64 {
    relations
        .iter()
        .filter_map(|relation| relation.size_bytes().ok()?)
        .sum()
}

/// `named` with their TOAST tables and indexes, which is near enough for a progress bar.
pub fn with_members<'db>(named: &[Relation<'db>]) -> Vec<Relation<'db>> {
    let toast = (named.iter()).filter_map(|table: &Relation<'db>| table.toast().ok()?);
    let heaps: Vec<Relation<'db>> = named.iter().copied().chain(toast).collect();
    let indexes = heaps.iter().flat_map(Relation::indexes);
    heaps.iter().copied().chain(indexes).collect()
}
