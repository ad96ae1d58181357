//! Prints the results as Markdown, ready to be pasted into a document.

use std::{fs, thread};

use tests::run;

use crate::database::Database;
use crate::measure::Measurement;
use crate::rows::{Group, PEAK_BYTES_MAX, Row, Target};

/// Prints the hardware and the versions, without which the figures mean little.
pub fn print_setting(database: &Database) {
    let processor = system_fact("/proc/cpuinfo", "model name");
    let cores = thread::available_parallelism().unwrap();
    let memory = system_fact("/proc/meminfo", "MemTotal");
    let kernel = run(std::process::Command::new("uname").arg("-sr"));
    let postgres = run(database
        .served
        .installation()
        .program("pg_config")
        .arg("--version"));
    println!(
        "{processor}, {cores} cores, {memory} of memory, {}; {}; scale {}.",
        kernel.trim(),
        postgres.trim(),
        database.scale
    );
}

/// The value of the first `name: value` line in one of the kernel's files.
fn system_fact(file: &str, name: &str) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    let line = text.lines().find(|line| line.starts_with(name));
    line.and_then(|line| line.split_once(':'))
        .map_or("unknown", |(_, value)| value.trim())
        .to_owned()
}

/// Prints one group's table.
pub fn print_table(group: Group, rows: &[&Row], measurements: &[Measurement]) {
    let (caption, rival) = match group {
        Group::Warm => (
            "Warm: files in the page cache; our whole process against PostgreSQL at 128MB.",
            "PostgreSQL",
        ),
        Group::Cold => (
            "Cold: files evicted from the page cache; our whole process.",
            "Plain read",
        ),
        Group::Scan => (
            "Scans: one thread each, both pools prewarmed; for CSV, our whole process with the \
             default pool.",
            "PostgreSQL",
        ),
    };
    println!("\n{caption}\n");
    println!("| Work | {rival} | Millrace | Ratio | Target | Result | Peak memory |");
    println!("|---|--:|--:|--:|--:|---|--:|");
    for (row, measurement) in rows.iter().zip(measurements) {
        println!("| {} |", cells(row, measurement).join(" | "));
    }
}

fn cells(row: &Row, measurement: &Measurement) -> [String; 7] {
    let Measurement {
        ours,
        theirs,
        io_method,
        peak_bytes,
    } = measurement;
    let (ratio, target, is_met) = match row.target {
        Target::Faster(factor) => (
            format!("{:.1}× faster", theirs / ours),
            format!("≥ {factor}×"),
            theirs / ours >= factor,
        ),
        Target::Within(factor) => (
            format!("{:.2}× the time", ours / theirs),
            format!("≤ {factor}×"),
            ours / theirs <= factor,
        ),
    };
    let io_method = io_method
        .as_ref()
        .map_or(String::new(), |name| format!(" ({name})"));
    [
        row.title(),
        format!("{theirs:.1} ms{io_method}"),
        format!("{ours:.1} ms"),
        ratio,
        target,
        verdict(is_met).to_owned(),
        peak_bytes.map_or(String::new(), memory),
    ]
}

fn memory(bytes: u64) -> String {
    let (used, limit) = (bytes / 1_000_000, PEAK_BYTES_MAX / 1_000_000);
    format!("{used} MB (< {limit}: {})", verdict(bytes < PEAK_BYTES_MAX))
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}
