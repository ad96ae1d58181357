//! Reads a file as rows of the table: its columns in its order, each in its type's usual text.

use std::io::Read;
use std::ops::Range;

use bytesize::ByteSize;
use types::Type;

use super::error::{HeaderProblem, LoadError, SyntaxProblem, ValueProblem, excerpt};
use super::header::{Column, Header};
use super::input::{Beyond, Input};
use super::options::{CsvOptions, EmptyRows};
use super::record::{Field, Record, first_line, line_starts};
use super::spelling::{self, Spelling};

/// The header, and the evidence of how numbers and dates are written, are sought in this much.
const SURVEY_BYTES: usize = 1 << 20;

/// Where a value's text is.
enum Cell {
    Null,
    /// In the input.
    Written(Range<usize>),
    /// In the row's buffer of respelled values.
    Respelled(Range<usize>),
}

/// A cursor over the file's rows. Values are borrowed from the input unless they were respelled.
pub struct CsvReader {
    input: Input,
    header: Header,
    columns: Vec<Column>,
    /// For each column, the field that holds it.
    sources: Vec<Option<usize>>,
    /// Fields with no name in the header, which have to be empty.
    unnamed: Vec<usize>,
    spelling: Spelling,
    empty_rows: EmptyRows,
    row_limit: usize,
    /// Whether values are being left unchecked where that is safe, as none has been refused yet.
    is_hasty: bool,

    record: Record,
    line: u64,
    next_line: u64,
    cells: Vec<Cell>,
    respelled: String,
    skipped_rows: u64,
}

impl CsvReader {
    /// Reads as far as the first row.
    pub fn open<'a>(
        source: impl Read + Send + 'static,
        columns: impl IntoIterator<Item = (&'a str, &'a Type)>,
        options: &CsvOptions,
    ) -> Result<Self, LoadError> {
        let mut input = Input::new(Box::new(source), options.encoding);
        let columns: Vec<_> = (columns
            .into_iter()
            .map(|(name, column_type)| Column::new(name, column_type)))
        .collect();
        input.slide(0, SURVEY_BYTES)?;
        let header: Header = Header::find(&input, &columns, options)?;
        let is_unnamed =
            |field: &usize| header.targets[*field].is_none() && !options.ignore_extra_columns;
        let usual_empty_rows: EmptyRows = match header.is_as_scanned(&input, &columns) {
            true => EmptyRows::Null,
            false => EmptyRows::Skip,
        };
        let mut rows: Self = Self {
            sources: (0..columns.len())
                .map(|column| header.source_of(column))
                .collect(),
            unnamed: (0..header.targets.len()).filter(is_unnamed).collect(),
            spelling: Spelling::new(options, header.dialect.delimiter),
            empty_rows: options.empty_rows.unwrap_or(usual_empty_rows),
            row_limit: options.row_limit.get().try_into().unwrap_or(usize::MAX),
            is_hasty: false,
            record: Record::default(),
            line: header.line,
            next_line: header.line + header.record.inner_lines + 1,
            cells: Vec::new(),
            respelled: String::new(),
            skipped_rows: 0,
            input,
            header,
            columns,
        };
        rows.survey();
        if options.header_line.is_none() {
            rows.check_title()?;
        }
        rows.record.next = rows.header.record.next;
        rows.is_hasty = true;
        Ok(rows)
    }

    /// Shows the first window's values to the spelling. Faults are left for the real pass.
    fn survey(&mut self) {
        let mut start: usize = self.header.record.next;
        while start < self.input.window().len() && matches!(self.split(start), Ok(true)) {
            for (column, source) in self.columns.iter().zip(&self.sources) {
                if let Some(field) = source.and_then(|field| self.record.fields.get(field)) {
                    let text: &str = &self.input.window()[field.range.clone()];
                    self.spelling.observe(&column.column_type, text);
                }
            }
            start = self.record.next;
        }
    }

    /// Refuses to skip, as a title, a line that would load. Sorting a file leaves it like that.
    fn check_title(&mut self) -> Result<(), LoadError> {
        let above: &str = &self.input.window()[..self.header.record.range.start];
        let starts: Vec<usize> = line_starts(above).collect();
        for (line, start) in (1..self.header.line).zip(starts) {
            if matches!(self.split(start), Ok(true)) && self.respell().is_ok() && self.is_data() {
                let problem: HeaderProblem = HeaderProblem::DataAbove {
                    found: excerpt(first_line(&self.input.window()[start..])),
                    header_line: self.header.line,
                };
                return Err(LoadError::Header { line, problem });
            }
        }
        Ok(())
    }

    /// Whether every value is valid and one of them is more than free text, as a title is not.
    fn is_data(&self) -> bool {
        let present = || {
            let types = self.columns.iter().map(|column| &column.column_type);
            types
                .zip(self.values())
                .filter_map(|(column_type, value)| Some((column_type, value?)))
        };
        present().all(|(column_type, value)| column_type.parse(value.as_bytes()).is_ok())
            && present().any(|(column_type, _)| !matches!(column_type, Type::Text | Type::Bytea))
    }

    /// Moves to the next row, or returns false at the end of the file.
    pub fn advance(&mut self) -> Result<bool, LoadError> {
        while self.read_record()? {
            let has_all_fields: bool = self.record.fields.len() == self.header.names.len();
            let is_blank = |field: &Field| {
                !field.is_quoted && self.text(field.range.clone()).trim().is_empty()
            };
            if (!has_all_fields || self.empty_rows == EmptyRows::Skip)
                && self.record.fields.iter().all(is_blank)
            {
                self.skipped_rows += u64::from(has_all_fields);
                continue;
            }
            self.respell()?;
            return Ok(true);
        }
        Ok(false)
    }

    /// The line on which the row starts.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// How many rows of empty fields were taken for blank lines.
    pub fn skipped_rows(&self) -> u64 {
        self.skipped_rows
    }

    /// The row's values in the table's order, with `None` for NULL.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = Option<&str>> {
        self.cells.iter().map(|cell| match cell {
            Cell::Null => None,
            Cell::Written(range) => Some(self.text(range.clone())),
            Cell::Respelled(range) => Some(&self.respelled[range.clone()]),
        })
    }

    /// The table's columns that the file lacks.
    pub fn absent_columns(&self) -> Vec<usize> {
        (0..self.sources.len())
            .filter(|&column| self.sources[column].is_none())
            .collect()
    }

    /// Answers a column's refusal of its value: either the row is now worth offering again, or
    /// the error says what is wrong with it.
    pub fn reconsider(&mut self, column: usize, reason: String) -> Result<(), LoadError> {
        if std::mem::take(&mut self.is_hasty) {
            return self.respell();
        }
        let value = self.values().nth(column).flatten();
        let problem =
            value.and_then(|it| spelling::diagnose(&self.columns[column].column_type, it));
        Err(self.value_error(column, problem.unwrap_or(ValueProblem::Invalid(reason))))
    }

    #[inline]
    fn text(&self, range: Range<usize>) -> &str {
        &self.input.window()[range]
    }

    #[inline]
    fn split(&mut self, start: usize) -> Result<bool, SyntaxProblem> {
        let is_final: bool = self.input.beyond() == Beyond::Nothing;
        (self.record).split(self.input.window(), start, is_final, self.header.dialect)
    }

    fn read_record(&mut self) -> Result<bool, LoadError> {
        let mut start: usize = self.record.next;
        self.line = self.next_line;
        loop {
            let pending: usize = self.input.window().len() - start;
            if pending == 0 && self.input.beyond() == Beyond::Nothing {
                return Ok(false);
            }
            if self
                .split(start)
                .map_err(|problem| self.field_error(problem))?
            {
                self.next_line += self.record.inner_lines + 1;
                return Ok(true);
            }
            if self.input.beyond() == Beyond::BadBytes {
                return Err(self.input.bad_bytes(start, self.line, self.field_name()));
            }
            if pending > self.row_limit {
                return Err(self.field_error(SyntaxProblem::TooLong {
                    value: excerpt(&self.input.window()[self.record.range.end..]),
                    limit: ByteSize(self.row_limit as u64),
                }));
            }
            // A long record is split again from its start, so the window doubles.
            (self.input).slide(start, (2 * pending).min(self.row_limit) + 1)?;
            start = 0;
        }
    }

    /// Turns the record's fields into the row's cells.
    #[inline]
    fn respell(&mut self) -> Result<(), LoadError> {
        self.check_fields().map_err(|problem| LoadError::Syntax {
            line: self.line,
            column: None,
            problem,
        })?;
        self.cells.clear();
        self.respelled.clear();
        for (index, (column, source)) in self.columns.iter().zip(&self.sources).enumerate() {
            let Some(source) = *source else {
                self.cells.push(Cell::Null);
                continue;
            };
            let (text, field): (&str, &Field) = (self.input.window(), &self.record.fields[source]);
            if (self.spelling).is_usual(&column.column_type, text, field, self.is_hasty) {
                self.cells.push(Cell::Written(field.range.clone()));
                continue;
            }
            let (start, out): (usize, &mut String) = (self.respelled.len(), &mut self.respelled);
            match (self.spelling).respell(
                &column.column_type,
                &field.value(text),
                field.is_quoted,
                out,
            ) {
                Ok(true) => self
                    .cells
                    .push(Cell::Respelled(start..self.respelled.len())),
                Ok(false) => self.cells.push(Cell::Null),
                Err(problem) => return Err(self.value_error(index, problem)),
            }
        }
        Ok(())
    }

    /// Even an empty field too many is refused: an unquoted delimiter may have shifted a NULL there.
    #[inline]
    fn check_fields(&self) -> Result<(), SyntaxProblem> {
        let (found, expected): (usize, usize) = (self.record.fields.len(), self.header.names.len());
        if found != expected {
            let row: String = excerpt(self.text(self.record.range.clone()));
            return Err(SyntaxProblem::FieldCount {
                row,
                found,
                expected,
            });
        }
        for &field in &self.unnamed {
            let value: &str = self.text(self.record.fields[field].range.clone());
            if !value.trim().is_empty() {
                let (position, value): (usize, String) = (field + 1, excerpt(value));
                return Err(SyntaxProblem::Unnamed { position, value });
            }
        }
        Ok(())
    }

    /// The header's name for the field at which splitting stopped.
    fn field_name(&self) -> Option<String> {
        let name: &str = self.header.names.get(self.record.fields.len())?.trim();
        (!name.is_empty()).then(|| name.to_owned())
    }

    #[cold]
    fn field_error(&self, problem: SyntaxProblem) -> LoadError {
        LoadError::Syntax {
            line: self.line_at(self.record.range.end),
            column: self.field_name(),
            problem,
        }
    }

    #[cold]
    fn value_error(&self, column: usize, problem: ValueProblem) -> LoadError {
        let field: Option<&Field> = self.sources[column].map(|field| &self.record.fields[field]);
        LoadError::Value {
            line: field.map_or(self.line, |field| self.line_at(field.range.start)),
            column: self.columns[column].name.clone(),
            value: excerpt(
                &field
                    .map(|field| field.value(self.input.window()))
                    .unwrap_or_default(),
            ),
            type_name: self.columns[column].column_type.to_string(),
            problem: Box::new(problem),
        }
    }

    /// The line of a position within the record.
    fn line_at(&self, position: usize) -> u64 {
        self.line
            + line_starts(self.text(self.record.range.start..position))
                .skip(1)
                .count() as u64
    }
}
