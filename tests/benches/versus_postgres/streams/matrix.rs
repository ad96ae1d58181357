//! Every cell's figures, as text and as a CSV file.

use std::fs::File;
use std::path::Path;

use super::experiment::Outcome;
use super::sample::Sample;
use super::statistics::Sorted;
use super::trial::Cell;

/// The names of [`columns`].
pub const HEADINGS: [&str; 11] = [
    "Experiment",
    "State",
    "Side",
    "Runs",
    "Median ms",
    "p95 ms",
    "Spread %",
    "Reads",
    "Blocks read",
    "I/O wait ms",
    "CPU ms",
];

/// One cell as a line of a table.
pub fn columns(outcome: &Outcome<'_>, cell: &Cell) -> [String; 11] {
    let times: Sorted = cell.values(|sample: &Sample| sample.milliseconds);
    [
        outcome.experiment.title.clone(),
        outcome.state.name().to_owned(),
        cell.label.clone(),
        cell.samples.len().to_string(),
        format!("{:.3}", times.median()),
        format!("{:.3}", times.quantile(0.95)),
        format!("{:.1}", times.spread_percent()),
        format!("{:.0}", cell.median(|sample| sample.reads)),
        format!("{:.0}", cell.median(|sample| sample.blocks_read)),
        format!("{:.2}", cell.median(|sample| sample.wait_milliseconds)),
        format!("{:.2}", cell.median(|sample| sample.cpu_milliseconds)),
    ]
}

/// Writes the CSV file.
pub fn write(path: &Path, outcomes: &[Outcome<'_>]) {
    let mut file: csv::Writer<File> = csv::Writer::from_path(path).unwrap();
    file.write_record(HEADINGS).unwrap();
    for outcome in outcomes {
        for cell in &outcome.cells.0 {
            file.write_record(columns(outcome, cell)).unwrap();
        }
    }
    file.flush().unwrap();
}
