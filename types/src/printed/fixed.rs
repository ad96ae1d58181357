//! The small types: addresses, bit strings, money, times with a zone, snapshots and vectors of numbers.

use super::{Reader, Written, put, write_list};
use crate::bytes::{fixed, hex_digits, two_digits, write_integer};
use crate::{Array, MalformedValue, Time, Type};

/// The block's high half, its low half, and the item.
pub(super) fn tid(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let block = reader.u32()?.rotate_left(16);
    put(out, format!("({block},{})", reader.u16()?));
    Ok(())
}

pub(super) fn log_position(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let position = u64::from_le_bytes(fixed(datum)?);
    put(out, format!("{:X}/{:X}", position >> 32, position as u32));
    Ok(())
}

pub(super) fn full_transaction(datum: &[u8], out: &mut Vec<u8>) -> Written {
    write_integer(out, u64::from_le_bytes(fixed(datum)?));
    Ok(())
}

pub(super) fn mac_address(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    write_list(out, datum.len(), ":", |out| {
        reader.u8().map(|byte| put(out, hex_digits(byte)))
    })
}

/// A count of the currency's smallest unit. It prints as under `lc_monetary` C.
pub(super) fn money(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let amount = i64::from_le_bytes(fixed(datum)?);
    put(out, if amount < 0 { "-$" } else { "$" });
    let whole = (amount.unsigned_abs() / 100).to_string();
    let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().collect();
    put(out, groups.join(&b','));
    out.push(b'.');
    put(out, two_digits((amount.unsigned_abs() % 100) as u32));
    Ok(())
}

/// A `time`, and the zone's seconds west of Greenwich.
pub(super) fn time_with_zone(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    Time::decode(reader.take(8)?)?.write_text(out);
    let west = reader.u32()?.cast_signed();
    let seconds = west.unsigned_abs();
    out.push(if west > 0 { b'-' } else { b'+' });
    put(out, two_digits(seconds / 3600));
    for unit in [60, 1] {
        if !seconds.is_multiple_of(unit * 60) {
            out.push(b':');
            put(out, two_digits(seconds / unit % 60));
        }
    }
    Ok(())
}

/// The number of bits, and then the bits with the highest of each byte first.
pub(super) fn bits(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let count = reader.size()?;
    let bytes = reader.take(count.div_ceil(8))?;
    out.extend((0..count).map(|bit| b'0' + (bytes[bit / 8] >> (7 - bit % 8) & 1)));
    Ok(())
}

/// How many transactions are running, the two bounds, and then those transactions.
pub(super) fn snapshot(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let count = reader.size()?;
    put(out, format!("{}:{}:", reader.u64()?, reader.u64()?));
    write_list(out, count, ",", |out| {
        full_transaction(reader.take(8)?, out)
    })
}

/// `int2vector` and `oidvector` are stored as arrays.
pub(super) fn vector(element: &Type, datum: &[u8], out: &mut Vec<u8>) -> Written {
    for (position, datum) in Array::decode(element, datum)?.elements().enumerate() {
        out.extend((position > 0).then_some(b' '));
        element.write_text(datum?.ok_or(MalformedValue("vector holds a NULL"))?, out)?;
    }
    Ok(())
}
