//! Neither the log nor the relations grow without bound.

use std::collections::BTreeMap;
use std::time::Duration;
use std::{fs, thread};

use tests::{Millrace, PAGE_SIZE, Tools, temporary_file};

use super::items::{INDEXES, Items, table};

/// The largest that the log is seen to be during each of a series of commands.
fn log_peaks(flags: &str) -> Vec<u64> {
    let database = Millrace::with_table(&table(&INDEXES[..1])).with_flags(flags);
    let file = temporary_file(&Items::new(0..40_000).csv());
    let commands = [
        database.tools("load items").argument(file.path()),
        database.tools("create-index wide --on items --using bloom --columns id --length 1024"),
        database.tools("update items --set a=7 --all"),
        database.tools("vacuum"),
        database.tools("vacuum --full"),
    ];
    let watch = |tools: Tools| {
        let run = thread::spawn(|| tools.text());
        let mut peak = 0;
        while !run.is_finished() {
            peak = peak.max(fs::metadata(database.file("wal")).map_or(0, |log| log.len()));
            thread::sleep(Duration::from_millis(1));
        }
        run.join().unwrap();
        peak
    };
    commands.into_iter().map(watch).collect()
}

#[test]
fn the_log_stays_bounded_within_a_transaction() {
    // A checkpoint comes only after the log has passed its size.
    const BOUND_BYTES: u64 = 2 << 20;
    let bounded = log_peaks("--max-wal-size 1MB");
    assert!(
        bounded.iter().all(|&peak| peak <= BOUND_BYTES),
        "{bounded:?}"
    );

    let unbounded = log_peaks("--max-wal-size 1GB");
    assert!(
        unbounded.iter().any(|&peak| peak > 2 * BOUND_BYTES),
        "{unbounded:?}"
    );
}

/// Each round updates a third of the rows, and replaces the oldest quarter with new ids.
#[test]
fn files_level_off_under_steady_change_and_vacuum() {
    const ROWS: i32 = 4000;
    const STEP: i32 = ROWS / 4;
    const ROUNDS: i32 = 24;
    let database = Millrace::with_table(&table(&INDEXES));
    database.load("items", &Items::new(0..ROWS).csv());

    let mut history: BTreeMap<String, Vec<u64>> = BTreeMap::new();
    for round in 0..ROUNDS {
        let oldest = (round + 1) * STEP;
        let update = format!(
            "update items --set tags={{1,107,{round}}} --where a={}",
            round % 3
        );
        database.tools(&update).text();
        database
            .tools(&format!("delete items --where id<{oldest}"))
            .text();
        database.load(
            "items",
            &Items::new(oldest + ROWS - STEP..oldest + ROWS).csv(),
        );
        for row in database.tools("vacuum").json() {
            let pages = row["size_bytes"].as_u64().unwrap() / PAGE_SIZE as u64;
            history
                .entry(row["relation"].to_string())
                .or_default()
                .push(pages);
        }
    }

    assert_eq!(history.len(), 3 + INDEXES.len());
    for (relation, pages) in history {
        let (early, late) = pages.split_at(pages.len() / 2);
        let (early, late) = (early.iter().max().unwrap(), late.iter().max().unwrap());
        assert!(
            *late <= early + early / 10 + 1,
            "{relation} keeps growing: {pages:?}"
        );
    }
}
