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
    memory_at_two_sizes(&database);
}

/// The peak memory for a quarter of a table and for all of it. `sieve` is like `correlated`, and has ten times the rows.
fn memory_at_two_sizes(database: &Database) {
    let peak_megabytes = |command: &str| {
        let (tools, folder) = (database.stopped.tools(command), temporary_folder());
        let tools = match command.starts_with("export") {
            true => tools.argument("--to").argument(folder.path()),
            false => tools,
        };
        time_process(tools).peak_bytes.unwrap() / 1_000_000
    };
    println!("\nPeak memory at two sizes:");
    for commands in [
        ["export wide --part 1/4", "export wide"],
        ["dump correlated", "dump sieve"],
    ] {
        let ([small, large], [less, more]) = (commands, commands.map(peak_megabytes));
        println!("- `{small}` {less} MB, `{large}` {more} MB");
    }
}
