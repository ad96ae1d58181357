//! Times the `tools` binary beside PostgreSQL 18, and prints Markdown.
//!
//! ```text
//! cargo bench -p tests [-- FILTER...]
//! ```
//!
//! A filter is a group (`warm`, `cold`, `scan`, `write`, `scale`, `streams`, `report`, `replay`, `backup`, `out`) or part of
//! a row's title. Titles narrow groups down, so `write gin` is two rows. The first three groups read
//! `cases/benchmark.sql`, which is about 3 GB times `MILLRACE_BENCH_SCALE`. The next two are in
//! [`writing`], and `MILLRACE_BENCH_ROWS` sets the size of their table. [`streams`] times the
//! library itself, and reads `cases/streams.sql` as well. [`whole`] is the `report` group, and [`replay`]
//! reads crashed clusters. [`backups`] reads tars and an object store, and [`rows_out`] exports and dumps.
//!
//! The two sides take turns, so that a noisy moment hurts both, and each figure is a median.
//! For reading, PostgreSQL is tried with each of its I/O methods and judged by its best. Every
//! answer is compared with the server's.

#![allow(clippy::unwrap_used)]

mod backups;
mod database;
mod filter;
mod limit;
mod measure;
mod ours;
mod page_cache;
mod postgres;
mod replay;
mod report;
mod rows;
mod rows_out;
mod streams;
mod whole;
mod writing;

use database::Database;
use filter::Filter;
use rows::{Group, ROWS, Row};
use writing::Step;

fn main() {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` runs this program too, unoptimised and without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        println!("run the benchmark with `cargo bench -p tests`");
        return;
    }

    let filter: Filter = Filter::new(filters);
    let reading: Vec<&Row> = ROWS
        .iter()
        .filter(|row| filter.selects(row.group.name(), &row.title()))
        .collect();
    let [write, scale]: [Vec<Step>; 2] = writing::GROUPS.map(|group| {
        let is_selected = |step: &Step| filter.selects(group, &step.title());
        Step::all().filter(is_selected).collect()
    });
    let experiments: Vec<streams::Experiment> = streams::select(&filter);
    let [whole, limit, many] = whole::TITLES.map(|title| filter.selects(whole::GROUP, title));
    let replays = replay::SIZES.map(|(title, _)| filter.selects(replay::GROUP, title));
    let [tars, remote] = backups::TITLES.map(|title| filter.selects(backups::GROUP, title));
    let out = filter.selects(rows_out::GROUP, rows_out::TITLE);
    assert!(
        reading.len() + write.len() + scale.len() + experiments.len() > 0
            || whole
            || limit
            || out
            || many
            || tars
            || remote
            || replays.contains(&true),
        "no row matches {filter:?}"
    );

    report::print_setting();
    if !reading.is_empty() {
        read(&reading);
    }
    if whole {
        whole::against_postgres();
    }
    if limit {
        limit::against_bare_loop();
    }
    if out {
        rows_out::against_postgres();
    }
    if many {
        whole::at_two_sizes();
    }
    for (size, _) in replay::SIZES.into_iter().zip(replays).filter(|it| it.1) {
        replay::against_postgres(size);
    }
    if tars {
        backups::against_restoring();
    }
    if remote {
        backups::from_object_store();
    }
    if !write.is_empty() {
        writing::against_postgres(&write);
    }
    if !scale.is_empty() {
        writing::at_two_sizes(&scale);
    }
    if !experiments.is_empty() {
        streams::run(&experiments);
    }
}

fn read(selected: &[&Row]) {
    let database: Database = Database::open_or_build();
    database.renew_served();
    println!("The database that is read has scale {}.", database.scale);
    for group in Group::ALL {
        let rows: Vec<_> = selected
            .iter()
            .copied()
            .filter(|row| row.group == group)
            .collect();
        if !rows.is_empty() {
            report::print_table(group, &rows, &measure::group(&database, group, &rows));
        }
    }
}
