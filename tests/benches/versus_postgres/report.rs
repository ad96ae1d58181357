//! Prints the results as Markdown, ready to be pasted into a document.

use std::{fs, thread};

use tests::{postgres_18, run};

use crate::measure::Measurement;
use crate::rows::{Group, PEAK_BYTES_MAX, Row, Target};

/// Prints the hardware and the versions, without which the figures mean little.
pub fn print_setting() {
    let processor = system_fact("/proc/cpuinfo", "model name");
    let cores = thread::available_parallelism().unwrap();
    let memory = system_fact("/proc/meminfo", "MemTotal");
    let kernel = run(std::process::Command::new("uname").arg("-sr"));
    let postgres = run(postgres_18().program("pg_config").arg("--version"));
    println!(
        "{processor}, {cores} cores, {memory} of memory, {}; {}.",
        kernel.trim(),
        postgres.trim()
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
    print_heading(caption, rival, "Millrace");
    for (row, measurement) in rows.iter().zip(measurements) {
        print_row(&row.title(), measurement, row.target, PEAK_BYTES_MAX);
    }
}

/// Starts a table in which `subject` is judged against `rival`.
pub fn print_heading(caption: &str, rival: &str, subject: &str) {
    println!("\n{caption}\n");
    println!("| Work | {rival} | {subject} | Ratio | Target | Result | Peak memory |");
    println!("|---|--:|--:|--:|--:|---|--:|");
}

/// Prints one row of a table, with its verdicts on time and memory.
pub fn print_row(title: &str, measurement: &Measurement, target: Target, peak_bytes_max: u64) {
    let Measurement {
        ours,
        theirs,
        io_method,
        peak_bytes,
    } = measurement;
    let (ratio, target, is_met) = match target {
        Target::Faster(factor) => (
            format!("{:.1}× faster", theirs / ours),
            format!("≥ {factor}×"),
            Some(theirs / ours >= factor),
        ),
        Target::Within(factor) => (
            format!("{:.2}× the time", ours / theirs),
            format!("≤ {factor}×"),
            Some(ours / theirs <= factor),
        ),
        Target::None => (
            format!("{:.2}× the time", ours / theirs),
            String::new(),
            None,
        ),
    };
    let io_method = io_method
        .as_ref()
        .map_or(String::new(), |name| format!(" ({name})"));
    let cells: [String; 7] = [
        title.to_owned(),
        format!("{theirs:.1} ms{io_method}"),
        format!("{ours:.1} ms"),
        ratio,
        target,
        is_met.map_or("", verdict).to_owned(),
        peak_bytes.map_or(String::new(), |bytes| memory(bytes, peak_bytes_max)),
    ];
    println!("| {} |", cells.join(" | "));
}

fn memory(bytes: u64, bytes_max: u64) -> String {
    let (used, limit) = (bytes / 1_000_000, bytes_max / 1_000_000);
    format!("{used} MB (< {limit}: {})", verdict(bytes < bytes_max))
}

/// The word for a result.
pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}
