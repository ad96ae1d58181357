//! Printing a scan's rows as they come, in memory that does not grow with the table.

use std::io::Write;

use engine::{Emit, Rows, Scan};
use formats::arrow::Batches;

use super::{Cell, Format, table};
use crate::console::Failure;

/// A page of a table holds about this much.
const PAGE_BYTES: usize = 256 << 10;

pub fn print_rows(
    scan: &Scan<'_>,
    format: Format,
    as_text: &[String],
    consistent: bool,
    out: &mut (dyn Write + Send),
) -> Result<(), Failure> {
    let names: Vec<&str> = scan.columns().map(|(name, _)| name).collect();
    match format {
        Format::Csv => Ok(formats::print_csv(scan, out)?),
        Format::Json => Ok(formats::print_json(scan, consistent, out)?),
        Format::Table => print_table(scan, &names, out),
        Format::Parquet => Ok(Batches::new(scan, as_text)?.write_parquet(out).map(drop)?),
        Format::Arrow => Ok(Batches::new(scan, as_text)?.write_arrow(out)?),
        Format::Prometheus | Format::Sql => {
            Err(Failure::Output(std::io::ErrorKind::Unsupported.into()))
        }
    }
}

/// A table needs its columns' widths, so it is printed in pages, each with its own heading.
fn print_table(scan: &Scan<'_>, names: &[&str], out: &mut dyn Write) -> Result<(), Failure> {
    let work = |rows: &mut Rows<'_>, emit: Emit<'_, String>| loop {
        let mut page: Vec<Vec<Cell>> = Vec::new();
        let result: Result<(), engine::Error> = fill_page(rows, names.len(), &mut page);
        if page.is_empty() || !emit(table::render(names, &page)) || result.is_err() {
            return result;
        }
    };
    let mut is_first: bool = true;
    scan.map_rows(work, |page: String| {
        let gap: &str = if std::mem::take(&mut is_first) {
            ""
        } else {
            "\n"
        };
        write!(out, "{gap}{page}").map_err(Failure::from)
    })?;
    if is_first {
        out.write_all(table::render(names, &[]).as_bytes())?;
    }
    Ok(())
}

fn fill_page(
    rows: &mut Rows<'_>,
    columns: usize,
    page: &mut Vec<Vec<Cell>>,
) -> Result<(), engine::Error> {
    let mut bytes: usize = 0;
    while bytes < PAGE_BYTES
        && let Some(row) = rows.next_row()?
    {
        let texts: Vec<Option<String>> = (0..columns)
            .map(|column| row.text(column))
            .collect::<Result<_, _>>()?;
        bytes += size_of::<Cell>() * columns.max(1)
            + texts.iter().flatten().map(String::len).sum::<usize>();
        page.push(texts.into_iter().map(Cell::from).collect());
    }
    Ok(())
}
