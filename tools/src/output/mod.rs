//! Printing results as a table, JSON or CSV.

mod printer;
mod rows;
mod table;

use std::borrow::Cow;
use std::fmt;
use std::io::{self, Write};

use inspect::is_unprintable;
use serde_json::Value;

pub use printer::Printer;
pub use rows::print_rows;
pub use table::{lay_out, render, render_sideways};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Csv,
    // Only some commands take these, which `commands::run` sees to.
    Prometheus,
    Sql,
    Parquet,
    Arrow,
}

/// One value of a result.
#[derive(Clone, Debug)]
pub enum Cell {
    Null,
    Boolean(bool),
    Text(String),
    Integer(i128),
    Float(f64),
}

macro_rules! cell_from {
    ($variant:ident: $($source:ty),+) => {
        $(impl From<$source> for Cell {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        })+
    };
}

cell_from!(Boolean: bool);
cell_from!(Text: String, &str);
cell_from!(Integer: i32, u32, i64, u64);
cell_from!(Float: f64);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => Ok(()),
            Self::Boolean(boolean) => boolean.fmt(formatter),
            Self::Text(text) => text.fmt(formatter),
            Self::Integer(integer) => integer.fmt(formatter),
            Self::Float(float) => float.fmt(formatter),
        }
    }
}

impl Cell {
    /// A name that a spreadsheet would run as a formula gets an apostrophe in front. So does one that
    /// starts with an apostrophe, so that taking one off always gives the name back.
    fn to_csv(&self) -> String {
        match self {
            Self::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@', '\'']) => {
                format!("'{text}")
            }
            _ => self.to_string(),
        }
    }

    pub fn to_json(&self) -> Value {
        let number: Option<serde_json::Number> = match *self {
            Self::Null => return Value::Null,
            Self::Boolean(boolean) => return boolean.into(),
            Self::Text(_) => None,
            Self::Integer(integer) => serde_json::Number::from_i128(integer),
            Self::Float(float) => serde_json::Number::from_f64(float),
        };
        // JSON has no number for NaN.
        number.map_or_else(|| Value::String(self.to_string()), Value::Number)
    }
}

/// A command's whole result.
pub struct Listing {
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
    /// Whether the directory held everything, before and after the work.
    pub consistent: bool,
    /// Whether it is about relations that were asked for, and so usually has one row.
    pub is_report: bool,
}

impl Listing {
    /// A result from a Millrace database, which always holds everything.
    pub fn exact(columns: &[&'static str], rows: Vec<Vec<Cell>>) -> Self {
        Self {
            columns: columns.to_vec(),
            rows,
            consistent: true,
            is_report: false,
        }
    }

    pub fn print(&self, format: Format) -> io::Result<()> {
        match (format, self.rows.as_slice()) {
            (Format::Table, []) if self.is_report => Ok(()),
            (Format::Table, [row]) if self.is_report => {
                io::stdout().write_all(table::render_sideways(&self.columns, row).as_bytes())
            }
            (Format::Table, rows) => {
                io::stdout().write_all(table::render(&self.columns, rows).as_bytes())
            }
            (_, rows) => {
                let mut printer = Printer::new(format, &self.columns, self.consistent);
                rows.iter().try_for_each(|row| printer.push(row.clone()))?;
                printer.finish()
            }
        }
    }
}

/// Spells out the characters that would move the cursor, restyle a terminal or reorder a line.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let escape = |character: char| match is_unprintable(character) {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(escape).collect::<String>().into()
}

/// A number with its noun, as in "3 tables".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
