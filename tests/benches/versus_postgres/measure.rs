//! Runs the two sides of each row in turns, checks that they agree and takes the medians.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use tests::{Client, Cluster, assert_same_rows, run, temporary_folder};

use crate::database::Database;
use crate::ours::{self, Sample};
use crate::page_cache::{evict, reload};
use crate::postgres;
use crate::rows::{Group, Row, Work};

const TURNS: usize = 3;
const RUNS_PER_TURN: usize = 3;
const COLD_TURNS: usize = 11;
const READ_BUFFER_BYTES: usize = 1 << 20;

/// The result of one row.
pub struct Measurement {
    /// Our median, in milliseconds.
    pub ours: f64,
    /// The other side's median, in milliseconds.
    pub theirs: f64,
    /// PostgreSQL's I/O method, if it is the other side.
    pub io_method: Option<String>,
    /// Our highest peak memory, where it was measured.
    pub peak_bytes: Option<u64>,
}

impl Measurement {
    /// Takes the medians of each side's runs.
    pub fn new(ours: &[Sample], theirs: Vec<f64>, io_method: Option<&str>) -> Self {
        Self {
            ours: median(ours.iter().map(|sample| sample.milliseconds).collect()),
            theirs: median(theirs),
            io_method: io_method.map(str::to_owned),
            peak_bytes: ours.iter().filter_map(|sample| sample.peak_bytes).max(),
        }
    }
}

/// The middle one.
pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// Measures the rows of one group, and returns the results in the same order.
pub fn group(database: &Database, group: Group, rows: &[&Row]) -> Vec<Measurement> {
    match group {
        Group::Warm => against_postgres(database, rows, "128MB"),
        Group::Scan => against_postgres(database, rows, &database.large_pool()),
        Group::Cold => rows
            .iter()
            .map(|row| against_plain_read(database, row))
            .collect(),
    }
}

/// Measures every row under each I/O method, and keeps the round in which PostgreSQL did best.
fn against_postgres(database: &Database, rows: &[&Row], pool: &str) -> Vec<Measurement> {
    let server = database.served.start();
    let io_methods = postgres::io_methods(&server.client());
    for row in rows {
        // This also sets PostgreSQL's hint bits, and brings both copies into the page cache.
        check_answer(database, &server.client(), row);
    }
    server.stop();
    for row in rows.iter().filter(|row| row.group == Group::Warm) {
        for cluster in [&database.served, &database.stopped] {
            (segments(database, cluster, row.relation).iter()).for_each(|path| reload(path));
        }
    }

    let mut rounds: Vec<Vec<Measurement>> = rows.iter().map(|_| Vec::new()).collect();
    for io_method in &io_methods {
        let settings = [
            format!("io_method={io_method}"),
            format!("shared_buffers={pool}"),
        ];
        let server = database.served.start_with(&[&settings[0], &settings[1]]);
        for (row, rounds) in rows.iter().zip(&mut rounds) {
            eprintln!("timing {} with io_method={io_method}", row.title());
            rounds.push(take_turns(database, &server.client(), row, io_method));
        }
        server.stop();
    }

    let best = |rounds: Vec<Measurement>| {
        rounds
            .into_iter()
            .min_by(|left, right| left.theirs.total_cmp(&right.theirs))
            .unwrap()
    };
    rounds.into_iter().map(best).collect()
}

fn take_turns(database: &Database, client: &Client<'_>, row: &Row, io_method: &str) -> Measurement {
    if row.group == Group::Scan {
        postgres::prewarm(client, row.relation);
    }
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        theirs.extend(postgres::time(client, row, RUNS_PER_TURN));
        ours.extend(ours::time(database, row, RUNS_PER_TURN));
    }
    Measurement::new(&ours, theirs, Some(io_method))
}

/// Asserts that both sides give the same answer, by the same plan.
fn check_answer(database: &Database, client: &Client<'_>, row: &Row) {
    let tools = ours::command(database, row);
    match row.work {
        Work::Statistics(_) => {
            let expected = client.rows(&format!(
                "SELECT 'public.{}' AS relation, *, true AS consistent FROM ({}) report",
                row.relation,
                postgres::query(row)
            ));
            assert_same_rows(&tools.json(), &expected, &row.title());
        }
        Work::Aggregate { .. } => {
            postgres::check_plan(client, row);
            let query = format!("{} {}", postgres::force_plan(row), postgres::query(row));
            assert_eq!(tools.text(), client.execute(&query), "{}", row.title());
        }
        Work::Export => {
            // Through files, because a child's peak memory starts from its parent's.
            let folder = temporary_folder();
            let (ours, theirs) = (folder.path().join("ours"), folder.path().join("theirs"));
            run(tools.into_command().stdout(File::create(&ours).unwrap()));
            client.execute(&postgres::export(row.relation, &theirs));
            run(Command::new("cmp").arg(ours).arg(theirs));
        }
    }
}

fn against_plain_read(database: &Database, row: &Row) -> Measurement {
    eprintln!("timing {} cold", row.title());
    let segments = segments(database, &database.stopped, row.relation);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..COLD_TURNS {
        segments.iter().for_each(|path| evict(path));
        theirs.push(time_plain_read(&segments));
        segments.iter().for_each(|path| evict(path));
        ours.push(ours::time_process(ours::command(database, row)));
    }
    Measurement::new(&ours, theirs, None)
}

/// The files of a relation's main fork, in one copy of the database.
fn segments(database: &Database, copy: &Cluster, relation: &str) -> Vec<PathBuf> {
    let first = database
        .served
        .execute(&format!("SELECT pg_relation_filepath('{relation}')"));
    let first = copy.file(first.trim());
    let later = (1..).map(|number| first.with_extension(number.to_string()));
    std::iter::once(first.clone())
        .chain(later.take_while(|path| path.exists()))
        .collect()
}

/// The milliseconds that it takes to read these files.
pub fn time_plain_read(segments: &[PathBuf]) -> f64 {
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    let start = Instant::now();
    for path in segments {
        let mut file = File::open(path).unwrap();
        while file.read(&mut buffer).unwrap() > 0 {}
    }
    start.elapsed().as_secs_f64() * 1000.0
}
