//! Why a file was not loaded. Each message says where, and what was there. Most can be settled by one of the
//! [`CsvOptions`](crate::CsvOptions).

#![expect(missing_docs, reason = "each variant's message says what it is")]

use std::io;

use super::options::DateOrder;
use bytesize::ByteSize;
use thiserror::Error;

/// A failed load, after which the transaction must not be committed.
#[derive(Debug, Error)]
pub enum LoadError {
    #[error("cannot read the file: {0}")]
    Read(io::Error),
    #[error("the file is empty: it needs at least a header that names the columns")]
    Empty,
    #[error("line {line}: {problem}")]
    Header { line: u64, problem: HeaderProblem },
    #[error("line {line}{}: {problem}", in_column(.column.as_deref()))]
    Syntax {
        line: u64,
        column: Option<String>,
        problem: SyntaxProblem,
    },
    #[error("line {line}, column {column}: cannot read {value} as {type_name}: {problem}")]
    Value {
        line: u64,
        column: String,
        value: String,
        type_name: String,
        problem: Box<ValueProblem>,
    },
    /// The table refused a row, as it does one with a duplicate key.
    #[error("line {line}: {source}")]
    Row { line: u64, source: engine::Error },
    #[error(transparent)]
    Engine(#[from] engine::Error),
}

impl LoadError {
    /// Whether the cause is damage in the database rather than in the file.
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Engine(source) | Self::Row { source, .. } if source.is_damage())
    }
}

/// A header that does not fit the table.
#[derive(Debug, Error)]
pub enum HeaderProblem {
    #[error(
        "{found} is not a header, nor is any line near it: the first row must name the columns ({columns})"
    )]
    NotFound { found: String, columns: String },
    #[error("there is no header where it was looked for")]
    Blank,
    #[error("the header {0} does not end within the first megabyte; a quote may be unclosed")]
    Unfinished(String),
    #[error("the table has no column {name}{suggestion}")]
    Unknown { name: String, suggestion: String },
    #[error("the header lacks {names}")]
    Missing { names: String },
    #[error("the header names column {name} twice")]
    Repeated { name: String },
    #[error("{found} looks like data, but the header is on line {header_line}")]
    DataAbove { found: String, header_line: u64 },
}

/// Bytes that do not divide into the header's fields.
#[derive(Debug, Error)]
pub enum SyntaxProblem {
    #[error("the bytes after {before} are not {encoding}")]
    Encoding {
        before: String,
        encoding: &'static str,
    },
    #[error("there are NUL bytes, so this is not CSV in UTF-8")]
    Binary,
    #[error("the quote that opens {0} is never closed")]
    UnclosedQuote(String),
    #[error(
        "the quoted value {value} is followed by {after}: a quote is missing, or one inside the value is not doubled"
    )]
    AfterQuote { value: String, after: String },
    #[error("the row is longer than {limit} at {value}: a quote may be unclosed")]
    TooLong { value: String, limit: ByteSize },
    #[error("the row has far more fields than a table can have columns")]
    TooWide,
    #[error("the header has {expected} fields, but {row} has {found}{}", quoting_hint(.found > .expected))]
    FieldCount {
        row: String,
        found: usize,
        expected: usize,
    },
    #[error("field {position} holds {value}, but has no name in the header")]
    Unnamed { position: usize, value: String },
}

/// A field that does not spell one value of its column's type.
#[derive(Debug, Error)]
pub enum ValueProblem {
    #[error("{0}")]
    Invalid(String),
    #[error("it may stand for a missing value")]
    NullMarker(String),
    #[error("it is {with_point} with a decimal point and {with_comma} with a decimal comma")]
    AmbiguousNumber {
        with_point: String,
        with_comma: String,
    },
    #[error("the file's numbers are read with a decimal {0}, and this one is not written so")]
    OtherDecimalMark(&'static str),
    #[error("it could be {}", either(.0))]
    AmbiguousDate(Vec<(DateOrder, String)>),
    #[error("the file's dates are read as {0}, and this one is not written so")]
    OtherDateOrder(String),
    #[error("the century is missing")]
    ShortYear,
    #[error(
        "it looks like a spreadsheet's serial number; format the column as dates and save again"
    )]
    SerialDate,
    #[error("the column would drop its time of day; remove that, or use a timestamp column")]
    TimeOfDay,
    #[error("the column would drop its time zone; remove that, or use a timestamptz column")]
    TimeZone,
    #[error("it could be hexadecimal or the bytes themselves; write \\x before hexadecimal digits")]
    BareHexadecimal,
}

/// The start of a piece of the file, quoted for a message.
pub(super) fn excerpt(text: &str) -> String {
    const CHARACTERS_MAX: usize = 60;
    match text.char_indices().nth(CHARACTERS_MAX) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

fn in_column(name: Option<&str>) -> String {
    name.map_or_else(String::new, |name| format!(", column {name}"))
}

fn quoting_hint(has_too_many: bool) -> &'static str {
    match has_too_many {
        true => "; a value that contains the delimiter needs quotes",
        false => "",
    }
}

fn either(readings: &[(DateOrder, String)]) -> String {
    let described = (readings.iter()).map(|(order, day)| format!("{day} as {}", order.name()));
    described.collect::<Vec<_>>().join(" or ")
}
