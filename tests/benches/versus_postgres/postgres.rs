//! PostgreSQL's side: the query for a row, its plan and its time.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use tests::Client;

use crate::rows::{Plan, Row, Work};

/// The I/O methods that this server was built with and that the kernel allows.
pub fn io_methods(client: &Client<'_>) -> Vec<String> {
    let built = client.execute("SELECT unnest(enumvals) FROM pg_settings WHERE name = 'io_method'");
    built
        .lines()
        .filter(|name| tests::io_methods().contains(name))
        .map(str::to_owned)
        .collect()
}

/// The statement that does a row's work.
pub fn query(row: &Row) -> String {
    let relation = row.relation;
    match row.work {
        Work::Statistics(function) => format!("SELECT * FROM {function}('{relation}')"),
        // Written by the server itself, which is faster than sending it to a client.
        Work::Export => export(relation, Path::new("/dev/null")),
        Work::Aggregate {
            sum, conditions, ..
        } => {
            let aggregate = sum.map_or("count(*)".to_owned(), |column| format!("sum({column})"));
            let filter = if conditions.is_empty() { "" } else { "WHERE" };
            format!(
                "SELECT {aggregate} FROM {relation} {filter} {}",
                conditions.join(" AND ")
            )
        }
    }
}

/// The statement that writes a table to a file as CSV.
pub fn export(table: &str, file: &Path) -> String {
    format!("COPY {table} TO '{}' (FORMAT csv, HEADER)", file.display())
}

/// Statements that leave the planner no choice but the row's plan.
pub fn force_plan(row: &Row) -> String {
    let Work::Aggregate { plan, .. } = row.work else {
        return String::new();
    };
    format!(
        "SET enable_seqscan = {}; SET enable_indexscan = {}; SET enable_bitmapscan = {};
         SET enable_indexonlyscan = off;",
        matches!(plan, Plan::Sequential),
        matches!(plan, Plan::Index(_)),
        matches!(plan, Plan::Bitmap(_)),
    )
}

/// Asserts that the planner does what [`force_plan`] asks.
pub fn check_plan(client: &Client<'_>, row: &Row) {
    let Work::Aggregate { plan, .. } = row.work else {
        return;
    };
    let node = match plan {
        Plan::Sequential => "Seq Scan".to_owned(),
        Plan::Index(index) => format!("Index Scan using {index}"),
        Plan::Bitmap(index) => format!("Bitmap Index Scan on {index}"),
    };
    let explained = client.execute(&format!("{} EXPLAIN {}", force_plan(row), query(row)));
    assert!(explained.contains(&node), "expected {node}:\n{explained}");
}

/// Loads a table and its indexes into the server's pool.
pub fn prewarm(client: &Client<'_>, table: &str) {
    client.execute(&format!(
        "SELECT pg_prewarm('{table}');
         SELECT pg_prewarm(indexrelid) FROM pg_index WHERE indrelid = '{table}'::regclass"
    ));
}

/// The milliseconds of each of `runs` executions. An untimed one comes first, because a new
/// session has to fill its caches and map the pool.
pub fn time(client: &Client<'_>, row: &Row, runs: usize) -> Vec<f64> {
    let statement = format!("{};\n", query(row));
    let script = format!(
        "{} {statement}\\timing on\n{}",
        force_plan(row),
        statement.repeat(runs)
    );
    let times: Vec<f64> = timings(&client.execute(&script));
    assert_eq!(times.len(), runs);
    times
}

/// The milliseconds that psql's `\timing` printed, one for each statement.
pub fn timings(output: &str) -> Vec<f64> {
    output
        .lines()
        .filter_map(|line| line.strip_prefix("Time: ")?.split(' ').next()?.parse().ok())
        .collect()
}

/// The milliseconds that one of PostgreSQL's programs takes.
pub fn time_program(command: &mut Command) -> f64 {
    let start = Instant::now();
    tests::run(command);
    start.elapsed().as_secs_f64() * 1000.0
}
