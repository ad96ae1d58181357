//! Rows as CSV. The `csv` crate cannot print what `COPY` does: NULL is nothing, and empty text is `""`.

use std::io::Write;

use engine::{Row, Scan};
use types::Type;

use super::{PrintError, stream};

/// Prints the rows as `COPY ... (FORMAT csv, HEADER)` does, in UTF-8, UTC and ISO style.
pub fn print_csv(scan: &Scan<'_>, out: &mut dyn Write) -> Result<(), PrintError> {
    let names: Vec<_> = scan.columns().map(|(name, _)| name).collect();
    let mut header: Vec<u8> = Vec::new();
    write_csv_line(
        &vec![true; names.len()],
        &mut header,
        |column: usize, text: &mut Vec<u8>| {
            text.extend_from_slice(names[column].as_bytes());
            Ok(true)
        },
    )?;
    out.write_all(&header)?;
    let quotable: Vec<bool> = scan
        .columns()
        .map(|(_, column_type)| may_need_quotes(column_type))
        .collect();
    let write_row = |row: &Row<'_>, text: &mut Vec<u8>| {
        write_csv_line(&quotable, text, |column, text| row.write_text(column, text))
    };
    stream(scan, write_row, |chunk: &[u8]| out.write_all(chunk))
}

pub(super) fn may_need_quotes(column_type: &Type) -> bool {
    use Type::{
        Bool, Date, Float4, Float8, Int2, Int4, Int8, Numeric, Timestamp, TimestampTz, Uuid,
    };
    !matches!(
        column_type,
        Bool | Int2
            | Int4
            | Int8
            | Float4
            | Float8
            | Numeric
            | Date
            | Timestamp
            | TimestampTz
            | Uuid
    )
}

/// Only the `quotable` fields are checked for the need of quotes. `write_field` returns false for NULL.
#[inline]
fn write_csv_line(
    quotable: &[bool],
    text: &mut Vec<u8>,
    write_field: impl Fn(usize, &mut Vec<u8>) -> Result<bool, engine::Error>,
) -> Result<(), engine::Error> {
    for (column, &is_quotable) in quotable.iter().enumerate() {
        if column > 0 {
            text.push(b',');
        }
        let start: usize = text.len();
        if write_field(column, text)?
            && is_quotable
            && needs_quotes(&text[start..], quotable.len() == 1)
        {
            quote_from(text, start);
        }
    }
    text.push(b'\n');
    Ok(())
}

#[inline]
fn needs_quotes(field: &[u8], is_alone: bool) -> bool {
    let is_special =
        |&byte: &u8| (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // A fixed length and no early exit make this a few vector instructions.
    let any_in = |block: &[u8; 16]| {
        block
            .iter()
            .fold(0, |found: u8, byte| found | u8::from(is_special(byte)))
            != 0
    };
    let has_special: bool = match field.last_chunk() {
        Some(last) => field.as_chunks().0.iter().any(any_in) || any_in(last),
        None => field.iter().any(is_special),
    };
    // A line of just `\.` would end the data for `COPY FROM`.
    has_special || field.is_empty() || (is_alone && field == b"\\.")
}

/// Quotes `text[start..]`, by writing it again after itself and then removing the original.
fn quote_from(text: &mut Vec<u8>, start: usize) {
    let end: usize = text.len();
    text.push(b'"');
    let mut copied: usize = start;
    while let Some(distance) = memchr::memchr(b'"', &text[copied..end]) {
        text.extend_from_within(copied..=copied + distance);
        text.push(b'"');
        copied += distance + 1;
    }
    text.extend_from_within(copied..end);
    text.push(b'"');
    text.drain(start..end);
}
