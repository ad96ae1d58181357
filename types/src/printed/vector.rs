//! The types of pgvector.

use super::{Reader, Written, put, write_list};
use crate::{MalformedValue, float};

/// The number of dimensions, two unused bytes, and a `float4` for each.
pub(super) fn dense(datum: &[u8], out: &mut Vec<u8>) -> Written {
    write_elements(datum, out, |reader| reader.u32().map(f32::from_bits))
}

/// The same with floats of 16 bits, which are all finite.
pub(super) fn half(datum: &[u8], out: &mut Vec<u8>) -> Written {
    write_elements(datum, out, |reader| {
        let bits = u32::from(reader.u16()?);
        // Shifted into place, they lack only the difference of the exponents' biases.
        Ok(f32::from_bits((bits & 0x8000) << 16 | (bits & 0x7FFF) << 13) * 2f32.powi(112))
    })
}

fn write_elements(
    datum: &[u8],
    out: &mut Vec<u8>,
    next: impl Fn(&mut Reader<'_>) -> Result<f32, MalformedValue>,
) -> Written {
    let mut reader = Reader::new(datum);
    let count = reader.u32()? as u16;
    out.push(b'[');
    write_list(out, count.into(), ",", |out| {
        next(&mut reader).map(|it| float::write(out, it))
    })?;
    out.push(b']');
    Ok(())
}

/// The number of dimensions, how many are not zero, an unused word, their positions from 0, and their values.
pub(super) fn sparse(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let (dimensions, count) = (reader.u32()?, reader.size()?);
    let (mut positions, mut values) = (reader.at(12), reader.at(12 + 4 * count));
    out.push(b'{');
    write_list(out, count, ",", |out| {
        put(out, format!("{}:", positions.size()? + 1));
        values
            .u32()
            .map(|bits| float::write(out, f32::from_bits(bits)))
    })?;
    put(out, format!("}}/{dimensions}"));
    Ok(())
}
