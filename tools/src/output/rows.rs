//! Printing a scan's rows as they come, in memory that does not grow with the table.

use std::io::Write;

use engine::value::{Type, Value};
use engine::{Emit, Row, Rows, Scan};

use super::{Cell, Format, table};
use crate::console::Failure;

/// Jobs hand over their text in pieces of about this size.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_CAPACITY: usize = CHUNK_BYTES + CHUNK_BYTES / 8;

pub fn print_rows(
    scan: &Scan<'_>,
    format: Format,
    consistent: bool,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let names: Vec<&str> = scan.columns().map(|(name, _)| name).collect();
    match format {
        Format::Csv => print_csv(scan, &names, out),
        Format::Json => print_json(scan, &names, consistent, out),
        Format::Table => print_table(scan, &names, out),
        Format::Prometheus | Format::Sql => {
            Err(Failure::Output(std::io::ErrorKind::Unsupported.into()))
        }
    }
}

/// Runs `write_row` on every row, in parallel where possible, and gives the text to `print` in order.
fn stream(
    scan: &Scan<'_>,
    write_row: impl Fn(&Row<'_>, &mut Vec<u8>) -> Result<(), engine::Error> + Sync,
    mut print: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> Result<(), Failure> {
    let work = |rows: &mut Rows<'_>, emit: Emit<'_, Vec<u8>>| {
        let mut chunk: Vec<u8> = Vec::with_capacity(CHUNK_CAPACITY);
        // The rows before a bad one are still printed, whole.
        let mut whole_rows_end: usize = 0;
        let mut write_all = || {
            while let Some(row) = rows.next_row()? {
                write_row(&row, &mut chunk)?;
                if chunk.len() >= CHUNK_BYTES {
                    if !emit(std::mem::take(&mut chunk)) {
                        break;
                    }
                    // Only now, so that the allocator can hand back the memory just printed.
                    chunk.reserve(CHUNK_CAPACITY);
                }
                whole_rows_end = chunk.len();
            }
            Ok(())
        };
        let result: Result<(), engine::Error> = write_all();
        chunk.truncate(whole_rows_end);
        if !chunk.is_empty() {
            emit(chunk);
        }
        result
    };
    scan.map_rows(work, |chunk: Vec<u8>| Ok(print(&chunk)?))
}

/// As `COPY` prints it, which the `csv` crate cannot: NULL is nothing, and empty text is `""`.
fn print_csv(scan: &Scan<'_>, names: &[&str], out: &mut dyn Write) -> Result<(), Failure> {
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

fn may_need_quotes(column_type: &Type) -> bool {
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

/// One array of objects. Booleans, integers and finite floats are JSON's own; the rest is text, so
/// that no digit of a `numeric` is lost.
fn print_json(
    scan: &Scan<'_>,
    names: &[&str],
    consistent: bool,
    out: &mut dyn Write,
) -> Result<(), Failure> {
    let keys: Vec<String> = names
        .iter()
        .map(|&name| format!("{}:", serde_json::Value::from(name)))
        .collect();
    // Rows have the table's columns and no others, unless there is something to warn of.
    let is_flagged: bool = !consistent && !names.contains(&"consistent");
    let write_row = |row: &Row<'_>, text: &mut Vec<u8>| {
        text.extend_from_slice(b",\n{");
        for (column, key) in keys.iter().enumerate() {
            text.extend_from_slice(key.as_bytes());
            write_json_value(row, column, text)?;
            text.push(b',');
        }
        if is_flagged {
            text.extend_from_slice(b"\"consistent\":false");
        }
        text.pop_if(|last: &mut u8| *last == b',');
        text.push(b'}');
        Ok(())
    };
    out.write_all(b"[")?;
    // Every row starts with a comma, because no job knows whether its row is the first.
    let mut skipped: usize = 1;
    stream(scan, write_row, |chunk: &[u8]| {
        out.write_all(&chunk[std::mem::take(&mut skipped)..])
    })?;
    Ok(out.write_all(b"\n]\n")?)
}

fn write_json_value(row: &Row<'_>, column: usize, text: &mut Vec<u8>) -> Result<(), engine::Error> {
    match row.get(column)? {
        Some(Value::Bool(true)) => text.extend_from_slice(b"true"),
        Some(Value::Bool(false)) => text.extend_from_slice(b"false"),
        Some(value) if is_json_number(value) => drop(row.write_text(column, text)?),
        _ => text.extend_from_slice(
            serde_json::Value::from(row.text(column)?)
                .to_string()
                .as_bytes(),
        ),
    }
    Ok(())
}

fn is_json_number(value: Value<'_>) -> bool {
    match value {
        Value::Int2(_) | Value::Int4(_) | Value::Int8(_) | Value::Oid(_) => true,
        Value::Float4(float) => float.is_finite(),
        Value::Float8(float) => float.is_finite(),
        _ => false,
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
    while bytes < CHUNK_BYTES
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
