//! The arguments of `report`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

#[derive(Debug, Args)]
pub struct ReportArguments {
    /// Relations, named as in SQL; a table brings its partitions, TOAST and indexes [default: all]
    #[arg(value_name = "REL")]
    pub relations: Vec<String>,
    /// Rank the tables of every database of the cluster together
    #[arg(long, conflicts_with = "relations")]
    pub all_databases: bool,
    /// List only the first N tables; totals cover them all [default: one screen, or all in other formats]
    #[arg(long, value_name = "N")]
    pub top: Option<NonZeroUsize>,
    /// Also write a self-contained page with charts, outside any data directory
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Exit with 4 if more than this share of the total, or of a table worth acting on, is reclaimable
    #[arg(long, value_name = "PERCENT", value_parser = percentage, allow_negative_numbers = true)]
    pub fail_over: Option<f64>,
}

fn percentage(text: &str) -> Result<f64, String> {
    let number: Option<f64> = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number
        .filter(|number: &f64| (0.0..=100.0).contains(number))
        .ok_or_else(|| "expected a percentage from 0 to 100".to_owned())
}
