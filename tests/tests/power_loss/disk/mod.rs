//! A disk in memory that keeps no promise but those of `fsync`.
//!
//! | Module     | Its job                                             |
//! |------------|-----------------------------------------------------|
//! | `contents` | Losing, tearing and reordering one file's changes   |
//! | `tree`     | Losing the creations and removals of names          |
//! | `hazards`  | Choosing the calls that fail, and the one that kills |
//! | `seam`     | The engine's `ReadFiles` and `File`                |
//!
//! Once the process has died, every call fails and changes nothing, so the engine can be dropped as usual.

mod contents;
mod hazards;
mod seam;
mod tree;

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use rustix::io::Errno;

use crate::tally::Tally;
use contents::Contents;
use hazards::strikes;
pub use hazards::{Barrier, Call, Hazards, Phase, names_a_failure};
use tree::{Inode, Tree};

/// Where the database is. At first none of these directories exists.
pub const FOLDER: &str = "/simulated/disk/database";

/// A database's files, by their paths within its folder.
pub type Files = BTreeMap<PathBuf, Vec<u8>>;

/// Whether a crash takes the kernel's cache with it, or only the process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Lost,
    Kept,
}

#[derive(Clone, Debug, Default)]
pub struct Disk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    tree: Tree,
    random: Rng,
    /// These syncs report success and do nothing.
    ignored: Option<Barrier>,
    /// Of every call so far, with its bytes.
    trace: DefaultHasher,
    tally: Tally,
    /// Where in the log's file the records of the last flush that ended begin, and those of the next.
    last_flush_offset: Option<usize>,
    next_flush_offset: Option<usize>,

    // The rest belongs to one process.
    hazards: Hazards,
    phase: Phase,
    jobs: Jobs,
    death: Option<(Phase, Call)>,
    has_failed: bool,
    has_just_failed: bool,
    has_written_log: bool,
    has_just_written_header: bool,
}

#[derive(Default)]
struct Jobs(Vec<Box<dyn FnOnce() + Send>>);

impl fmt::Debug for Jobs {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} jobs", self.0.len())
    }
}

impl State {
    fn contents(&mut self, inode: Inode) -> &mut Contents {
        self.tree.files.get_mut(&inode).unwrap()
    }

    fn require_alive(&self) -> io::Result<()> {
        self.death.map_or(Ok(()), |_| Err(Errno::IO.into()))
    }

    /// Traces a call, and decides whether it fails.
    fn admit(&mut self, call: Call, arguments: impl Hash) -> io::Result<()> {
        self.require_alive()?;
        (call, arguments).hash(&mut self.trace);
        if self.hazards.kills(call, self.phase, &mut self.random) {
            (self.death, self.has_failed) = (Some((self.phase, call)), true);
            return self.require_alive();
        }
        let failure = (self.hazards).failure(call, self.has_just_failed, &mut self.random);
        self.has_just_failed = failure.is_some();
        self.has_failed |= failure.is_some();
        let Some(errno) = failure else {
            return Ok(());
        };
        self.tally.count(format!("failed {call:?}"));
        Err(errno.into())
    }
}

impl Disk {
    pub fn new(seed: u64, ignored: Option<Barrier>) -> Self {
        let disk = Self::default();
        disk.state().random.seed(seed);
        disk.state().ignored = ignored;
        disk
    }

    /// Another disk with the same files, on which nothing fails.
    pub fn copy(&self) -> Self {
        let copy = Self::new(self.state().random.u64(..), None);
        copy.state().tree = self.state().tree.clone();
        copy
    }

    /// A disk with these files, on which nothing fails.
    pub fn holding(files: &Files) -> Self {
        let (disk, folder) = (Self::new(0, None), Path::new(FOLDER));
        let mut state = disk.state();
        state.tree.create_directory(&folder.join("base"));
        for (path, bytes) in files {
            let inode = state.tree.create_file(&folder.join(path)).unwrap();
            state.contents(inode).write(bytes, 0);
            state.contents(inode).sync();
        }
        drop(state);
        disk
    }

    pub fn files(&self) -> Files {
        let mut files = Files::new();
        self.visit_files(|path, bytes| drop(files.insert(path.to_owned(), bytes.to_vec())));
        files
    }

    /// Where in the log's file the last flush begins, unless the log has started afresh since.
    pub fn last_flush_offset(&self) -> Option<usize> {
        self.state().last_flush_offset
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    fn perhaps_run_job(&self, odds: u32) {
        let mut state = self.state();
        if !state.jobs.0.is_empty() && strikes(odds, &mut state.random) {
            let job = state.jobs.0.remove(0);
            let trace = state.trace.finish();
            drop(state);
            job();
            let state = &mut *self.state();
            if state.trace.finish() != trace {
                (state.tally).count(format!("background jobs in {:?}", state.phase));
            }
        }
    }

    pub fn enter(&self, phase: Phase) {
        self.state().phase = phase;
    }

    pub fn set_hazards(&self, hazards: Hazards) {
        self.state().hazards = hazards;
    }

    pub fn is_dead(&self) -> bool {
        self.state().death.is_some()
    }

    /// Whether any call of this process has failed.
    pub fn has_failed(&self) -> bool {
        self.state().has_failed
    }

    /// Kills the process between two calls, unless it is dead already.
    pub fn kill(&self) {
        let state = &mut *self.state();
        state.death.get_or_insert((state.phase, Call::Look));
        state.has_failed = true;
    }

    /// Chooses whether the power goes with the process that has just died.
    pub fn draw_power(&self) -> Power {
        let state = &mut *self.state();
        // The hardest case is a log that outlives its writer in the cache, and is lost while it is replayed.
        let is_lost = match state.death.expect("the process has been killed") {
            (_, Call::Sync(Barrier::Commit | Barrier::LogBeforeData)) => state.random.bool(),
            (Phase::Recovery, _) => !strikes(6, &mut state.random),
            _ => !strikes(3, &mut state.random),
        };
        if is_lost { Power::Lost } else { Power::Kept }
    }

    /// Makes way for the next process, once the dead one's database has been dropped.
    pub fn restart(&self, power: Power) {
        let state = &mut *self.state();
        let (phase, call) = state.death.take().expect("the process has been killed");
        state.tally.count("crashes");
        state.tally.count(format!("crashes in {phase:?}"));
        state.tally.count(format!("crashes at {call:?}"));
        let is_shrinking = (state.tree.named_files()).any(|(_, file)| file.has_unsynced_shrink());
        state
            .tally
            .count_if(is_shrinking, "crashes while a file shrinks");
        if power == Power::Lost {
            let (lost, revived) = state.tree.lose_power(&mut state.random);
            state.tally.count("power losses");
            state.tally.add("names lost", lost);
            state.tally.add("removed files that came back", revived);
        } else {
            state.tree.forget_unreachable();
            for file in state.tree.files.values_mut() {
                if state.random.bool() {
                    file.evict(0..usize::MAX);
                }
            }
        }
        state.jobs.0.clear();
        state.hazards = Hazards::default();
        (state.has_failed, state.has_just_failed) = (false, false);
        state.has_written_log = false;
    }

    /// Shows each file to `visit`, with its path within the database's folder.
    pub fn visit_files(&self, mut visit: impl FnMut(&Path, &[u8])) {
        for (path, contents) in self.state().tree.named_files() {
            visit(path.strip_prefix(FOLDER).unwrap(), contents.bytes());
        }
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.visit_files(|path, _| paths.push(path.to_owned()));
        paths
    }

    pub fn trace(&self) -> u64 {
        self.state().trace.finish()
    }

    pub fn take_tally(&self) -> Tally {
        std::mem::take(&mut self.state().tally)
    }
}
