//! The text form of arrays, in both directions: `[0:1][1:2]={{a,"b c"},{NULL,""}}`.
//!
//! The bounds appear only when a dimension does not start at 1. An element is quoted if it would
//! otherwise be misread: when it is empty, spells NULL, or holds white space or punctuation.

use smallvec::SmallVec;

use super::array::{self, DIMENSIONS_MAX, Dimension};
use super::bytes::{check_text_length, write_integer};
use super::scanner::{Scanner, is_space};
use super::{Array, MalformedValue, ParseError, Type};

impl Array<'_> {
    pub(super) fn write_text(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        if self.is_empty() {
            out.extend_from_slice(b"{}");
            return Ok(());
        }
        if self.dimensions().any(|axis| axis.lower_bound != 1) {
            self.write_bounds(out);
        }

        // For each dimension, its length and the position reached in it: an odometer.
        let mut counters: SmallVec<[(u32, u32); DIMENSIONS_MAX]> =
            self.dimensions().map(|axis| (axis.length, 0)).collect();
        let mut closed = counters.len();
        let array_start = out.len();
        for element in self.elements() {
            check_text_length(out.len() - array_start)?;
            out.resize(out.len() + closed, b'{');
            match element? {
                Some(datum) => {
                    let start = out.len();
                    self.element_type().decode(datum)?.write_text(out)?;
                    quote_if_needed(out, start);
                }
                None => out.extend_from_slice(b"NULL"),
            }
            closed = 0;
            for (length, position) in counters.iter_mut().rev() {
                *position += 1;
                if position < length {
                    out.push(b',');
                    break;
                }
                *position = 0;
                out.push(b'}');
                closed += 1;
            }
        }
        Ok(())
    }

    fn write_bounds(&self, out: &mut Vec<u8>) {
        for axis in self.dimensions() {
            out.push(b'[');
            write_integer(out, axis.lower_bound);
            out.push(b':');
            write_integer(
                out,
                i64::from(axis.lower_bound) + i64::from(axis.length) - 1,
            );
            out.push(b']');
        }
        out.push(b'=');
    }
}

fn needs_backslash(byte: u8) -> bool {
    matches!(byte, b'"' | b'\\')
}

/// Quotes the element that was just written at `start`, moving it back to front to make room.
fn quote_if_needed(out: &mut Vec<u8>, start: usize) {
    let text = &out[start..];
    let is_special =
        |&byte: &u8| matches!(byte, b'{' | b'}' | b',') || needs_backslash(byte) || is_space(byte);
    if !text.is_empty() && !text.eq_ignore_ascii_case(b"NULL") && !text.iter().any(is_special) {
        return;
    }

    let backslashes = text.iter().filter(|&&byte| needs_backslash(byte)).count();
    let end = out.len();
    out.resize(end + backslashes + 2, b'"');
    let mut target = out.len() - 1;
    for source in (start..end).rev() {
        let byte = out[source];
        target -= 1;
        out[target] = byte;
        if needs_backslash(byte) {
            target -= 1;
            out[target] = b'\\';
        }
    }
    out[start] = b'"';
}

/// Returns `None` if the array's own syntax is wrong, and an element's error as it is.
pub(super) fn parse(element_type: &Type, text: &[u8]) -> Result<Option<Vec<u8>>, ParseError> {
    let Some(literal) = Literal::read(&mut Scanner::new(text)) else {
        return Ok(None);
    };
    let mut elements = literal.elements;
    for element in elements.iter_mut().flatten() {
        *element = element_type.parse(element)?;
    }
    Ok(array::encode(element_type, &literal.dimensions, &elements))
}

/// An array taken apart, with its elements unquoted but still text.
#[derive(Default)]
struct Literal {
    dimensions: Vec<Dimension>,
    elements: Vec<Option<Vec<u8>>>,
}

impl Literal {
    fn read(scanner: &mut Scanner<'_>) -> Option<Self> {
        let declared = read_bounds(scanner)?;
        scanner.require("{")?;
        scanner.skip_spaces();
        let mut literal = Self::default();
        let lengths = if scanner.accept("}") {
            Vec::new()
        } else {
            literal.read_list(scanner, 1)?
        };
        scanner.skip_spaces();

        literal.dimensions = if declared.is_empty() {
            let from_one = |&length| Dimension {
                length,
                lower_bound: 1,
            };
            lengths.iter().map(from_one).collect()
        } else {
            declared
        };
        let fits = literal
            .dimensions
            .iter()
            .map(|axis| axis.length)
            .eq(lengths);
        (fits && scanner.is_done()).then_some(literal)
    }

    /// Reads from after an opening brace through its closing one, and returns the lengths of the
    /// dimensions in between. Every item of a list must have the same shape.
    fn read_list(&mut self, scanner: &mut Scanner<'_>, depth: usize) -> Option<Vec<u32>> {
        if depth > DIMENSIONS_MAX {
            return None;
        }
        let mut lengths = vec![0u32];
        loop {
            scanner.skip_spaces();
            let inner = if scanner.accept("{") {
                self.read_list(scanner, depth + 1)?
            } else {
                self.elements.push(read_element(scanner)?);
                Vec::new()
            };
            if lengths[0] == 0 {
                lengths.extend(inner);
            } else if lengths[1..] != inner {
                return None;
            }
            lengths[0] = lengths[0].checked_add(1)?;

            scanner.skip_spaces();
            if scanner.accept("}") {
                return Some(lengths);
            }
            scanner.require(",")?;
        }
    }
}

/// Reads an optional `[0:1][1:2]=`.
fn read_bounds(scanner: &mut Scanner<'_>) -> Option<Vec<Dimension>> {
    let mut dimensions = Vec::new();
    scanner.skip_spaces();
    while scanner.accept("[") {
        let lower_bound = i32::try_from(scanner.integer()?).ok()?;
        scanner.require(":")?;
        let end = i32::try_from(scanner.integer()?).ok()?.checked_add(1)?;
        scanner.require("]")?;
        scanner.skip_spaces();
        dimensions.push(Dimension {
            length: end.checked_sub(lower_bound)?.try_into().ok()?,
            lower_bound,
        });
    }
    if !dimensions.is_empty() {
        scanner.require("=")?;
        scanner.skip_spaces();
    }
    Some(dimensions)
}

/// Reads one element's text, or `Some(None)` for NULL.
fn read_element(scanner: &mut Scanner<'_>) -> Option<Option<Vec<u8>>> {
    let mut text = Vec::new();
    if scanner.accept("\"") {
        loop {
            match scanner.next_byte()? {
                b'"' => return Some(Some(text)),
                b'\\' => text.push(scanner.next_byte()?),
                byte => text.push(byte),
            }
        }
    }

    // Without quotes, trailing white space is dropped unless it is escaped.
    let mut kept = 0;
    let mut has_escape = false;
    while !matches!(scanner.peek()?, b',' | b'}' | b'{' | b'"') {
        let is_escaped = scanner.accept("\\");
        let byte = scanner.next_byte()?;
        text.push(byte);
        if is_escaped || !is_space(byte) {
            kept = text.len();
        }
        has_escape |= is_escaped;
    }
    text.truncate(kept);
    let is_null = !has_escape && text.eq_ignore_ascii_case(b"NULL");
    (kept > 0).then(|| (!is_null).then_some(text))
}
