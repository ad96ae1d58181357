//! Our side: the command for a row, its time and its memory.

use std::process::Stdio;
use std::time::Instant;

use tests::Tools;
use wait4::Wait4;

use crate::database::Database;
use crate::rows::{Plan, Row, Work};

/// One timed run.
pub struct Sample {
    /// How long it took.
    pub milliseconds: f64,
    /// The most memory resident at once, for a process with the default pool.
    pub peak_bytes: Option<u64>,
}

/// The command that does a row's work.
pub fn command(database: &Database, row: &Row) -> Tools {
    let tools = |command: &str| database.stopped.tools(command).argument(row.relation);
    match row.work {
        Work::Statistics(command) => tools(command),
        Work::Export => tools("scan --jobs 1"),
        Work::Aggregate {
            sum,
            conditions,
            plan,
        } => {
            let aggregate = sum.map_or(vec!["--count"], |column| vec!["--sum", column]);
            let access = match plan {
                Plan::Sequential => vec![],
                Plan::Index(index) => vec!["--index", index],
                Plan::Bitmap(index) => vec!["--index", index, "--bitmap"],
            };
            let filters = conditions
                .iter()
                .flat_map(|condition| ["--where", condition]);
            tools("scan --jobs 1")
                .arguments(aggregate)
                .arguments(access)
                .arguments(filters)
        }
    }
}

/// Does a row's work `runs` times. Aggregates are timed inside one prewarmed process. Everything
/// else is timed as whole processes, where the memory figure means something.
pub fn time(database: &Database, row: &Row, runs: usize) -> Vec<Sample> {
    match row.work {
        Work::Aggregate { .. } => time_prewarmed(database, row, runs),
        Work::Statistics(_) | Work::Export => (0..runs)
            .map(|_| time_process(command(database, row)))
            .collect(),
    }
}

/// Times a whole process, from before it is started until it has been reaped.
pub fn time_process(tools: Tools) -> Sample {
    let mut command = tools.into_command();
    command.stdout(Stdio::null()).stderr(Stdio::inherit());

    let start = Instant::now();
    let usage = command.spawn().unwrap().wait4().unwrap();
    let milliseconds = start.elapsed().as_secs_f64() * 1000.0;

    assert!(usage.status.success(), "{command:?} failed");
    Sample {
        milliseconds,
        peak_bytes: Some(usage.rusage.maxrss),
    }
}

/// As on PostgreSQL's side, an untimed run comes first.
fn time_prewarmed(database: &Database, row: &Row, runs: usize) -> Vec<Sample> {
    let outcome = command(database, row)
        .arguments(["--stats", "--prewarm", "--buffers", &database.large_pool()])
        .arguments(["--repeat", &(runs + 1).to_string()])
        .run();
    let statistics = outcome.assert_code(0).statistics();
    let sample = |run: &tests::Row| {
        assert_eq!(
            run["blocks_read"], 0,
            "{} was not wholly in the pool",
            row.relation
        );
        Sample {
            milliseconds: run["elapsed_ms"].as_f64().unwrap(),
            peak_bytes: None,
        }
    };
    statistics[1..].iter().map(sample).collect()
}
