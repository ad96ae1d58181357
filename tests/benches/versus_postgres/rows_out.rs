//! The `out` group: `export` and `dump`. Only the Parquet file is written to a disk.

use std::path::Path;

use tests::temporary_folder;

use crate::database::Database;
use crate::measure::Measurement;
use crate::ours::time_process;
use crate::rows::{PEAK_BYTES_MAX, Target};
use crate::{postgres, report};

/// The name that a filter matches.
pub const GROUP: &str = "out";

/// The title of its table.
pub const TITLE: &str = "export and dump";

const TURNS: usize = 3;

/// Times each against what a server would be asked for.
pub fn against_postgres() {
    let (database, folder) = (Database::open_or_build(), temporary_folder());
    let server = database.served.start();
    report::print_heading(
        "Rows out: warm; our whole process, with default flags.",
        "PostgreSQL",
        "Millrace",
    );
    let copy = || {
        postgres::timings(&server.client().execute(&format!(
            "\\timing on\n{}",
            postgres::export("wide", Path::new("/dev/null"))
        )))[0]
    };
    let export = || {
        database
            .stopped
            .tools("export wide --to")
            .argument(folder.path())
    };
    let dump = || {
        postgres::time_program(
            server
                .client()
                .program("pg_dump")
                .args(["--file=/dev/null", "--no-sync"]),
        )
    };

    // The first turns are untimed.
    let (theirs, ours): (_, Vec<_>) = (0..=TURNS)
        .map(|_| (copy(), time_process(export())))
        .skip(1)
        .unzip();
    report::print_row(
        "Parquet of `wide`, against COPY to CSV",
        &Measurement::new(&ours, theirs, None),
        Target::Faster(4.0),
        PEAK_BYTES_MAX,
    );
    let (theirs, ours): (_, Vec<_>) = (0..=TURNS)
        .map(|_| (dump(), time_process(database.stopped.tools("dump"))))
        .skip(1)
        .unzip();
    report::print_row(
        "dump, against pg_dump",
        &Measurement::new(&ours, theirs, None),
        Target::Faster(3.0),
        PEAK_BYTES_MAX,
    );
}
