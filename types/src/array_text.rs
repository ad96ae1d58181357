//! Printing arrays: `[0:1][1:2]={{a,"b c"},{NULL,""}}`.
//!
//! The bounds appear only when a dimension does not start at 1. An element is quoted if it would
//! otherwise be misread: when it is empty, spells NULL, or holds white space or punctuation.

use smallvec::SmallVec;

use crate::array::DIMENSIONS_MAX;
use crate::bytes::{check_text_length, write_integer};
use crate::scanner::is_space;
use crate::{Array, MalformedValue};

impl Array<'_> {
    pub(crate) fn write_text(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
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
        let (array_start, delimiter) = (out.len(), self.element_type().delimiter());
        for element in self.elements() {
            check_text_length(out.len() - array_start)?;
            out.resize(out.len() + closed, b'{');
            match element? {
                Some(datum) => {
                    let start = out.len();
                    self.element_type().decode(datum)?.write_text(out)?;
                    quote_if_needed(out, start, delimiter);
                }
                None => out.extend_from_slice(b"NULL"),
            }
            closed = 0;
            for (length, position) in counters.iter_mut().rev() {
                *position += 1;
                if position < length {
                    out.push(delimiter);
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
fn quote_if_needed(out: &mut Vec<u8>, start: usize, delimiter: u8) {
    let text = &out[start..];
    let is_special = |&byte: &u8| {
        [b'{', b'}', delimiter].contains(&byte) || needs_backslash(byte) || is_space(byte)
    };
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
