//! The `report` group: commands that read a whole database.

use tests::{Client, Cluster, Tools, postgres_18};

use crate::database::Database;
use crate::measure::Measurement;
use crate::ours::{Sample, time_process};
use crate::postgres::time_program;
use crate::rows::Target;
use crate::{postgres, report};

/// The name that a filter matches.
pub const GROUP: &str = "report";

/// The titles of the rows against PostgreSQL, against the machine's [limits](crate::limit), and at two sizes.
pub const TITLES: [&str; 3] = ["whole database", "bare loop", "many small tables"];

const TURNS: usize = 3;
const PEAK_BYTES_MAX: u64 = 100_000_000;
const TABLE_COUNTS: [u32; 2] = [2000, 20_000];
const DESCRIPTORS_MAX: u32 = 256;

/// Each command, and how many times as fast as PostgreSQL it should be.
const COMMANDS: [(&str, f64); 2] = [("report", 5.0), ("check", 8.0)];

/// The tables, TOAST tables and indexes that pgstattuple accepts. We read the other indexes as well.
const ACCEPTED: &str = "
    SELECT class.oid::regclass AS relation FROM pg_class class JOIN pg_am method ON method.oid = relam
    WHERE relkind IN ('r', 't', 'm', 'i') AND amname IN ('heap', 'btree', 'hash', 'gist')";

/// Times each command on the benchmark database against pgstattuple or `pg_amcheck`, under the best I/O method.
pub fn against_postgres() {
    let database: Database = Database::open_or_build();
    let server = database.served.start();
    let io_methods: Vec<String> = postgres::io_methods(&server.client());
    check_sizes(&database, &server.client());
    server.stop();

    let statement: String =
        format!("SELECT count(pgstattuple(relation)) FROM ({ACCEPTED}) accepted;");
    let mut ours: [Vec<Sample>; 2] = Default::default();
    let mut rounds: Vec<([Vec<f64>; 2], &str)> = Vec::new();
    for io_method in &io_methods {
        eprintln!("timing the whole database with io_method={io_method}");
        let server = database
            .served
            .start_with(&[&format!("io_method={io_method}")]);
        // The first run sets hint bits, and brings the files into the page cache.
        server.client().execute(&statement);
        let mut amcheck = server.client().program("pg_amcheck");
        amcheck.args(["--all", "--install-missing", "--heapallindexed", "--jobs=2"]);
        let mut theirs = [Vec::new(), vec![time_program(&mut amcheck)]];
        for _ in 0..TURNS {
            let timed: String = server
                .client()
                .execute(&format!("\\timing on\n{statement}"));
            theirs[0].extend(postgres::timings(&timed));
            for ((command, _), samples) in COMMANDS.iter().zip(&mut ours) {
                samples.push(time_process(database.stopped.tools(command)));
            }
        }
        server.stop();
        rounds.push((theirs, io_method));
    }

    report::print_heading(
        &format!(
            "Whole database, at scale {}: warm; our whole process against pgstattuple on every relation \
             that it accepts, and against `pg_amcheck --heapallindexed --jobs=2`.",
            database.scale
        ),
        "PostgreSQL",
        "Millrace",
    );
    for (position, ((command, factor), samples)) in COMMANDS.iter().zip(&ours).enumerate() {
        let best: Measurement = (rounds.iter())
            .map(|(theirs, io_method)| {
                Measurement::new(samples, theirs[position].clone(), Some(io_method))
            })
            .min_by(|left, right| left.theirs.total_cmp(&right.theirs))
            .unwrap();
        report::print_row(command, &best, Target::Faster(*factor), PEAK_BYTES_MAX);
    }
}

/// Asserts that the report predicts each of the database's own relations that PostgreSQL will read.
fn check_sizes(database: &Database, client: &Client<'_>) {
    let ours = database.stopped.tools("report").json();
    let theirs = client.rows(&format!(
        "SELECT 'public.' || relname AS name, pg_relation_size(relation) AS size_bytes
         FROM ({ACCEPTED}) accepted JOIN pg_class ON oid = relation
         WHERE relnamespace = 'public'::regnamespace"
    ));
    assert!(!theirs.is_empty());
    for expected in theirs {
        let row = ours
            .iter()
            .find(|row| row["relation"] == expected["name"])
            .unwrap();
        assert_eq!(row["size_bytes"], expected["size_bytes"], "{row:?}");
        assert!(row["rebuilt_bytes"].is_u64(), "{row:?}");
    }
}

/// Times each command on a few thousand small tables, and on ten times as many.
pub fn at_two_sizes() {
    let [few, many]: [Cluster; 2] = TABLE_COUNTS.map(small_tables);
    report::print_heading(
        &format!(
            "Many small tables, each with an index: warm; with `ulimit -n {DESCRIPTORS_MAX}`."
        ),
        &format!("{} tables", TABLE_COUNTS[0]),
        &format!("{} tables", TABLE_COUNTS[1]),
    );
    for (command, _) in COMMANDS {
        let time = |cluster: &Cluster| {
            let tools: Tools = cluster.tools(command);
            time_process(tools.with_descriptor_limit(DESCRIPTORS_MAX))
        };
        // The first turn is untimed.
        let turns = (0..=2 * TURNS + 1).map(|_| (time(&few).milliseconds, time(&many)));
        let (small, large): (Vec<f64>, Vec<Sample>) = turns.skip(1).unzip();
        let measurement: Measurement = Measurement::new(&large, small, None);
        report::print_row(command, &measurement, Target::Within(13.0), PEAK_BYTES_MAX);
    }
}

fn small_tables(count: u32) -> Cluster {
    eprintln!("creating {count} tables");
    let cluster: Cluster = Cluster::new(postgres_18());
    // Each has a transaction of its own, or the server would run out of locks.
    cluster.execute(&format!(
        "SELECT format('CREATE TABLE t%s (id int PRIMARY KEY, amount int8);
                        INSERT INTO t%1$s SELECT g, g FROM generate_series(1, 100) g;
                        DELETE FROM t%1$s WHERE id %% 3 = 0', number)
         FROM generate_series(1, {count}) number \\gexec"
    ));
    cluster
}
