//! Rows as CSV. The `csv` crate cannot print what `COPY` does: NULL is nothing, and empty text is `""`.

use std::io::Write;

use engine::{Row, Scan};
use types::Type;
use wide::u8x16;

use super::{PrintError, stream};

const SPECIAL: [u8; 4] = *b",\"\n\r";
const LONG_BYTES: usize = 64;

/// Prints the rows as `COPY ... (FORMAT csv, HEADER)` does, in UTF-8, UTC and ISO style.
pub fn print_csv(scan: &Scan<'_>, out: &mut dyn Write) -> Result<(), PrintError> {
    let names: Vec<_> = scan.columns().map(|(name, _)| name).collect();
    let (mut header, is_alone) = (Vec::new(), names.len() == 1);
    write_line(&names, &mut header, |_, name, text| {
        text.extend_from_slice(name.as_bytes());
        Ok(needs_quotes(name.as_bytes(), is_alone))
    })?;
    out.write_all(&header)?;
    let kinds: Vec<_> = scan
        .columns()
        .map(|(_, column_type)| Quoting::of(column_type))
        .collect();
    let write_row = |row: &Row<'_>, text: &mut Vec<u8>| {
        write_line(
            &kinds,
            text,
            #[inline(always)]
            |column, kind, text| {
                let start = text.len();
                Ok(row.write_text(column, text)?
                    && match kind {
                        Quoting::Never => false,
                        Quoting::ByDatum => {
                            needs_quotes(row.datum(column).unwrap_or_default(), is_alone)
                        }
                        Quoting::ByText => needs_quotes(&text[start..], is_alone),
                    })
            },
        )
    };
    stream(scan, write_row, |chunk: &[u8]| out.write_all(chunk))
}

/// What tells whether a column's field needs quotes.
#[derive(Clone, Copy)]
enum Quoting {
    Never,
    /// Its ASCII characters are those of the text, and reading what has just been written would stall the processor.
    ByDatum,
    ByText,
}

impl Quoting {
    fn of(column_type: &Type) -> Self {
        match column_type {
            Type::Text | Type::Varchar | Type::Bpchar => Self::ByDatum,
            _ if may_need_quotes(column_type) => Self::ByText,
            _ => Self::Never,
        }
    }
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

/// `write_field` says whether what it has written needs quotes.
#[inline(always)]
fn write_line<T: Copy>(
    columns: &[T],
    text: &mut Vec<u8>,
    write_field: impl Fn(usize, T, &mut Vec<u8>) -> Result<bool, engine::Error>,
) -> Result<(), engine::Error> {
    for (position, &column) in columns.iter().enumerate() {
        if position > 0 {
            text.push(b',');
        }
        let start = text.len();
        if write_field(position, column, text)? {
            quote_from(text, start);
        }
    }
    text.push(b'\n');
    Ok(())
}

#[inline]
fn needs_quotes(field: &[u8], is_alone: bool) -> bool {
    let mark = |found: u8x16, block: &[u8; 16]| {
        let block = u8x16::from(*block);
        SPECIAL.iter().fold(found, |found, &special| {
            found | block.simd_eq(u8x16::splat(special))
        })
    };
    let is_ambiguous = match field.last_chunk() {
        Some(_) if field.len() >= LONG_BYTES => has_special(field),
        Some(last) => {
            field
                .as_chunks()
                .0
                .iter()
                .fold(mark(u8x16::ZERO, last), mark)
                != u8x16::ZERO
        }
        None => field.iter().any(|byte| SPECIAL.iter().any(|it| it == byte)),
    };
    // A line of just `\.` would end the data for `COPY FROM`.
    is_ambiguous || field.is_empty() || (is_alone && field == b"\\.")
}

/// For a field of at least [`LONG_BYTES`], which is worth a call to use the processor's widest vectors.
#[multiversion::multiversion(targets("x86_64+avx512f+avx512bw", "x86_64+avx2"))]
fn has_special(field: &[u8]) -> bool {
    // A special byte is at distance 0. Unlike comparisons, this is sure to become vector instructions.
    let distance = |&byte: &u8| {
        SPECIAL
            .iter()
            .fold(u8::MAX, |least, it| least.min(byte ^ it))
    };
    let in_block =
        |block: &[u8; LONG_BYTES]| block.iter().map(distance).fold(u8::MAX, u8::min) == 0;
    for block in field.as_chunks().0 {
        if in_block(block) {
            return true;
        }
    }
    field.last_chunk().is_some_and(in_block)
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
