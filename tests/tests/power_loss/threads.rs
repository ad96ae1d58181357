//! Crashes while several threads commit, one reads, one makes backups, and tables vacuum themselves.
//!
//! Each writer has rows of its own, and its Nth transaction does what the number N decides. So the count of its
//! transactions, which each of them stores, says what all its rows must be. The threads' timing is not seeded.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use engine::{
    Condition, Database, Error, Options, Query, ReadTransaction, Table, WriteTransaction,
};
use fastrand::Rng;

use crate::disk::{Disk, FOLDER, Hazards, Phase, names_a_failure};
use crate::script;
use crate::tally::Tally;
use crate::verdict::verify_check_is_clean;

const WRITERS: usize = 3;
const KEYS: i32 = 24;
const CRASHES_PER_SEED: usize = 20;
const TRANSACTIONS_PER_PROCESS_MAX: usize = 12;

/// By key: a number, and the length of a note.
type Rows = BTreeMap<i32, (i64, usize)>;
type Counts = [i64; WRITERS];

#[derive(Clone, Copy, Debug)]
enum Step {
    Upsert(i32, usize),
    Remove(i32),
    Raise(i32),
    RaiseAll,
    TakenBack(i32),
    Migrate,
}

fn steps(writer: usize, number: i64) -> Vec<Step> {
    let random = &mut Rng::with_seed((number as u64) << 8 | writer as u64);
    let step = |_| match (random.u8(..30), random.i32(0..KEYS)) {
        (0, _) => Step::Migrate,
        (1..3, _) => Step::RaiseAll,
        (3..6, key) => Step::TakenBack(key),
        (6..12, key) => Step::Remove(key),
        (12..17, key) => Step::Raise(key),
        (_, key) => Step::Upsert(key, random.usize(..1500)),
    };
    (0..1 + number % 5).map(step).collect()
}

fn foretell(rows: &mut Rows, step: Step, number: i64) {
    match step {
        Step::Upsert(key, length) => drop(rows.insert(key, (number, length))),
        Step::Remove(key) => drop(rows.remove(&key)),
        Step::Raise(key) => rows.range_mut(key..=key).for_each(|(_, row)| row.0 += 1),
        Step::RaiseAll => rows.values_mut().for_each(|row| row.0 += 1),
        Step::TakenBack(_) | Step::Migrate => {}
    }
}

fn take(
    transaction: &WriteTransaction<'_>,
    writer: i32,
    step: Step,
    number: i64,
) -> Result<(), Error> {
    let (table, own) = (
        transaction.table("rows")?,
        Query::new().filter(Condition::equal("writer", writer)),
    );
    let upsert = |table: &Table<'_>, key: i32, length: usize| {
        let row: [(&str, &dyn engine::value::ToValue); 4] = [
            ("writer", &writer),
            ("key", &key),
            ("number", &number),
            ("note", &"n".repeat(length)),
        ];
        table.upsert(&row[..]).map(drop)
    };
    let raise = |query: Query| {
        table
            .update_with(&query, |old, new| {
                new.set("number", old.get::<i64>("number")? + 1)
            })
            .map(drop)
    };
    match step {
        Step::Upsert(key, length) => upsert(&table, key, length),
        Step::Remove(key) => table.remove(&[&writer, &key]).map(drop),
        Step::Raise(key) => raise(own.filter(Condition::equal("key", key))),
        Step::RaiseAll => raise(own),
        Step::TakenBack(key) => {
            let savepoint = transaction.savepoint()?;
            upsert(&table, key, 900)?;
            savepoint.rollback()
        }
        Step::Migrate => {
            let version = transaction.schema_version();
            match version % 2 {
                0 => transaction.add_column("rows", "extra int4 default 1")?,
                _ => transaction.drop_column("rows", "extra")?,
            }
            transaction.set_schema_version(version + 1)
        }
    }
}

fn commit(database: &Database, writer: usize, number: i64) -> Result<(), Error> {
    let transaction = database.begin_write()?;
    for step in steps(writer, number) {
        take(&transaction, writer as i32, step, number)?;
    }
    transaction
        .table("counts")?
        .set(&[&(writer as i32)], &[("count", &number)])?;
    transaction.commit()
}

/// Each writer's count, once its rows have been found to agree with that.
fn verify(snapshot: &ReadTransaction<'_>) -> Result<Counts, Error> {
    let (mut counts, mut migrations) = (Counts::default(), 0);
    for (writer, count) in counts.iter_mut().enumerate() {
        *count = snapshot
            .get::<(i32, i64)>("counts", &[&(writer as i32)])?
            .unwrap()
            .1;
        let mut expected = Rows::new();
        for (step, number) in (1..=*count).flat_map(|number| {
            steps(writer, number)
                .into_iter()
                .map(move |it| (it, number))
        }) {
            migrations += usize::from(matches!(step, Step::Migrate));
            foretell(&mut expected, step, number);
        }
        let own = Query::new()
            .columns(["key, number, note"])
            .filter(Condition::equal("writer", writer as i32));
        let found = snapshot.select::<(i32, i64, String)>("rows", &own.order_by("key"))?;
        assert!(
            found
                .into_iter()
                .map(|it| (it.0, (it.1, it.2.len())))
                .eq(expected),
            "writer {writer} at {count}"
        );
    }
    assert_eq!(
        snapshot.scan("rows", &Query::new())?.columns().len(),
        4 + migrations % 2
    );
    Ok(counts)
}

#[derive(Default)]
struct History {
    disk: Disk,
    /// What each writer has been told is committed, or a reader has seen.
    known: [AtomicI64; WRITERS],
    tally: Mutex<Tally>,
}

impl History {
    fn options(&self, disk: &Disk, random: &mut Rng) -> Options {
        let mut options = script::options(disk, [64 << 10, 4 << 20][random.usize(..2)]);
        options.pool.pages = [48, 256][random.usize(..2)];
        options.pool.storage.segment_blocks = 16.try_into().unwrap();
        options
    }

    fn known(&self) -> Counts {
        self.known.each_ref().map(|it| it.load(Ordering::SeqCst))
    }

    fn tolerate<T>(&self, result: Result<T, Error>) -> Option<T> {
        let is_excused =
            |error: &Error| self.disk.has_failed() && names_a_failure(&error.to_string());
        result
            .inspect_err(|error| assert!(is_excused(error), "{error}"))
            .ok()
    }

    /// Nothing that was known to be committed may be missing.
    fn read(&self, database: &Database) -> Option<Counts> {
        let before = self.known();
        let counts = self.tolerate(verify(&database.begin_read()))?;
        for writer in 0..WRITERS {
            assert!(
                counts[writer] >= before[writer],
                "{counts:?} after {before:?}"
            );
            self.known[writer].fetch_max(counts[writer], Ordering::SeqCst);
        }
        Some(counts)
    }

    /// Returns whether the backup was reported as done.
    fn work(&self, database: &Database, counts: Counts, backup: Option<&str>) -> bool {
        std::thread::scope(|scope| {
            for (writer, count) in counts.into_iter().enumerate() {
                scope.spawn(move || {
                    for number in (count + 1..).take(TRANSACTIONS_PER_PROCESS_MAX) {
                        self.tolerate(commit(database, writer, number))?;
                        self.known[writer].fetch_max(number, Ordering::SeqCst);
                        self.tally.lock().unwrap().count("commits");
                    }
                    Some(())
                });
            }
            scope.spawn(|| {
                (0..2).try_for_each(|_| self.read(database).map(|_| std::thread::yield_now()))
            });
            backup.is_some_and(|path| self.tolerate(database.backup(path)).is_some())
        })
    }

    fn crash_once(&self, backup: Option<&str>, random: &mut Rng) {
        self.disk.enter(Phase::Commit);
        let database = Database::open(FOLDER, self.options(&self.disk, random)).unwrap();
        let counts = self.read(&database).unwrap();
        assert!(
            self.known()
                .iter()
                .zip(counts)
                .all(|(known, count)| *known == count)
        );
        verify_check_is_clean(&database.begin_read()).unwrap();
        let death_odds = [8, 40, 150][random.usize(..3)];
        self.disk.set_hazards(Hazards {
            death_odds,
            dies_only_at_syncs: random.bool(),
            ..Hazards::default()
        });
        let is_backed_up = self.work(&database, counts, backup);
        self.disk.kill();
        script::crash(&self.disk, database, self.disk.draw_power());

        if let Some(path) = backup {
            let copy = Database::open(path, self.options(&self.disk.copy(), random));
            assert!(copy.is_ok() || !is_backed_up, "{copy:?}");
            self.tally.lock().unwrap().count(if copy.is_ok() {
                "whole backups"
            } else {
                "backups that do not open"
            });
            if let Ok(copy) = copy {
                assert!(
                    verify(&copy.begin_read())
                        .unwrap()
                        .iter()
                        .zip(counts)
                        .all(|(copied, before)| *copied >= before)
                );
                verify_check_is_clean(&copy.begin_read()).unwrap();
            }
        }
    }
}

fn run(seed: u64) -> Tally {
    let (history, random) = (
        History {
            disk: Disk::new(seed, None),
            ..History::default()
        },
        &mut Rng::with_seed(seed),
    );
    let database = Database::create(FOLDER, history.options(&history.disk, random)).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction
        .create_table(
            "rows",
            "writer int4, key int4, number int8, note text, primary key (writer, key)",
        )
        .unwrap();
    transaction
        .create_index("by_number", "rows", engine::NewIndex::btree("number desc"))
        .unwrap();
    let counts = transaction
        .create_table("counts", "writer int4 primary key, count int8")
        .unwrap();
    (0..WRITERS as i32).for_each(|writer| counts.insert(&[&writer, &0]).unwrap());
    transaction.commit().unwrap();
    database.close().unwrap();

    for crash in 0..CRASHES_PER_SEED {
        history.crash_once(
            (crash % 5 == 4)
                .then(|| format!("{FOLDER}-{crash}"))
                .as_deref(),
            random,
        );
    }
    history
        .read(&Database::open(FOLDER, history.options(&history.disk, random)).unwrap())
        .unwrap();
    let mut tally = history.tally.into_inner().unwrap();
    tally.merge(history.disk.take_tally());
    tally
}

#[test]
fn what_was_acknowledged_or_seen_survives_every_crash() {
    let mut tally = Tally::default();
    (0..std::env::var("SEEDS").map_or(30, |it| it.parse().unwrap()))
        .for_each(|seed| tally.merge(run(seed)));
    println!("{tally}");
    assert!(
        [
            "commits",
            "whole backups",
            "backups that do not open",
            "power losses"
        ]
        .iter()
        .all(|it| tally.has(it))
    );
}
