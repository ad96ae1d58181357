//! `kill -9` at random moments. The seed fixes each moment as a share of the command's time, so a
//! replay comes near the same place but does not hit it exactly.

use std::os::unix::process::ExitStatusExt;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tests::{Fingerprint, Index, Millrace, Tools, temporary_file};

use super::items::{INDEXES, Items, STOCK, table};
use super::scenario::{SNUG, Scenario};
use crate::support::seeded;

/// How many kills must land in the middle of each command.
const KILLS: u32 = 5;
const ATTEMPTS_MAX: u32 = 8 * KILLS;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    /// It was killed before it had written anything.
    Untouched,
    Midway,
    /// It exited with 0 first.
    Acknowledged,
}

/// Kills runs of one command, at moments that are spread over the time it takes.
struct Killer {
    random: Rng,
    duration: Duration,
    attempts: u32,
    landed: u32,
}

impl Killer {
    /// Runs the command to its end, to learn how long it takes.
    fn timing(tools: Tools, seed: u32) -> Self {
        let start = Instant::now();
        tools.text();
        Self {
            random: seeded(seed),
            duration: start.elapsed(),
            attempts: 0,
            landed: 0,
        }
    }

    fn run(&mut self, database: &Millrace, tools: Tools) -> Ending {
        assert!(
            self.attempts < ATTEMPTS_MAX,
            "only {} of {ATTEMPTS_MAX} kills landed in the middle of the command",
            self.landed
        );
        let share = (f64::from(self.attempts % KILLS) + self.random.f64()) / f64::from(KILLS);
        let delay = self.duration.mul_f64(share);
        self.attempts += 1;

        let files = Fingerprint::of(database.path());
        let mut child = tools.discarding_output().into_command().spawn().unwrap();
        thread::sleep(delay);
        child.kill().unwrap();
        let output = child.wait_with_output().unwrap();

        // How long a command takes changes with the load on the machine.
        let ending = if output.status.success() {
            self.duration = self.duration.mul_f64(0.8);
            Ending::Acknowledged
        } else if files.changes().is_empty() {
            self.duration = self.duration.mul_f64(1.1);
            Ending::Untouched
        } else {
            self.landed += 1;
            Ending::Midway
        };
        println!("a kill after {delay:?}: {ending:?}");
        assert!(
            output.status.success() || output.status.signal() == Some(9),
            "{output:?}"
        );
        ending
    }
}

fn assert_survives_kills(scenario: &Scenario, seed: u32) {
    let finished = scenario.database();
    let mut killer = Killer::timing(scenario.command(&finished), seed);
    scenario.assert_whole(&finished, Some(true));

    let mut survivors = Vec::new();
    while killer.landed < KILLS {
        let database = scenario.database();
        if killer.run(&database, scenario.command(&database)) == Ending::Midway {
            // Readers and writers take turns at being the one to recover.
            if killer.landed.is_multiple_of(2) {
                database.assert_no_orphans();
            }
            scenario.assert_whole(&database, None);
            survivors.push(database);
        }
    }
    scenario.assert_postgres_accepts(&killer.random.choice(survivors).unwrap());
}

#[test]
fn during_load() {
    assert_survives_kills(&Scenario::load(), 1);
}

#[test]
fn during_a_btree_build() {
    assert_survives_kills(&Scenario::build(Index::btree("id").unique()), 2);
}

#[test]
fn during_a_hash_build() {
    assert_survives_kills(&Scenario::build(Index::hash("a")), 3);
}

#[test]
fn during_a_bloom_build() {
    assert_survives_kills(&Scenario::build(Index::bloom("a,id")), 4);
}

#[test]
fn during_a_gin_build() {
    assert_survives_kills(&Scenario::build(Index::gin("tags")), 5);
}

#[test]
fn during_update() {
    assert_survives_kills(&Scenario::update(), 6);
}

#[test]
fn during_delete() {
    assert_survives_kills(&Scenario::delete(), 7);
}

#[test]
fn during_vacuum() {
    assert_survives_kills(&Scenario::vacuum(""), 8);
}

#[test]
fn during_a_full_vacuum() {
    assert_survives_kills(&Scenario::vacuum("--full"), 9);
}

#[test]
fn during_recovery() {
    let scenario = Scenario::update();
    // With no checkpoint on the way, there is much to replay.
    let fresh = || scenario.database().with_flags("--buffers 1MB");
    let mut writer = Killer::timing(scenario.command(&fresh()), 10);
    let crashed = loop {
        let database = fresh();
        let is_late = writer.attempts % KILLS >= KILLS / 2;
        if writer.run(&database, scenario.command(&database)) == Ending::Midway && is_late {
            // A kill just before the exit leaves nothing to recover.
            let probe = database.copy();
            let files = Fingerprint::of(probe.path());
            probe.tools("list").text();
            if !files.changes().is_empty() {
                break database;
            }
        }
    };

    let undisturbed = crashed.copy();
    let mut killer = Killer::timing(undisturbed.tools("list"), 11);
    let has_happened = !Items::new(STOCK).are_in(&undisturbed);
    while killer.landed < KILLS {
        let database = crashed.copy();
        // The second kill meets what the first one left.
        let endings = [(); 2].map(|()| killer.run(&database, database.tools("list")));
        if endings.contains(&Ending::Midway) {
            scenario.assert_whole(&database, Some(has_happened));
        }
    }
}

/// Nothing reads between the loads, so each one starts by recovering from the kill before it.
#[test]
fn crash_after_crash_loses_no_acknowledged_load() {
    const BATCH_ROWS: i32 = 400;
    let database = Millrace::with_table(&table(&INDEXES)).with_flags(SNUG);
    let batch = |number: i32| Items::new(number * BATCH_ROWS..(number + 1) * BATCH_ROWS);
    let first = temporary_file(&batch(0).csv());
    let mut killer = Killer::timing(database.tools("load items").argument(first.path()), 12);

    let mut endings = vec![Ending::Acknowledged];
    while killer.landed < 2 * KILLS {
        let csv = batch(endings.len() as i32).csv();
        endings.push(if endings.len().is_multiple_of(3) {
            database.load("items", &csv);
            Ending::Acknowledged
        } else {
            let file = temporary_file(&csv);
            killer.run(
                &database,
                database.tools("load items").argument(file.path()),
            )
        });
    }

    let ids = database.tools("scan items --columns id").text();
    let mut expected = Items::default();
    for (number, ending) in (0..).zip(endings) {
        let has_shown = ids.contains(&format!("\n{}\n", number * BATCH_ROWS));
        if ending == Ending::Acknowledged || (ending == Ending::Midway && has_shown) {
            expected = expected.plus(&batch(number));
        }
    }
    expected.assert_in(&database, &INDEXES);
    database.assert_no_orphans();
}
