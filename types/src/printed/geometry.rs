//! The geometric types, which are runs of `float8`. PostgreSQL defines them in `utils/geo_decls.h`.

use super::{Reader, Written, write_list};
use crate::float;

const POINT: &str = "(#,#)";

/// Writes `pattern` with the next number in place of each `#`.
fn fill(pattern: &str, reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Written {
    for byte in pattern.bytes() {
        match byte {
            b'#' => float::write(out, reader.f64()?),
            _ => out.push(byte),
        }
    }
    Ok(())
}

pub(super) fn point(datum: &[u8], out: &mut Vec<u8>) -> Written {
    fill(POINT, &mut Reader::new(datum), out)
}

pub(super) fn segment(datum: &[u8], out: &mut Vec<u8>) -> Written {
    fill("[(#,#),(#,#)]", &mut Reader::new(datum), out)
}

pub(super) fn rectangle(datum: &[u8], out: &mut Vec<u8>) -> Written {
    fill("(#,#),(#,#)", &mut Reader::new(datum), out)
}

pub(super) fn line(datum: &[u8], out: &mut Vec<u8>) -> Written {
    fill("{#,#,#}", &mut Reader::new(datum), out)
}

pub(super) fn circle(datum: &[u8], out: &mut Vec<u8>) -> Written {
    fill("<(#,#),#>", &mut Reader::new(datum), out)
}

/// The number of points, whether it is closed, a word of padding, and the points.
pub(super) fn path(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let (count, is_closed) = (reader.size()?, reader.u32()? != 0);
    points(
        count,
        if is_closed { *b"()" } else { *b"[]" },
        reader.at(12),
        out,
    )
}

/// The number of points, the box around them, and the points.
pub(super) fn polygon(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    points(reader.size()?, *b"()", reader.at(36), out)
}

fn points(
    count: usize,
    [open, close]: [u8; 2],
    mut reader: Reader<'_>,
    out: &mut Vec<u8>,
) -> Written {
    out.push(open);
    write_list(out, count, ",", |out| fill(POINT, &mut reader, out))?;
    out.push(close);
    Ok(())
}
