//! A database with something for every part of a report, and readers of the outputs.

use std::collections::BTreeMap;
use std::fs;
use std::sync::LazyLock;

use tests::{Cluster, Outcome, Row, Tools, newest, run, temporary_file, temporary_folder};

const WAREHOUSE: &str = "
    CREATE TABLE bloated (id int PRIMARY KEY, note text);
    ALTER TABLE bloated ALTER note SET STORAGE EXTERNAL;
    INSERT INTO bloated SELECT g, repeat('x', CASE WHEN g % 99 = 0 THEN 9000 ELSE 200 END)
        FROM generate_series(1, 40000) g;
    DELETE FROM bloated WHERE id % 4 > 0;
    CREATE TABLE tidy (id int);
    INSERT INTO tidy SELECT generate_series(1, 300000);
    CREATE TABLE grown (id int);
    INSERT INTO grown SELECT generate_series(1, 10000);
    ALTER TABLE grown ADD note text DEFAULT 'a default that no row holds yet';
    CREATE TABLE tagged AS SELECT ARRAY[g] AS tags FROM generate_series(1, 1000) g;
    CREATE TABLE loose (id int);
    INSERT INTO loose SELECT generate_series(1, 20000);
    CREATE INDEX loose_id ON loose (id) WITH (fillfactor = 20);
    ALTER INDEX loose_id RESET (fillfactor);
    CREATE TABLE parted (id int) PARTITION BY HASH (id);
    SELECT format('CREATE TABLE part_%s PARTITION OF parted FOR VALUES WITH (MODULUS 5, REMAINDER %1$s)', g)
        FROM generate_series(0, 4) g \\gexec
    INSERT INTO parted SELECT generate_series(1, 50000);
    DELETE FROM parted WHERE id % 2 = 0;
    SELECT format('CREATE TABLE small_%s (id int)', g),
           format('INSERT INTO small_%s SELECT generate_series(1, 6000)', g),
           format('DELETE FROM small_%s WHERE id %% 2 = 0', g)
        FROM generate_series(1, 30) g \\gexec
";

/// An access method that is not predicted.
pub const EXOTIC: &str = "
    CREATE ACCESS METHOD exotic TYPE INDEX HANDLER bthandler;
    CREATE OPERATOR CLASS exotic_ops DEFAULT FOR TYPE anyarray USING exotic AS OPERATOR 1 <, FUNCTION 1 btarraycmp(anyarray, anyarray);
";

/// Shared between tests: change only a copy.
pub fn warehouse() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster = Cluster::new(newest());
        cluster.execute(&format!(
            "{WAREHOUSE}{EXOTIC} CREATE INDEX tagged_exotic ON tagged USING exotic (tags)"
        ));
        cluster
    });
    &CLUSTER
}

/// `report`, with a floor that suits small tables.
pub fn report(cluster: &Cluster, arguments: &str) -> Tools {
    cluster.tools(&format!("report --min-gain 64kB {arguments}"))
}

/// Runs on the warehouse's whole database, where only its index of an unknown kind may be complained of.
#[track_caller]
pub fn survey(arguments: &str) -> Outcome {
    let outcome = report(warehouse(), &format!("-d postgres {arguments}")).run();
    outcome
        .assert_code(0)
        .assert_warning(&["not predicted", "public.tagged_exotic"]);
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    outcome
}

/// Runs a script as `psql -f` does for a user with settings of their own.
#[track_caller]
pub fn run_script(cluster: &Cluster, script: &str) {
    let (server, file) = (cluster.start(), temporary_file(script));
    run((cluster.installation().program("psql"))
        .args([
            "--no-psqlrc",
            "--quiet",
            "--username=postgres",
            "--dbname=template1",
            "--set=AUTOCOMMIT=off",
            "--file",
        ])
        .arg(file.path())
        .env(
            "PGHOST",
            server.client().value("SHOW unix_socket_directories"),
        )
        .env("PGCLIENTENCODING", "SQL_ASCII"));
    server.stop();
}

#[track_caller]
pub fn row_of<'a>(rows: &'a [Row], relation: &str) -> &'a Row {
    let found = rows.iter().find(|row| row["relation"] == relation);
    found.expect(relation)
}

/// The sum of a column, in which null counts as nothing.
pub fn sum<'a>(rows: impl IntoIterator<Item = &'a Row>, column: &str) -> i64 {
    rows.into_iter()
        .filter_map(|row| row[column].as_i64())
        .sum()
}

/// A size of 1 MiB to 1 GiB, as people are shown it.
pub fn mebibytes(bytes: i64) -> String {
    format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20))
}

/// The lines of the terminal's report that are meant to be pasted.
pub fn commands(screen: &str) -> Vec<&str> {
    let is_command = |line: &&str| line.contains(" -- frees ") || line.contains(" # frees ");
    screen.lines().filter(is_command).collect()
}

/// Runs with `--html`, and returns the page too.
pub fn with_page(tools: Tools) -> (Outcome, String) {
    let folder = temporary_folder();
    let file = folder.path().join("report.html");
    let outcome = tools.argument("--html").argument(&file).run();
    let page = fs::read_to_string(file).unwrap_or_else(|error| panic!("{error}: {outcome}"));
    (outcome, page)
}

/// One line of Prometheus's text format.
#[derive(Debug, PartialEq)]
pub struct Sample {
    pub metric: String,
    pub labels: BTreeMap<String, String>,
    pub value: i64,
}

/// Reads Prometheus's text format, and insists on its rules: each metric is described once, its samples
/// follow at once, no series comes twice, and a label has only three escapes.
pub fn samples(text: &str) -> Vec<Sample> {
    let mut described: Vec<&str> = Vec::new();
    let mut series = std::collections::BTreeSet::new();
    let mut samples = Vec::new();
    let mut lines = text.strip_suffix('\n').unwrap().split('\n');
    while let Some(line) = lines.next() {
        if let Some(help) = line.strip_prefix("# HELP ") {
            let metric = help.split_once(' ').unwrap().0;
            assert_eq!(lines.next().unwrap(), format!("# TYPE {metric} gauge"));
            assert!(!described.contains(&metric), "{line}");
            described.push(metric);
            continue;
        }
        let (name, value) = line.rsplit_once(' ').unwrap();
        assert!(series.insert(name), "twice: {line}");
        let (metric, labels) = name.split_once('{').unwrap_or((name, "}"));
        assert_eq!(Some(&metric), described.last());
        samples.push(Sample {
            metric: metric.to_owned(),
            labels: parse_labels(labels.strip_suffix('}').unwrap()),
            value: value.parse().unwrap(),
        });
    }
    samples
}

fn parse_labels(mut text: &str) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    while !text.is_empty() {
        let (name, rest) = text.split_once("=\"").unwrap();
        assert!(
            name.chars().all(|letter| letter.is_ascii_lowercase()),
            "{text}"
        );
        let (mut characters, mut value) = (rest.chars(), String::new());
        loop {
            value.push(match characters.next().unwrap() {
                '"' => break,
                '\\' => match characters.next().unwrap() {
                    'n' => '\n',
                    same @ ('\\' | '"') => same,
                    other => panic!("unknown escape \\{other}"),
                },
                plain => plain,
            });
        }
        labels.insert(name.to_owned(), value);
        assert!(matches!(characters.next(), None | Some(',')), "{text}");
        text = characters.as_str();
    }
    labels
}

/// The value of a metric that has one sample.
#[track_caller]
pub fn only(samples: &[Sample], metric: &str) -> i64 {
    let found: Vec<_> = samples.iter().filter(|one| one.metric == metric).collect();
    assert_eq!(found.len(), 1, "{metric}");
    found[0].value
}
