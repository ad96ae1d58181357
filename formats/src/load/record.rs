//! Splits text into the fields of one record.
//!
//! The `csv` crate cannot do this for us: it does not say whether a field was quoted, which is all
//! that tells NULL from empty text, and it reads on past a misplaced quote instead of failing.
//!
//! A record ends at LF, CRLF or CR outside quotes. A quote is special only at a field's start.

use std::borrow::Cow;
use std::ops::Range;

use wide::u8x16;

use super::error::{SyntaxProblem, excerpt};

/// Keeps a long line of delimiters from taking many times its size in memory.
const FIELDS_MAX: usize = 1 << 16;

/// How fields are separated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) delimiter: u8,
    /// Whether spaces after a delimiter belong to it.
    pub(super) is_padded: bool,
}

/// Where a field lies in the text, without its enclosing quotes.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub(super) range: Range<usize>,
    pub(super) is_quoted: bool,
    pub(super) has_doubled_quotes: bool,
}

impl Field {
    pub(super) fn value<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let written: &str = &text[self.range.clone()];
        match self.has_doubled_quotes {
            true => written.replace("\"\"", "\"").into(),
            false => written.into(),
        }
    }
}

/// The latest record that was split. After a failure, it has the fields before the one at fault.
#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) fields: Vec<Field>,
    /// The record without its line end; after a failure, as far as the start of the field at fault.
    pub(super) range: Range<usize>,
    /// Where the next record starts.
    pub(super) next: usize,
    /// How many line ends there are inside quotes.
    pub(super) inner_lines: u64,
}

impl Record {
    /// Splits the record that begins at `start`. Returns false if more text is needed to find its
    /// end, which is never so if `is_final` says that there is none.
    #[inline]
    pub(super) fn split(
        &mut self,
        text: &str,
        start: usize,
        is_final: bool,
        dialect: Dialect,
    ) -> Result<bool, SyntaxProblem> {
        let bytes: &[u8] = text.as_bytes();
        self.fields.clear();
        self.inner_lines = 0;
        let mut position: usize = start;
        loop {
            self.range = start..position;
            let (field, end): (Field, usize) = if bytes.get(position) == Some(&b'"') {
                match self.read_quoted(bytes, position + 1, dialect) {
                    Some(found) => found,
                    None if is_final => {
                        return Err(SyntaxProblem::UnclosedQuote(excerpt(&text[position + 1..])));
                    }
                    None => return Ok(false),
                }
            } else {
                read_bare(bytes, position, dialect)
            };

            let line_end_length: usize = match bytes[end..] {
                [byte, ..] if byte == dialect.delimiter => {
                    if self.fields.len() == FIELDS_MAX {
                        return Err(SyntaxProblem::TooWide);
                    }
                    self.fields.push(field);
                    position = end + 1;
                    if dialect.is_padded {
                        position = after_spaces(bytes, position);
                    }
                    continue;
                }
                [b'\n', ..] => 1,
                [b'\r', b'\n', ..] => 2,
                [] | [b'\r'] if !is_final => return Ok(false),
                [b'\r', ..] => 1,
                [] => 0,
                _ => {
                    return Err(SyntaxProblem::AfterQuote {
                        value: excerpt(&text[field.range]),
                        after: excerpt(first_line(&text[end..])),
                    });
                }
            };
            self.fields.push(field);
            self.range.end = end;
            self.next = end + line_end_length;
            return Ok(true);
        }
    }

    /// Reads from after an opening quote, and also returns where the delimiter should be.
    #[inline]
    fn read_quoted(
        &mut self,
        bytes: &[u8],
        start: usize,
        dialect: Dialect,
    ) -> Option<(Field, usize)> {
        let mut has_doubled_quotes: bool = false;
        let mut end: usize = start;
        loop {
            end += find_or_line_end(b'"', &bytes[end..])?;
            match bytes[end..] {
                [b'"', b'"', ..] => {
                    has_doubled_quotes = true;
                    end += 1;
                }
                [b'"', ..] => break,
                [b'\r', b'\n', ..] => {}
                _ => self.inner_lines += 1,
            }
            end += 1;
        }
        let field: Field = Field {
            range: start..end,
            is_quoted: true,
            has_doubled_quotes,
        };
        match dialect.delimiter {
            b' ' => Some((field, end + 1)),
            _ => Some((field, after_spaces(bytes, end + 1))),
        }
    }
}

#[inline]
fn read_bare(bytes: &[u8], start: usize, dialect: Dialect) -> (Field, usize) {
    let length: Option<usize> = find_or_line_end(dialect.delimiter, &bytes[start..]);
    let end: usize = length.map_or(bytes.len(), |length| start + length);
    let field: Field = Field {
        range: start..end,
        is_quoted: false,
        has_doubled_quotes: false,
    };
    (field, end)
}

/// The position of the first `wanted`, LF or CR. Most fields are shorter than a call to `memchr`
/// is worth, so the first bytes are compared here.
#[inline(always)]
fn find_or_line_end(wanted: u8, bytes: &[u8]) -> Option<usize> {
    let mut start: usize = 0;
    while let Some(block) = bytes[start..].first_chunk().filter(|_| start < 64) {
        let equals = |byte: u8| u8x16::from_array(*block).simd_eq(u8x16::splat(byte));
        match (equals(wanted) | equals(b'\n') | equals(b'\r')).to_bitmask() {
            0 => start += block.len(),
            found => return Some(start + found.trailing_zeros() as usize),
        }
    }
    Some(start + memchr::memchr3(wanted, b'\n', b'\r', &bytes[start..])?)
}

#[inline]
fn after_spaces(bytes: &[u8], start: usize) -> usize {
    start
        + (bytes[start..].iter())
            .take_while(|&&byte| byte == b' ')
            .count()
}

pub(super) fn first_line(text: &str) -> &str {
    &text[..text.find(['\n', '\r']).unwrap_or(text.len())]
}

/// Where each line of `text` starts, whatever the quotes. The last line may be empty.
pub(super) fn line_starts(text: &str) -> impl Iterator<Item = usize> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
    let whole_ends = ends.filter(|&end| !text[end..].starts_with("\r\n"));
    std::iter::once(0).chain(whole_ends.map(|end| end + 1))
}
