//! Printing a result's rows as they come, in memory that does not grow with their number.

use std::io::{self, BufWriter, Stdout, Write};

use serde_json::{Map, Value};

use super::{Cell, Format, table};

/// A table needs its columns' widths, so it is printed in pages of this many rows, each with its own heading.
const PAGE_ROWS: usize = 10_000;

/// Prints nothing before its first row or its end, so that an early error leaves stdout empty.
pub struct Printer<'a> {
    format: Format,
    columns: &'a [&'static str],
    consistent: bool,
    page: Vec<Vec<Cell>>,
    has_begun: bool,
    out: BufWriter<Stdout>,
}

impl<'a> Printer<'a> {
    pub fn new(format: Format, columns: &'a [&'static str], consistent: bool) -> Self {
        Self {
            format,
            columns,
            consistent,
            page: Vec::new(),
            has_begun: false,
            out: BufWriter::new(io::stdout()),
        }
    }

    pub fn push(&mut self, row: Vec<Cell>) -> io::Result<()> {
        if self.page.len() == PAGE_ROWS {
            self.print_page()?;
        }
        self.page.push(row);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let is_empty = self.page.is_empty();
        self.print_page()?;
        if self.format == Format::Json {
            (self.out).write_all(if is_empty { b"[]\n" } else { b"\n]\n" })?;
        }
        self.out.flush()
    }

    fn print_page(&mut self) -> io::Result<()> {
        let (rows, has_begun) = (
            std::mem::take(&mut self.page),
            std::mem::replace(&mut self.has_begun, true),
        );
        match self.format {
            Format::Table => {
                let gap = if has_begun { "\n" } else { "" };
                write!(self.out, "{gap}{}", table::render(self.columns, &rows))
            }
            Format::Json => rows.iter().enumerate().try_for_each(|(position, row)| {
                let fields = (self.columns.iter().zip(row))
                    .map(|(name, cell)| (name.to_string(), cell.to_json()));
                let object: Map<_, Value> = fields
                    .chain([("consistent".to_owned(), self.consistent.into())])
                    .collect();
                let before = if has_begun || position > 0 { ',' } else { '[' };
                write!(
                    self.out,
                    "{before}\n  {}",
                    serde_json::to_string_pretty(&object)?.replace('\n', "\n  ")
                )
            }),
            Format::Csv => {
                let mut writer = csv::Writer::from_writer(Vec::new());
                if !has_begun {
                    writer.write_record(self.columns)?;
                }
                (rows.iter())
                    .try_for_each(|row| writer.write_record(row.iter().map(Cell::to_csv)))?;
                self.out.write_all(
                    &writer
                        .into_inner()
                        .map_err(csv::IntoInnerError::into_error)?,
                )
            }
            _ => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
