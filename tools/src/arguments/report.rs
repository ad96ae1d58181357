//! The arguments of `report`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use crate::values;

#[derive(Debug, Args)]
pub struct ReportArguments {
    /// Relations, named as in SQL; a table brings its partitions, TOAST and indexes [default: all, of every database unless one is named]
    #[arg(value_name = "REL")]
    pub relations: Vec<String>,
    /// Cover every database of the cluster, even if -d or PGDATABASE names one
    #[arg(long, conflicts_with = "relations")]
    pub all_databases: bool,
    /// Advise only commands that would give back at least this much [default: 8MB]
    #[arg(long, value_name = "SIZE", value_parser = size_or_zero, allow_negative_numbers = true)]
    pub min_gain: Option<u64>,
    /// List only the first N tables; totals cover them all [default: one screen, or all in other formats]
    #[arg(long, value_name = "N")]
    pub top: Option<NonZeroUsize>,
    /// Also write a self-contained page with charts, outside any data directory; a new file is for its owner alone
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Exit with 4 if more than this share of the total, or of a table worth acting on, is reclaimable
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    pub fail_over: Option<f64>,
    /// Exit with 4 if the XID or multixact age of a database, or of a named table, is above N
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub fail_age: Option<u32>,
}

/// A zero's unit is checked like any other.
fn size_or_zero(text: &str) -> Result<u64, String> {
    match text.trim_end_matches(char::is_alphabetic).trim() {
        "0" => values::size(&text.replacen('0', "1", 1)).map(|_| 0),
        _ => values::size(text).map(u64::from),
    }
}

fn percentage(text: &str) -> Result<f64, String> {
    let number: Option<f64> = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number
        .filter(|number: &f64| (0.0..=100.0).contains(number))
        .ok_or_else(|| "expected a percentage from 0 to 100".to_owned())
}
