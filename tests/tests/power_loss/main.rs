//! The real engine on a simulated disk that fails, loses power, and damages what was synced.
//!
//! A seed stands for the whole history of one database, with 20 crashes. `SEED` replays one history, and
//! `SEEDS` runs that many. With `--nocapture`, the counts of what they reached are shown.

#![allow(clippy::unwrap_used)]

mod damage;
mod disk;
mod history;
mod model;
mod script;
mod tally;
mod threads;
mod verdict;
mod windows;
mod workload;
mod wreckage;

use std::ops::Range;

use disk::Barrier;
use history::Outcome;
use tally::Tally;

/// The seeds that CI runs.
const QUICK: Range<u64> = 0..42;

/// What those must reach.
const EVENTS: &[&str] = &[
    "crashes in Creation",
    "crashes in Recovery",
    "crashes in CreateTable",
    "crashes in CreateIndex",
    "crashes in Load",
    "crashes in Insert",
    "crashes in Update",
    "crashes in Delete",
    "crashes in Commit",
    "crashes in Vacuum",
    "crashes in VacuumFull",
    "crashes in Close",
    "crashes in Idle",
    "crashes at Write",
    "crashes at Grow",
    "crashes at Remove",
    "crashes at Sync(LogHeader)",
    "crashes at Sync(Manifest)",
    "crashes at Sync(RelationFile)",
    "crashes at Sync(RelationNames)",
    "failed Read",
    "failed Write",
    "failed Grow",
    "failed Shrink",
    "failed Sync(Commit)",
    "failed Sync(RelationFile)",
    "crashes while a file shrinks",
    "torn pages",
    "files that end within a page",
    "names lost",
    "removed files that came back",
    "short reads",
    "commits after a failed statement",
    "commits in doubt that were kept",
    "commits in doubt that were lost",
    "background jobs in Load",
    "full buffers of the log",
    "sorts that spilled",
    "tables truncated",
    "later segments",
    "B-trees of three levels",
    "hash overflow pages",
    "GIN key tree inner pages",
    "GIN posting tree leaves",
];

/// The seeds that CI runs with damage, and how many damaged copies it judges after each crash.
const QUICK_DAMAGED: Range<u64> = 0..10;
const TRIALS_PER_CRASH: usize = 5;

const DAMAGE_EVENTS: &[&str] = &[
    "flipped bits that were refused on opening",
    "flipped bits that were refused on reading",
    "flipped bits that gave the right rows",
    "cut files that were refused on opening",
    "lost files that were refused on opening",
    "lost files that gave the right rows",
    "zeroed pages that were refused on opening",
    "zeroed pages that were refused on reading",
    "files from different moments that were refused on opening",
    "all files rolled back that went back as a whole",
];

fn run(seed: u64, ignored: Option<Barrier>, trials: usize) -> Result<Outcome, String> {
    std::panic::catch_unwind(|| history::run(seed, ignored, trials))
        .unwrap_or_else(|_| Err("it panicked".to_owned()))
        .map_err(|failure| format!("SEED={seed} {failure}"))
}

fn run_seeds(quick: Range<u64>, trials: usize, events: &[&str]) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(quick.end), |seed| {
        seed..seed + 1
    });
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    for seed in seeds.clone() {
        match run(seed, None, trials) {
            Ok(outcome) => tally.merge(outcome.tally),
            Err(failure) => failures.push(failure),
        }
    }
    println!("{tally}");
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    if seeds.start == quick.start && seeds.end >= quick.end {
        let missed: Vec<&&str> = events.iter().filter(|event| !tally.has(event)).collect();
        assert!(missed.is_empty(), "the runs never reached {missed:?}");
    }
}

#[test]
fn what_was_acknowledged_survives_every_crash() {
    run_seeds(QUICK, 0, EVENTS);
}

#[test]
fn damage_ends_in_the_right_rows_or_a_refusal() {
    run_seeds(QUICK_DAMAGED, TRIALS_PER_CRASH, DAMAGE_EVENTS);
}

#[test]
fn a_seed_makes_the_same_calls_with_the_same_bytes_twice() {
    let outcomes = [3, 3, 4].map(|seed| run(seed, None, 0).unwrap());
    assert_eq!(outcomes[0], outcomes[1]);
    assert_ne!(outcomes[0].trace, outcomes[2].trace);
}

/// Each sync is needed, and these tests would notice its absence.
mod without_the_sync_of {
    use super::*;

    fn assert_caught(barrier: Barrier) {
        let failure = QUICK
            .into_iter()
            .find_map(|seed| run(seed, Some(barrier), 0).err());
        println!("{}", failure.expect("no history needs that sync"));
    }

    macro_rules! each {
        ($($name:ident: $barrier:ident,)*) => {
            $(#[test]
            fn $name() {
                assert_caught(Barrier::$barrier);
            })*
        };
    }

    each! {
        a_commit: Commit,
        the_log_before_data: LogBeforeData,
        the_log_before_replay: LogBeforeReplay,
        the_logs_header: LogHeader,
        the_manifest: Manifest,
        relation_files: RelationFile,
        their_names: RelationNames,
        the_marker: Marker,
        the_folder: Folder,
        its_parent: Parent,
        its_other_ancestors: Ancestor,
    }
}
