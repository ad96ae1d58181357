//! Rows in the text format of `COPY`.

use std::io::Write;

use engine::{Row, Scan};

use super::csv::may_need_quotes;
use super::{PrintError, stream};

/// Prints the rows as `COPY` does by default: with tabs between values, `\N` for NULL, and backslash escapes.
pub fn print_copy_text(scan: &Scan<'_>, out: &mut dyn Write) -> Result<(), PrintError> {
    let is_checked: Vec<_> = scan
        .columns()
        .map(|(_, value_type)| may_need_quotes(value_type))
        .collect();
    let write_row = |row: &Row<'_>, text: &mut Vec<u8>| {
        for (column, &is_checked) in is_checked.iter().enumerate() {
            if column > 0 {
                text.push(b'\t');
            }
            let start = text.len();
            if !row.write_text(column, text)? {
                text.extend_from_slice(b"\\N");
            } else if is_checked && has_unusual_byte(&text[start..]) {
                // Bytes that are no text could keep a server from seeing where an escape or a row ends.
                if text[start..].contains(&0) || str::from_utf8(&text[start..]).is_err() {
                    return Err(row.unconvertible(column));
                }
                escape_from(text, start);
            }
        }
        text.push(b'\n');
        Ok(())
    };
    stream(scan, write_row, |chunk| out.write_all(chunk))
}

/// With no early exit, this is a few vector instructions.
#[inline]
fn has_unusual_byte(field: &[u8]) -> bool {
    field.iter().fold(false, |found, &byte| {
        found | (byte.cast_signed() <= b'\r'.cast_signed()) | (byte == b'\\')
    })
}

fn escape_from(text: &mut Vec<u8>, start: usize) {
    let end = text.len();
    for position in start..end {
        match text[position] {
            b'\\' => text.extend_from_slice(b"\\\\"),
            byte @ 8..=13 => text.extend_from_slice(&[b'\\', b"btnvfr"[usize::from(byte - 8)]]),
            byte => text.push(byte),
        }
    }
    text.drain(start..end);
}
