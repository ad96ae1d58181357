//! What a CSV file may leave open, and a caller can settle.

use std::num::NonZeroU64;

use encoding_rs::{Encoding, UTF_8};

/// How a CSV file is read. By default, what could mean two things is refused.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CsvOptions {
    /// What separates fields. By default, whichever of `,`, `;`, tab and `|` the header uses.
    pub delimiter: Option<u8>,
    /// The encoding of a file without a byte-order mark.
    pub encoding: &'static Encoding,
    /// The line that names the columns. By default it is found among the first 50.
    pub header_line: Option<NonZeroU64>,
    /// Whether to leave out the file's columns that the table does not have.
    pub ignore_extra_columns: bool,
    /// Whether to store defaults, or else NULL, in the table's columns that the file does not have.
    pub allow_missing_columns: bool,
    /// Values that mean NULL, as an empty field does. An empty one adds quoted empty text.
    pub null_markers: Vec<String>,
    /// What a row of empty fields is. By default NULLs in a file as a server prints it, and else a blank line.
    pub empty_rows: Option<EmptyRows>,
    /// What comes before a number's fraction.
    pub decimal_mark: Option<DecimalMark>,
    /// The order of the parts in dates such as 01/02/2024.
    pub date_order: Option<DateOrder>,
    /// Two-digit years mean the hundred years from this one on.
    pub first_year: Option<u32>,
    /// The most bytes in a row, which bounds the memory that an unclosed quote can take.
    pub row_limit: NonZeroU64,
}

impl Default for CsvOptions {
    fn default() -> Self {
        Self {
            delimiter: None,
            encoding: UTF_8,
            header_line: None,
            ignore_extra_columns: false,
            allow_missing_columns: false,
            null_markers: Vec::new(),
            empty_rows: None,
            decimal_mark: None,
            date_order: None,
            first_year: None,
            row_limit: const { NonZeroU64::new(256 << 20).expect("not zero") },
        }
    }
}

/// What a row of empty fields is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EmptyRows {
    /// A row of NULLs.
    Null,
    /// A blank line, as spreadsheets save one.
    Skip,
}

/// What comes before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

/// The order of the parts of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day.
    Ymd,
}

impl DateOrder {
    /// All three.
    pub const ALL: &[Self] = &[Self::Dmy, Self::Mdy, Self::Ymd];

    /// Its initials, such as `dmy`.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The delimiter that `text` names: `tab`, or one ASCII character that is not a quote or a line end.
pub fn parse_delimiter(text: &str) -> Option<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Some(b'\t'),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Some(byte),
        _ => None,
    }
}
