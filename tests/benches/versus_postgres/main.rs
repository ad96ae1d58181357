//! Times the `tools` binary beside PostgreSQL 18 on `cases/benchmark.sql`, and prints Markdown.
//!
//! ```text
//! cargo bench -p tests [-- FILTER...]
//! ```
//!
//! A filter is a group (`warm`, `cold`, `scan`) or part of a row's title.
//! `MILLRACE_BENCH_SCALE` multiplies the size of the database, which is about 3 GB at 1.
//!
//! The two sides take turns, so that a noisy moment hurts both, and each figure is a median.
//! PostgreSQL is tried with each of its I/O methods and judged by its best. Every answer is
//! compared with the server's before it is timed.

#![allow(clippy::unwrap_used)]

mod database;
mod measure;
mod ours;
mod postgres;
mod report;
mod rows;

use database::Database;
use rows::{Group, ROWS};

fn main() {
    let (flags, filters): (Vec<_>, Vec<_>) = std::env::args()
        .skip(1)
        .partition(|argument| argument.starts_with('-'));
    // `cargo test --all-targets` runs this program too, unoptimised and without the flag.
    if !flags.iter().any(|flag| flag == "--bench") {
        println!("run the benchmark with `cargo bench -p tests`");
        return;
    }

    let selected: Vec<_> = ROWS.iter().filter(|row| row.matches(&filters)).collect();
    assert!(!selected.is_empty(), "no row matches {filters:?}");

    let database = Database::open_or_build();
    report::print_setting(&database);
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
