//! `info`.

use std::io::{self, Write};

use engine::DatabaseEntry;
use serde_json::{Map, Value};

use crate::console::Failure;
use crate::output::{Cell, Format, Listing, render, render_sideways};
use crate::runner::Runner;

const COLUMNS: [&str; 9] = [
    "source",
    "version",
    "state",
    "checksums",
    "timeline",
    "redo_lsn",
    "consistent_lsn",
    "lsn",
    "time",
];
const DATABASE_COLUMNS: [&str; 3] = ["name", "xid_age", "multixact_age"];

pub fn run(runner: &Runner<'_>) -> Result<(), Failure> {
    let (row, consistent) = (describe(runner), runner.confirm_consistent());
    let describe_database = |database: &DatabaseEntry| {
        let (transactions, multixacts) = database.ages.unzip();
        vec![
            database.name.clone().into(),
            transactions.into(),
            multixacts.into(),
        ]
    };
    let databases: Vec<Vec<Cell>> = runner
        .cluster
        .databases()
        .iter()
        .map(describe_database)
        .collect();
    let text = match runner.flags.format.unwrap_or_default() {
        Format::Json => {
            let mut whole = object(&COLUMNS, &row);
            let databases = databases
                .iter()
                .map(|it| Value::Object(object(&DATABASE_COLUMNS, it)));
            whole.extend([
                ("databases".to_owned(), databases.collect()),
                ("consistent".to_owned(), consistent.into()),
            ]);
            format!("{:#}\n", Value::Array(vec![whole.into()]))
        }
        Format::Table => format!(
            "{}\n{}",
            render_sideways(&COLUMNS, &row),
            render(&DATABASE_COLUMNS, &databases)
        ),
        format => {
            let rows = databases
                .into_iter()
                .map(|database| [row.clone(), database].concat());
            let columns = [&COLUMNS[..], &["database"], &DATABASE_COLUMNS[1..]].concat();
            return Ok(Listing::exact(&columns, rows.collect()).print(format)?);
        }
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn describe(runner: &Runner<'_>) -> Vec<Cell> {
    let Some(moment) = runner.cluster.moment() else {
        let mut row = vec![
            "millrace database".into(),
            Cell::Null,
            "shut down".into(),
            true.into(),
        ];
        row.resize(COLUMNS.len(), Cell::Null);
        return row;
    };
    let source =
        (runner.cluster.backup()).map_or("data directory".to_owned(), |it| it.kind().to_string());
    vec![
        source.into(),
        (runner
            .cluster
            .databases()
            .first()
            .map(|it| it.version.major()))
        .into(),
        moment.state.to_string().into(),
        moment.has_checksums.into(),
        moment.timeline.0.into(),
        moment.redo.to_string().into(),
        moment.consistent.map(|it| it.to_string()).into(),
        moment.position.to_string().into(),
        moment.time.to_string().into(),
    ]
}

fn object(columns: &[&str], row: &[Cell]) -> Map<String, Value> {
    (columns
        .iter()
        .zip(row)
        .map(|(name, cell)| (name.to_string(), cell.to_json())))
    .collect()
}
