//! The commands.

mod check;
mod demo;
mod dump;
mod export;
mod info;
mod list;
mod manual;
mod report;
mod scan;
mod statistics;
mod transactions;
mod writing;

use std::io::{self, Write};

use clap::CommandFactory;

use crate::arguments::{Arguments, Command, Selection};
use crate::console::{Console, Failure};
use crate::output::Format;
use crate::runner::Runner;
use statistics::Report;

pub fn run(arguments: &Arguments, console: &Console) -> Result<(), Failure> {
    let (name, owner, is_owner) = match (arguments.common.format, &arguments.command) {
        (Some(Format::Prometheus), command) => (
            "prometheus",
            "report",
            matches!(command, Command::Report(_)),
        ),
        (Some(Format::Sql), command) => (
            "sql",
            "report",
            matches!(command, Command::Report(_) | Command::Dump(_)),
        ),
        (Some(Format::Parquet), command) => {
            ("parquet", "scan", matches!(command, Command::Scan(_)))
        }
        (Some(Format::Arrow), command) => ("arrow", "scan", matches!(command, Command::Scan(_))),
        _ => ("", "", true),
    };
    if !is_owner {
        return Err(Failure::Usage(format!(
            "--format {name} is for {owner} only; use table, json or csv"
        )));
    }
    let open = || Runner::open(&arguments.common, console);
    let report = |report: &Report, selection: &Selection| {
        statistics::run(
            &Runner::open_for(&arguments.common, console, selection.all)?,
            report,
            selection,
        )
    };
    match &arguments.command {
        Command::Report(wanted) => report::run(&arguments.common, console, wanted),
        Command::Info => info::run(&open()?),
        Command::Transactions(wanted) => transactions::run(&arguments.common, console, wanted),
        Command::List(list) => list::run(&open()?, list),
        Command::Pgstattuple(selection) => report(&statistics::TUPLES, selection),
        Command::PgstattupleApprox(selection) => report(&statistics::APPROXIMATE_TUPLES, selection),
        Command::Pgstatindex(selection) => report(&statistics::BTREE, selection),
        Command::Pgstathashindex(selection) => report(&statistics::HASH, selection),
        Command::Pgstatginindex(selection) => report(&statistics::GIN, selection),
        Command::Pgstatbloomindex(selection) => report(&statistics::BLOOM, selection),
        Command::Scan(scan) => scan::run(&open()?, scan),
        Command::Dump(wanted) => dump::run(
            &Runner::open_for(&arguments.common, console, wanted.tables.is_empty())?,
            wanted,
        ),
        Command::Export(wanted) => export::run(
            &Runner::open_for(&arguments.common, console, wanted.tables.is_empty())?,
            wanted,
        ),
        Command::Check(check) => check::run(&arguments.common, console, check),
        Command::Backup { to } => writing::backup(&open()?, to),
        Command::Init => writing::init(&arguments.common),
        Command::Writing(command) => writing::run(&arguments.common, console, command),
        Command::Demo => demo::run(&arguments.common),
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as it could not to a closed pipe.
            let mut script: Vec<u8> = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tools", &mut script);
            Ok(io::stdout().write_all(&script)?)
        }
        Command::Man => Ok(io::stdout().write_all(&manual::render()?)?),
    }
}
