//! Damage to what was synced. A damaged copy of the disk gives the right rows or is refused.
//!
//! An earlier commit's rows are right in two cases only: the log's damage lies within its last flush, or all
//! the files have gone back together, so that none holds a trace of what came later.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use engine::{Database, Options, Vacuum};
use fastrand::Rng;
use storage_page::PAGE_SIZE;

use crate::disk::{Disk, FOLDER, Files};
use crate::model::{Model, Width};
use crate::tally::Tally;
use crate::verdict::{self, Trouble, identify, require};
use crate::workload::Workload;
use crate::wreckage;

const LOG: &str = "wal";

/// The files as a copy made at some instant has them.
pub struct Moment {
    pub files: Files,
    /// What they hold: the last commit's state, and that of one in doubt.
    pub states: Vec<Model>,
    /// The state before the last commit.
    pub previous: Model,
    pub last_flush_offset: Option<usize>,
}

/// One damaged copy.
pub struct Trial<'a> {
    files: Files,
    now: &'a Moment,
    /// Where its log comes from.
    log_moment: &'a Moment,
    /// The kinds of damage, each with what it was done to.
    harms: Vec<(&'static str, String)>,
}

impl<'a> Trial<'a> {
    /// Damages the last of `moments`.
    pub fn draw(moments: &'a [Moment], random: &mut Rng) -> Self {
        let (now, earlier) = moments.split_last().unwrap();
        let mut trial = Self {
            files: now.files.clone(),
            now,
            log_moment: now,
            harms: Vec::new(),
        };
        if random.u8(..3) == 0
            && let Some(other) = random.choice(earlier)
        {
            trial.mix(other, random);
        }
        while trial.harms.is_empty() || random.u8(..6) == 0 {
            trial.harm_one(random);
        }
        trial
    }

    fn mix(&mut self, other: &'a Moment, random: &mut Rng) {
        let paths = self.files.keys().chain(other.files.keys());
        let differs = |path: &&PathBuf| self.files.get(*path) != other.files.get(*path);
        let different: BTreeSet<PathBuf> = paths.filter(differs).cloned().collect();
        let (way, one) = (random.u8(..8), random.choice(&different).cloned());
        let mut is_taken = |path: &PathBuf| match way {
            0 | 1 => Some(path) == one.as_ref(),
            2 => Some(path) != one.as_ref(),
            3 => path.starts_with("base"),
            4 => !path.starts_with("base"),
            5 => path == Path::new(LOG),
            6 => random.bool(),
            _ => true,
        };
        let taken: Vec<PathBuf> = different
            .iter()
            .filter(|it| is_taken(it))
            .cloned()
            .collect();
        for path in &taken {
            self.files.remove(path);
            (self.files).extend(
                other
                    .files
                    .get(path)
                    .map(|bytes| (path.clone(), bytes.clone())),
            );
            if path == Path::new(LOG) {
                self.log_moment = other;
            }
        }
        match taken.len() {
            0 => {}
            all if all == different.len() => {
                self.harms.push(("all files rolled back", String::new()))
            }
            _ => self
                .harms
                .push(("files from different moments", format!("{taken:?}"))),
        }
    }

    fn harm_one(&mut self, random: &mut Rng) {
        let path = match random.u8(..12) {
            0..4 => PathBuf::from(LOG),
            4 => PathBuf::from("manifest"),
            _ => random.choice(self.files.keys()).unwrap().clone(),
        };
        let Some(bytes) = self.files.get_mut(&path) else {
            return;
        };
        // Most of the log and the manifest is reserved space, and what ends a log is the hardest to judge.
        let used = bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        let at = match self.log_moment.last_flush_offset {
            Some(flush) if path == Path::new(LOG) && random.bool() => {
                (flush + random.usize(..400)).saturating_sub(200).min(used)
            }
            _ => random.usize(..=used),
        };
        let page = at - at % PAGE_SIZE;
        let kind = match random.u8(..8) {
            0..3 if !bytes.is_empty() => {
                bytes[at] ^= 1 << random.u8(..8);
                "flipped bits"
            }
            3 | 4 => {
                bytes.truncate(if random.bool() { page } else { at });
                "cut files"
            }
            5 | 6 => {
                let length = if random.u8(..4) == 0 {
                    usize::MAX
                } else {
                    PAGE_SIZE
                };
                bytes[page..]
                    .iter_mut()
                    .take(length)
                    .for_each(|byte| *byte = 0);
                "zeroed pages"
            }
            _ => {
                self.files.remove(&path);
                "lost files"
            }
        };
        self.harms.push((kind, format!("{path:?} at {at}")));
    }

    fn is_confined_to_last_flush(&self) -> bool {
        let (log, sound) = (
            self.files.get(Path::new(LOG)),
            &self.log_moment.files[Path::new(LOG)],
        );
        let offset = self.log_moment.last_flush_offset;
        (log.zip(offset))
            .is_some_and(|(log, offset)| log != sound && log.get(..offset) == sound.get(..offset))
    }

    pub fn judge(
        &self,
        mut options: Options,
        width: Width,
        random: &mut Rng,
        tally: &mut Tally,
    ) -> Result<(), Trouble> {
        let disk = Disk::holding(&self.files);
        options.pool.storage.file_system = Arc::new(disk.clone());
        options.read_only = random.u8(..3) == 0;
        let outcome = self.try_out(&disk, options, width, random);
        let outcome = outcome
            .map_err(|trouble| Trouble::Wrong(format!("with {:?}: {trouble}", self.harms)))?;
        tally.count("damaged copies");
        tally.count(format!("damaged copies that {outcome}"));
        for (kind, _) in &self.harms {
            tally.count(format!("{kind} that {outcome}"));
        }
        Ok(())
    }

    /// Says how it went, if that was one of the right ways.
    fn try_out(
        &self,
        disk: &Disk,
        options: Options,
        width: Width,
        random: &mut Rng,
    ) -> Result<&'static str, Trouble> {
        let database = match Database::open(FOLDER, options.clone()) {
            Ok(database) => database,
            Err(error) => {
                let message = error.to_string();
                // A marker with a flipped bit can look like that of a later release.
                let is_explained = error.is_damage()
                    || message.contains("use a newer Millrace")
                    // Without its marker, an empty database is like one that was never finished.
                    || (message.contains("create it again")
                        && self.log_moment.states.iter().all(Model::is_empty));
                require(is_explained, || format!("it is no damage: {message}"))?;
                // The catalog's pages are read after recovery, which leaves the bad one as it is.
                require(
                    message.contains("block ") || disk.files() == self.files,
                    || format!("files have changed, and yet: {message}"),
                )?;
                let is_lasting = Database::open(FOLDER, options).is_err();
                require(is_lasting, || {
                    format!("it was refused only once: {message}")
                })?;
                return Ok("were refused on opening");
            }
        };

        let mut states = self.now.states.clone();
        let is_rolled_back = !std::ptr::eq(self.log_moment, self.now);
        if is_rolled_back {
            states.extend(self.log_moment.states.iter().cloned());
        }
        let is_confined = self.is_confined_to_last_flush();
        states.extend(is_confined.then(|| self.log_moment.previous.clone()));
        if let [model] = &mut states[..]
            && !options.read_only
            && random.bool()
        {
            unless_damage(change(&database, disk, model, width, random))?;
        }

        let snapshot = database.begin_read();
        let Some(found) = unless_damage(identify(&snapshot, &states.iter().collect::<Vec<_>>()))?
        else {
            return Ok("were refused on reading");
        };
        let through_indexes =
            unless_damage(verdict::verify_indexes(&snapshot, &states[found], random))?;
        let is_clean = inspect::check(&snapshot, inspect::Scope::Database).is_clean();
        require(through_indexes.is_some() || !is_clean, || {
            "check has missed it".to_owned()
        })?;
        Ok(match (found < self.now.states.len(), is_clean) {
            (true, true) => "gave the right rows",
            (true, false) => "gave the right rows, and were refused by check",
            (false, _) if is_confined => "lost the last flush",
            (false, false) => "had a later page, which check refused",
            (false, true) => {
                let trace = wreckage::trace_past_log(&Disk::holding(&self.files));
                require(trace.is_none(), || {
                    format!("an earlier state hides {trace:?}")
                })?;
                "went back as a whole"
            }
        })
    }
}

/// `None` if it failed on damage.
fn unless_damage<T>(result: Result<T, Trouble>) -> Result<Option<T>, Trouble> {
    match result {
        Err(Trouble::Refused(error)) if error.is_damage() => Ok(None),
        result => result.map(Some),
    }
}

/// Writing must neither build on damage nor hide it.
fn change(
    database: &Database,
    disk: &Disk,
    committed: &mut Model,
    width: Width,
    random: &mut Rng,
) -> Result<(), Trouble> {
    let (transaction, mut model) = (database.begin_write()?, committed.clone());
    Workload {
        transaction: &transaction,
        model: &mut model,
        disk,
        width,
        random,
    }
    .run_statement()?;
    transaction.commit()?;
    *committed = model;
    match random.u8(..4) {
        0 => database.vacuum(&Vacuum::new())?,
        1 => database.vacuum(&Vacuum::new().full())?,
        _ => Vec::new(),
    };
    Ok(())
}
