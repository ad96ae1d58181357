//! Checked reads from datums and digit writing, which every type's codec needs.
//!
//! Stored integers are little-endian and may lie at any address.

use crate::MalformedValue;

/// The whole of a fixed-width datum.
#[inline]
pub(crate) fn fixed<const N: usize>(datum: &[u8]) -> Result<[u8; N], MalformedValue> {
    datum
        .try_into()
        .map_err(|_| MalformedValue("value has the wrong length for its type"))
}

/// Takes a 32-bit word off the front of `bytes`.
#[inline]
pub(crate) fn take_word(bytes: &mut &[u8]) -> Result<u32, MalformedValue> {
    let (word, rest) = bytes
        .split_first_chunk()
        .ok_or(MalformedValue("value ends inside its header"))?;
    *bytes = rest;
    Ok(u32::from_le_bytes(*word))
}

/// The bytes before the first NUL, or all of them.
#[inline]
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    let end = bytes.iter().position(|&byte| byte == 0);
    &bytes[..end.unwrap_or(bytes.len())]
}

/// The part of a `character(n)` value that counts when comparing and hashing.
#[inline]
pub(crate) fn without_padding(text: &[u8]) -> &[u8] {
    let last = text.iter().rposition(|&byte| byte != b' ');
    &text[..last.map_or(0, |last| last + 1)]
}

/// Stops the text of an array or jsonb at the server's own limit of a gigabyte. A numeric of a few
/// bytes can print as 131,072 digits, so the datum's size is no useful bound.
#[inline]
pub(crate) fn check_text_length(length: usize) -> Result<(), MalformedValue> {
    if length >= 1 << 30 {
        return Err(MalformedValue("value's text is longer than a gigabyte"));
    }
    Ok(())
}

/// Appends an integer in decimal.
#[inline]
pub(crate) fn write_integer(out: &mut Vec<u8>, value: impl itoa::Integer) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// The same, more quickly for one of up to eight digits. Those are made in one word, as copying digits that have just
/// been stored in pairs would stall the processor.
#[inline(always)]
pub(crate) fn write_usual_integer(out: &mut Vec<u8>, value: i64) {
    let Ok(number @ ..100_000_000) = u64::try_from(value) else {
        return write_integer(out, value);
    };
    // Each step splits every part in two, with the more significant half in the lower bits. The products divide by 100
    // and by 10.
    let fours = (number / 10_000) | (number % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007F_0000_007F;
    let pairs = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (pairs * 103) >> 10 & 0x000F_000F_000F_000F;
    let digits = tens | (pairs - 10 * tens) << 8;
    // Not counted in `digits`, or whatever is written next would have to wait for those.
    let zeros = 7 - (number as u32 | 1).ilog10() as usize;
    let text = (digits | u64::from_le_bytes([b'0'; 8])) >> (8 * zeros);
    out.extend_from_slice(&text.to_le_bytes());
    out.truncate(out.len() - zeros);
}

/// The last two decimal digits of `value`.
#[inline]
pub(crate) fn two_digits(value: u32) -> [u8; 2] {
    [b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8]
}

/// The last four decimal digits of `value`.
#[inline]
pub(crate) fn four_digits(value: u32) -> [u8; 4] {
    let ([first, second], [third, fourth]) = (two_digits(value / 100), two_digits(value));
    [first, second, third, fourth]
}

/// A byte in lowercase hexadecimal.
#[inline]
pub(crate) fn hex_digits(byte: u8) -> [u8; 2] {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    [byte >> 4, byte & 15].map(|half| DIGITS[usize::from(half)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_integers_print_as_the_standard_library_prints_them() {
        let parts = (0..10_000).flat_map(|it| [it, it * 10_000, it * 10_001, 99_990_001 + it, -it]);
        for value in parts.chain([i64::MIN, i64::MAX]) {
            let mut text = b"x".to_vec();
            write_usual_integer(&mut text, value);
            assert_eq!(text, format!("x{value}").as_bytes());
        }
    }
}
