//! `load`: a CSV file into a table, and the flag that would settle each refusal.

mod arguments;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;

use engine::Table;
use formats::{CsvReader, HeaderProblem, LoadError, SyntaxProblem, ValueProblem};

pub use arguments::LoadArguments;

use crate::console::{Console, Failure};

/// Appends the file's rows to `table`, and returns how many there were.
pub fn run(
    table: &Table<'_>,
    arguments: &LoadArguments,
    jobs: NonZeroUsize,
    console: &Console,
) -> Result<u64, Failure> {
    let is_stdin = arguments.file.as_os_str() == "-";
    let load = || {
        let source: Box<dyn Read + Send> = match is_stdin {
            true => Box::new(io::stdin()),
            false => Box::new(File::open(&arguments.file).map_err(LoadError::Read)?),
        };
        let mut rows = CsvReader::open(source, table.columns(), &arguments.options())?;
        Ok((formats::load(table, &mut rows, jobs)?, rows.skipped_rows()))
    };
    let (count, skipped) = load().map_err(|error| match error {
        LoadError::Read(cause) if is_stdin => Failure::Input("standard input".to_owned(), cause),
        LoadError::Read(cause) => Failure::Input(arguments.file.display().to_string(), cause),
        error => Failure::Load(error),
    })?;
    if skipped > 0 && arguments.empty_rows.is_none() {
        console.warn(format_args!(
            "rows of empty fields were skipped as blank lines ({skipped} of them); to store them \
             as NULLs, pass --empty-rows null"
        ));
    }
    Ok(count)
}

/// The error's message, and the flag that would settle it.
pub fn explain(error: &LoadError) -> String {
    const EXTRA: &str = "to leave it out, pass --ignore-extra-columns";
    let advice = match error {
        LoadError::Header { problem, .. } => match problem {
            HeaderProblem::NotFound { .. } => {
                "if another character separates them, pass --delimiter"
            }
            HeaderProblem::Blank => "give its line with --header-line",
            HeaderProblem::Unknown { .. } => EXTRA,
            HeaderProblem::Missing { .. } => {
                "to store their defaults or NULL, pass --allow-missing-columns"
            }
            HeaderProblem::DataAbove { header_line, .. } => {
                &format!("to skip what is above it, pass --header-line {header_line}")
            }
            _ => "",
        },
        LoadError::Syntax { problem, .. } => match problem {
            SyntaxProblem::Encoding { .. } => {
                "if this is a CSV file, name its encoding, as in --encoding windows-1252"
            }
            SyntaxProblem::Binary => {
                "for UTF-16 without a byte-order mark, pass --encoding utf-16le or utf-16be"
            }
            SyntaxProblem::TooLong { .. } => "if not, raise --row-limit",
            SyntaxProblem::Unnamed { .. } => EXTRA,
            _ => "",
        },
        LoadError::Value { problem, .. } => match &**problem {
            ValueProblem::NullMarker(marker) => &format!("if so, pass --null '{marker}'"),
            ValueProblem::AmbiguousNumber { .. } | ValueProblem::OtherDecimalMark(_) => {
                "--decimal-point or --decimal-comma chooses for the whole file"
            }
            ValueProblem::AmbiguousDate(readings) => {
                let flags = readings
                    .iter()
                    .map(|(order, _)| format!("--date-order {}", order.name()));
                &format!(
                    "{} chooses for the whole file",
                    flags.collect::<Vec<_>>().join(" or ")
                )
            }
            ValueProblem::OtherDateOrder(_) => {
                "--date-order ymd, dmy or mdy chooses for the whole file"
            }
            ValueProblem::ShortYear => {
                "to read two-digit years as 1950 to 2049, pass --first-year 1950"
            }
            _ => "",
        },
        _ => "",
    };
    match advice {
        "" => error.to_string(),
        _ => format!("{error}; {advice}"),
    }
}
