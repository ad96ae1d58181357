//! What every command does around its work: opening, prewarming, repeating and measuring.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use engine::{
    Cluster, Database, DatabaseEntry, DirectoryState, Lookup, Options, PoolStatistics, Relation,
    WalProgress,
};

use crate::arguments::Common;
use crate::console::{Console, Failure};
use crate::output::counted;
use crate::values::PAGE_BYTES;

pub struct Runner<'a> {
    pub flags: &'a Common,
    pub console: &'a Console,
    pub cluster: Cluster,
}

impl<'a> Runner<'a> {
    pub fn open(flags: &'a Common, console: &'a Console) -> Result<Self, Failure> {
        Self::open_for(flags, console, false)
    }

    /// The same for a command that knows whether it will read most relations.
    pub fn open_for(
        flags: &'a Common,
        console: &'a Console,
        will_read_all: bool,
    ) -> Result<Self, Failure> {
        Self::open_with(flags, console, |options| {
            (options.read_only, options.recovery.backup.will_read_all) = (true, will_read_all)
        })
    }

    /// A PostgreSQL directory is refused for what it is, whatever it lacks.
    pub fn open_writable(flags: &'a Common, console: &'a Console) -> Result<Self, Failure> {
        Self::open_with(flags, console, |options| {
            options.recovery.allow_inconsistent = true
        })
    }

    pub fn open_with(
        flags: &'a Common,
        console: &'a Console,
        adjust: impl FnOnce(&mut Options),
    ) -> Result<Self, Failure> {
        let mut options = flags.engine_options();
        options.progress = Some(console.progress());
        options.recovery.progress = Some(WalProgress(console.byte_progress("WAL ")));
        options.recovery.backup.progress = Some(console.byte_progress("tar "));
        adjust(&mut options);
        let directory = flags.directory()?;
        let cluster = console.with_progress(|| 0, || Cluster::open(directory, options))?;
        if let Some(moment) = cluster
            .moment()
            .filter(|moment| moment.commits_past_end > 0)
        {
            console.warn(format_args!(
                "the WAL ends at {} in a gap such as a power cut leaves; as by a server, what follows is not replayed: {}",
                moment.position,
                counted(moment.commits_past_end as usize, "commit"),
            ));
        }
        Ok(Self {
            flags,
            console,
            cluster,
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

    /// The one database that has all these relations, or with none the default one.
    pub fn database_of(&self, names: &[String]) -> Result<Database, Failure> {
        if names.is_empty() {
            let database = self.database()?;
            let is_other = |it: &DatabaseEntry| !it.oid.is_builtin() && it.name != database.name();
            if self.flags.database().is_none() && self.cluster.databases().iter().any(is_other) {
                return Err(Failure::Usage(
                    "the cluster has several databases: choose one with -d".to_owned(),
                ));
            }
            return Ok(database);
        }
        let mut lookup = self.look_up(names)?;
        if let Some(error) = lookup.errors.pop() {
            return Err(error.into());
        }
        match lookup.found[..] {
            [(first, _), ..] if lookup.found.iter().all(|it| it.0 == first) => {
                Ok(lookup.databases.swap_remove(first))
            }
            _ => Err(Failure::Usage(
                "the tables are in several databases: choose one with -d".to_owned(),
            )),
        }
    }

    /// Fails if a server has been started on a directory that was `consistent` when rows began to be read.
    pub fn require_undisturbed(&self, consistent: bool) -> Result<(), Failure> {
        if consistent && !self.cluster.state().is_exact() {
            Err(Failure::Disturbed)
        } else {
            Ok(())
        }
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
        let reason = match self.cluster.lost_wal() {
            Some(lost) => lost.to_string(),
            None => situation(self.cluster.state())?.to_owned(),
        };
        Some(format!(
            "{reason}, so changes may be missing and the results are approximate"
        ))
    }

    /// Warns of those of `relations` that may not be what they seem, and says whether their answers are exact.
    pub fn warn_of_doubts<'db>(&self, relations: &[Relation<'db>], is_consistent: bool) -> bool {
        doubts(relations, is_consistent)
            .iter()
            .for_each(|it| self.console.warn(it));
        is_consistent && !relations.iter().any(Relation::is_in_server_memory)
    }
}

/// What [`Runner::warn_of_doubts`] says.
pub fn doubts(relations: &[Relation<'_>], is_consistent: bool) -> Vec<String> {
    let name_those = |start: &str, applies: fn(&Relation<'_>) -> bool| {
        let those: Vec<_> = relations.iter().copied().filter(applies).collect();
        (!those.is_empty()).then(|| format!("{start}: {}", names_of(&those)))
    };
    let reset = name_those(
        "unlogged relations are empty here, as recovery would leave them",
        |it| it.is_reset(),
    );
    let in_memory = name_those(
        "unlogged relations are approximate, since a running server keeps their changes in memory",
        |it| it.is_in_server_memory(),
    );
    let logged = relations
        .iter()
        .copied()
        .filter(|it| !it.is_reset() && !it.is_in_server_memory());
    let others = match is_consistent {
        true => shortfalls(logged),
        // Dozens of catalogs and TOAST tables really are empty.
        false => Vec::from_iter(emptiness(
            logged.filter(|it| relations.len() == 1 || !it.is_system()),
        )),
    };
    reset.into_iter().chain(in_memory).chain(others).collect()
}

/// Why answers from a directory may be wrong, unless they are exact.
pub fn situation(state: DirectoryState) -> Option<&'static str> {
    match state {
        DirectoryState::Unrecovered => Some("the directory lacks WAL that it needs"),
        DirectoryState::Disturbed => Some("a server was started on the directory during the work"),
        _ => None,
    }
}

/// Their names, as a list in a message.
pub fn names_of(relations: &[Relation<'_>]) -> String {
    let names: Vec<_> = relations.iter().map(Relation::name).collect();
    names.join(", ")
}

/// A warning for each relation that may have lost its end.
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

/// Where WAL is lacking: a warning that some relations may not be as empty as they look.
fn emptiness<'db>(relations: impl Iterator<Item = Relation<'db>>) -> Option<String> {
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
        "{subject} empty, as does a relation created, truncated or rewritten in the WAL that is lacking"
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
