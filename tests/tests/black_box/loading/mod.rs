//! `load`, from a file to what `scan` then prints. The spellings of each type are in its unit tests.

mod files;
mod refusals;
mod round_trip;

use std::fs;

use tests::{Millrace, Outcome, Table, temporary_file};

/// A database with an empty table `t`.
fn database(columns: &'static str) -> Millrace {
    Millrace::with_table(&Table::new("t", columns))
}

fn load(database: &Millrace, flags: &str, bytes: impl AsRef<[u8]>) -> Outcome {
    let file = temporary_file("");
    fs::write(file.path(), bytes).unwrap();
    database
        .tools(&format!("load {flags} t"))
        .argument(file.path())
        .run()
}

fn scan(database: &Millrace) -> String {
    database.tools("scan t").text()
}
