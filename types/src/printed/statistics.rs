//! The types of extended statistics. Each has a magic number, a kind and a count, and then its items: a `float8` and
//! some column numbers. PostgreSQL defines them in `statistics/statistics.h`.

use super::{Reader, Written, put, write_list};
use crate::MalformedValue;

pub(super) fn distinct_counts(datum: &[u8], out: &mut Vec<u8>) -> Written {
    write_items(datum, out, |reader| {
        let (distinct, count) = (reader.f64()?, reader.size()?);
        Ok(format!(
            "\"{}\": {}",
            columns(reader, count)?,
            distinct as i32
        ))
    })
}

/// The last column of an item depends on the others.
pub(super) fn dependencies(datum: &[u8], out: &mut Vec<u8>) -> Written {
    write_items(datum, out, |reader| {
        let (degree, count) = (reader.f64()?, usize::from(reader.u16()?));
        let leading = columns(reader, count.saturating_sub(1))?;
        Ok(format!(
            "\"{leading} => {}\": {degree:.6}",
            columns(reader, 1)?
        ))
    })
}

fn write_items(
    datum: &[u8],
    out: &mut Vec<u8>,
    item: fn(&mut Reader<'_>) -> Result<String, MalformedValue>,
) -> Written {
    let mut reader = Reader::new(datum).at(8);
    out.push(b'{');
    write_list(out, reader.size()?, ", ", |out| {
        item(&mut reader).map(|text| put(out, text))
    })?;
    out.push(b'}');
    Ok(())
}

fn columns(reader: &mut Reader<'_>, count: usize) -> Result<String, MalformedValue> {
    let numbers = (0..count).map(|_| Ok(reader.u16()?.cast_signed().to_string()));
    Ok(numbers.collect::<Result<Vec<_>, _>>()?.join(", "))
}
