//! `hstore` and `ltree`, of the extensions with those names.

use super::reader::CUT_SHORT;
use super::{Reader, Written, put, write_list, write_quoted};
use crate::MalformedValue;

/// A count of pairs, a word for each key and value with the offset of its end, and then all their text.
pub(super) fn hstore(datum: &[u8], out: &mut Vec<u8>) -> Written {
    const IS_CURRENT_FORMAT: u32 = 1 << 31;
    const IS_NULL: u32 = 1 << 30;
    let mut ends = Reader::new(datum);
    let header = ends.u32()?;
    if header & IS_CURRENT_FORMAT == 0 && header != 0 {
        return Err(MalformedValue(
            "hstore has the format of a server before 9.0",
        ));
    }
    let count = (header & 0x0FFF_FFFF) as usize;
    let (text, mut start) = (ends.at(4 + 8 * count).rest(), 0);
    write_list(out, count, ", ", |out| {
        write_list(out, 2, "=>", |out| {
            let entry = ends.u32()?;
            let end = (entry & (IS_NULL - 1)) as usize;
            let part = text
                .get(std::mem::replace(&mut start, end)..end)
                .ok_or(CUT_SHORT)?;
            match entry & IS_NULL {
                0 => write_quoted(out, part, b'"', |_| b'\\'),
                _ => put(out, "NULL"),
            }
            Ok(())
        })
    })
}

/// A count of labels, and then each with its length, padded to eight bytes.
pub(super) fn ltree(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let count = Reader::new(datum).u16()?;
    let mut labels = Reader::new(datum.get(4..).unwrap_or_default());
    write_list(out, count.into(), ".", |out| {
        let length = labels.u16()?;
        put(out, labels.take(length.into())?);
        labels.align(8);
        Ok(())
    })
}
