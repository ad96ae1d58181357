//! The history of one database: process after process, each of which ends in a crash.
//!
//! After a crash, a copy of the disk is recovered and judged. The disk itself goes to the next process as the
//! crash left it, so that process may well die while it recovers.

use std::path::Path;
use std::sync::Arc;

use engine::{
    Database, Error, IoMethod, Options, ReadMode, ReadModes, ReadTransaction, RelationKind, Vacuum,
};
use fastrand::Rng;
use storage_bufmgr::Store;

use crate::damage::{Moment, Trial};
use crate::disk::{Barrier, Call, Disk, FOLDER, Hazards, Phase, Power, names_a_failure};
use crate::model::{Model, Width};
use crate::tally::Tally;
use crate::verdict::{self, Trouble, identify, require};
use crate::workload::Workload;
use crate::wreckage;

pub const CRASHES_PER_SEED: usize = 20;

/// The most recent moments are the hardest to tell apart.
const MOMENTS_MAX: usize = 8;

const SHORT_PHASES: [Phase; 6] = [
    Phase::Opening,
    Phase::CreateTable,
    Phase::CreateIndex,
    Phase::Commit,
    Phase::Rollback,
    Phase::Close,
];

const RARE_CALLS: [Call; 7] = [
    Call::Sync(Barrier::Commit),
    Call::Sync(Barrier::LogBeforeData),
    Call::Sync(Barrier::LogHeader),
    Call::Sync(Barrier::Manifest),
    Call::Sync(Barrier::RelationNames),
    Call::Remove,
    Call::Shrink,
];

/// What a history has done.
#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub trace: u64,
    pub tally: Tally,
}

struct History {
    disk: Disk,
    random: Rng,
    width: Width,
    tally: Tally,
    /// Whether the database has ever been opened. From then on it must exist.
    exists: bool,
    is_closed: bool,
    /// In the last crash.
    power: Power,
    committed: Model,
    /// The state after a commit that reported an error, until it is known whether it happened.
    in_doubt: Option<Model>,
    /// The state before the last commit.
    previous: Model,
    /// How many damaged copies of the disk are tried after each crash.
    trials: usize,
    /// What their files may come from.
    moments: Vec<Moment>,
}

/// Runs the history of a seed, on a disk that ignores one kind of sync if that is given. With
/// `trials`, that many damaged copies are judged after each crash, in place of the one sound copy.
pub fn run(seed: u64, ignored: Option<Barrier>, trials: usize) -> Result<Outcome, String> {
    let mut history = History {
        disk: Disk::new(!seed, ignored),
        random: Rng::with_seed(seed),
        width: if seed % 6 == 5 {
            Width::Narrow
        } else {
            Width::Wide
        },
        tally: Tally::default(),
        exists: false,
        is_closed: false,
        power: Power::Lost,
        committed: Model::new(),
        in_doubt: None,
        previous: Model::new(),
        trials,
        moments: Vec::new(),
    };
    for crash in 1..=CRASHES_PER_SEED {
        (history.run_process()).map_err(|trouble| format!("before crash {crash}: {trouble}"))?;
        history.power = history.disk.draw_power();
        history.disk.restart(history.power);
        let verdict = match trials {
            0 => history.judge(),
            _ => history.judge_damaged(),
        };
        verdict.map_err(|trouble| format!("after crash {crash}: {trouble}"))?;
    }
    history.tally.merge(history.disk.take_tally());
    Ok(Outcome {
        trace: history.disk.trace(),
        tally: history.tally,
    })
}

impl History {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn options(&mut self, disk: &Disk) -> Options {
        let mut options = Options::default();
        // Only the largest pool writes in the background.
        options.pool.pages = self.pick(&[16, 16, 24, 64, 700]);
        options.pool.io.method = IoMethod::Sync;
        options.pool.storage.file_system = Arc::new(disk.clone());
        options.pool.storage.segment_blocks = self.pick(&[2, 5, 16, 131_072]).try_into().unwrap();
        options.pool.storage.open_files_max = self.pick(&[3, 64]);
        options.store.log_bytes_max = self.pick(&[32 << 10, 200 << 10, 1 << 20, 4 << 20]);
        options.read_modes = ReadModes::all(self.pick(&[ReadMode::Stream, ReadMode::Block]));
        options.work_memory = self.pick(&[1 << 10, 1 << 20]);
        options.jobs = std::num::NonZeroUsize::MIN;
        options
    }

    fn open(&self, options: Options) -> Result<Database, Error> {
        match self.exists {
            true => Database::open(FOLDER, options),
            false => Database::open_or_create(FOLDER, options),
        }
    }

    fn permitted(&self) -> Vec<&Model> {
        [&self.committed]
            .into_iter()
            .chain(&self.in_doubt)
            .collect()
    }

    fn draw_hazards(&mut self) -> Hazards {
        let dies_only_at_syncs = self.random.bool();
        let is_failing = self.random.u8(..3) == 0;
        Hazards {
            death_odds: match dies_only_at_syncs {
                true => self.pick(&[2, 6, 20]),
                false => self.pick(&[6, 30, 150]),
            } * if is_failing { 8 } else { 1 },
            dies_only_at_syncs,
            failing_call: None,
            deadly_call: RARE_CALLS.get(self.random.usize(..12)).copied(),
            deadly_phase: SHORT_PHASES.get(self.random.usize(..16)).copied(),
            failure_odds: if is_failing {
                self.pick(&[0, 60, 400])
            } else {
                0
            },
            rare_failure_odds: if is_failing {
                self.pick(&[0, 8, 40])
            } else {
                0
            },
            repeat_odds: self.pick(&[0, 2]),
            short_read_odds: self.pick(&[0, 0, 5]),
            is_full: is_failing && self.random.u8(..8) == 0,
        }
    }

    /// An error is in order if the disk has failed, and the error says how.
    fn tolerate<T>(&mut self, result: Result<T, Trouble>) -> Result<Option<T>, Trouble> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Trouble::Refused(error)) if self.disk.has_failed() && is_from_disk(&error) => {
                self.tally.count_if(!self.disk.is_dead(), "errors reported");
                Ok(None)
            }
            Err(trouble) => Err(trouble),
        }
    }

    /// Opens the database and works in it, until the process is dead.
    fn run_process(&mut self) -> Result<(), Trouble> {
        let (disk, mut hazards) = (self.disk.clone(), self.draw_hazards());
        // It is worst to die while opening when the last process has left its changes in the cache.
        let is_delicate = !self.exists || self.power == Power::Kept;
        if self.random.u8(..10) < if is_delicate { 6 } else { 1 } {
            disk.set_hazards(hazards);
        }
        disk.enter(match (self.exists, std::mem::take(&mut self.is_closed)) {
            (false, _) => Phase::Creation,
            (true, true) => Phase::Opening,
            (true, false) => Phase::Recovery,
        });
        let options = self.options(&disk);
        let opened = self.open(options).map_err(Trouble::from);
        if let Some(database) = self.tolerate(opened)? {
            self.exists = true;
            // The first new records overwrite a log whose beginning must not be replayed again.
            if self.random.u8(..8) == 0 {
                hazards = Hazards::at_one_sync_in(1);
                disk.set_hazards(hazards);
            }
            self.work(&database, hazards)?;
            if self.random.u8(..4) == 0 {
                disk.enter(Phase::Idle);
                disk.kill();
            }
            disk.enter(Phase::Close);
            disk.set_hazards(hazards);
            let closed = database.close().map_err(Trouble::from);
            self.is_closed = self.tolerate(closed)?.is_some();
        }
        disk.kill();
        Ok(())
    }

    fn work(&mut self, database: &Database, hazards: Hazards) -> Result<(), Trouble> {
        if self.in_doubt.is_some() {
            // Whatever this process is shown must be there for good.
            let found = identify(&database.begin_read(), &self.permitted());
            match (self.tolerate(found)?, self.in_doubt.take()) {
                (None, in_doubt) => {
                    self.in_doubt = in_doubt;
                    return Ok(());
                }
                (Some(0), _) => self.tally.count("commits in doubt that were lost"),
                (Some(_), in_doubt) => {
                    self.tally.count("commits in doubt that were kept");
                    self.committed = in_doubt.unwrap();
                }
            }
        }

        let steps = self.random.usize(1..10);
        let calm_steps = self.random.usize(..=steps.min(3));
        // An old snapshot keeps dead rows and dropped files.
        let mut old: Option<(ReadTransaction<'_>, Model)> = None;
        for step in 0..steps {
            if step == calm_steps {
                self.disk.set_hazards(hazards);
            }
            let result = match self.random.u8(..20) {
                0..4 => self.vacuum(database, Phase::Vacuum, Vacuum::new()),
                4 => self.vacuum(database, Phase::VacuumFull, Vacuum::new().full()),
                5 => {
                    old = Some((database.begin_read(), self.committed.clone()));
                    Ok(())
                }
                _ => self.transact(database),
            };
            let has_failed = self.tolerate(result)?.is_none();
            if self.disk.is_dead() {
                return Ok(());
            }
            if has_failed {
                self.read(&database.begin_read(), &self.committed.clone())?;
                // The trouble may pass, and the process must then be able to go on.
                if self.random.bool() {
                    self.disk.set_hazards(Hazards::default());
                }
            }
        }
        old.map_or(Ok(()), |(snapshot, model)| self.read(&snapshot, &model))
    }

    fn read(&mut self, snapshot: &ReadTransaction<'_>, model: &Model) -> Result<(), Trouble> {
        self.disk.enter(Phase::Reading);
        let found = identify(snapshot, &[model]);
        self.tolerate(found).map(drop)
    }

    fn vacuum(&mut self, database: &Database, phase: Phase, vacuum: Vacuum) -> Result<(), Trouble> {
        self.disk.enter(phase);
        for report in database.vacuum(&vacuum)? {
            let is_shorter = report.size_bytes < report.size_before_bytes;
            let is_truncated =
                phase == Phase::Vacuum && report.kind == RelationKind::Table && is_shorter;
            self.tally.count_if(is_truncated, "tables truncated");
        }
        Ok(())
    }

    fn transact(&mut self, database: &Database) -> Result<(), Trouble> {
        let transaction = database.begin_write()?;
        // A commit that fails and lets writing go on has been rolled back.
        self.in_doubt = None;
        let mut model = self.committed.clone();
        let mut has_failed = false;
        for _ in 0..self.random.u8(1..4) {
            let result = Workload {
                transaction: &transaction,
                model: &mut model,
                disk: &self.disk,
                width: self.width,
                random: &mut self.random,
            }
            .run_statement();
            has_failed |= self.tolerate(result)?.is_none();
        }
        if self.disk.is_dead() || self.random.u8(..6) == 0 {
            self.disk.enter(Phase::Rollback);
            transaction.rollback();
            return Ok(());
        }
        self.remember_moment();
        self.disk.enter(Phase::Commit);
        match transaction.commit() {
            Ok(()) => self.previous = std::mem::replace(&mut self.committed, model),
            Err(error @ Error::Misuse(_)) => return Err(error.into()),
            Err(error) => {
                self.in_doubt = Some(model);
                return Err(error.into());
            }
        }
        self.tally.count("commits");
        self.tally
            .count_if(has_failed, "commits after a failed statement");
        self.remember_moment();
        Ok(())
    }

    fn remember_moment(&mut self) {
        if self.trials > 0 {
            self.moments
                .drain(..self.moments.len().saturating_sub(MOMENTS_MAX));
            self.moments.push(Moment {
                files: self.disk.files(),
                states: self.permitted().into_iter().cloned().collect(),
                previous: self.previous.clone(),
                last_flush_offset: self.disk.last_flush_offset(),
            });
        }
    }

    fn judge_damaged(&mut self) -> Result<(), Trouble> {
        if !self.exists {
            return Ok(());
        }
        self.remember_moment();
        for _ in 0..self.trials {
            let options = self.options(&self.disk.clone());
            let trial = Trial::draw(&self.moments, &mut self.random);
            trial.judge(options, self.width, &mut self.random, &mut self.tally)?;
        }
        Ok(())
    }

    /// Recovers a copy of the disk, and finds all as it should be.
    fn judge(&mut self) -> Result<(), Trouble> {
        wreckage::count_harm(&self.disk, &mut self.tally);
        let copy = self.disk.copy();
        if self.is_closed {
            let needs_recovery = Store::needs_recovery(&copy, Path::new(FOLDER)).unwrap();
            require(!needs_recovery, || {
                "it was closed, and yet needs recovery".to_owned()
            })?;
        }
        let mut options = self.options(&copy);
        // A reader sees only what has reached the files.
        if self.random.bool() {
            self.open(options.clone())?.close()?;
            wreckage::count_structures(&copy, &mut self.tally);
            options.read_only = true;
        }
        let database = self.open(options)?;
        let (snapshot, mut random) = (database.begin_read(), self.random.fork());
        let permitted = self.permitted();
        let model = permitted[identify(&snapshot, &permitted)?];
        verdict::verify_indexes(&snapshot, model, &mut random)?;
        verdict::verify_no_orphans(&snapshot, &copy)?;
        verdict::verify_check_is_clean(&snapshot)?;
        let rows = model.values().map(|table| table.rows.len()).sum();
        self.tally.add("rows verified", rows);
        Ok(())
    }
}

fn is_from_disk(error: &Error) -> bool {
    match error {
        Error::Misuse(reason) => reason.starts_with("an earlier failure"),
        _ => names_a_failure(&error.to_string()),
    }
}
