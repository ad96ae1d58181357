//! What is measured, for how long, and the targets.

mod further;
mod published;

use super::experiment::{Experiment, Topic};
use super::files::{COMMON, Kept};
use super::reading::Reading;
use super::task::Task;
use crate::rows::{Plan, Work};

/// The topic that gets a table of its own.
pub const LATENCY: Topic = Topic::new("1 ms of injected latency", "");

const COUNT: Work = aggregate(None, &[], Plan::Sequential);

/// Every experiment, in the order of the report.
pub fn all() -> Vec<Experiment> {
    let families: [fn() -> Vec<Experiment>; 11] = [
        published::whole_relations,
        published::fragmented_trees,
        published::maintenance,
        published::cached_scans,
        published::scattered_reads,
        published::twenty_million_rows,
        further::pins,
        further::jobs,
        further::sweeps,
        further::rings,
        further::slow_disk,
    ];
    families.into_iter().flat_map(|family| family()).collect()
}

const fn aggregate(
    sum: Option<&'static str>,
    conditions: &'static [&'static str],
    plan: Plan,
) -> Work {
    Work::Aggregate {
        sum,
        conditions,
        plan,
    }
}

fn plain(database: Kept, relation: &'static str, work: Work) -> Reading {
    Reading::new(database, Task::Plain(relation, work))
}

fn report(database: Kept, function: &'static str, relation: &'static str) -> Reading {
    plain(database, relation, Work::Statistics(function))
}

fn index_scan(table: &'static str, conditions: &'static [&'static str]) -> Reading {
    let index: Plan = Plan::Index(format!("{table}_pkey").leak());
    plain(
        &COMMON,
        table,
        aggregate(Some("balance"), conditions, index),
    )
}

/// An index scan that reads most pages of a 42 MB heap several times, through a pool of 16 MB.
fn scattered_scan() -> Reading {
    index_scan("uncorrelated", &["id <= 12000"]).with(|reading| reading.pool_pages = 2048)
}
