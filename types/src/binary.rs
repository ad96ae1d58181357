//! Text forms for the types that are stored as bare bytes.
//!
//! | Type     | Datum      | Text                                        |
//! |----------|------------|---------------------------------------------|
//! | `bytea`  | Any length | `\x00ff`                                    |
//! | `uuid`   | 16 bytes   | `a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11`      |
//! | `"char"` | One byte   | Nothing for 0, `\351` above 127, else as is |

use crate::bytes::hex_digits;
use crate::scanner::Scanner;

pub(crate) fn write_bytea(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| hex_digits(byte)));
}

pub(crate) fn write_uuid(out: &mut Vec<u8>, bytes: &[u8; 16]) {
    const POSITIONS: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let mut text = [b'-'; 36];
    for (&byte, position) in bytes.iter().zip(POSITIONS) {
        text[position..position + 2].copy_from_slice(&hex_digits(byte));
    }
    out.extend_from_slice(&text);
}

pub(crate) fn write_char(out: &mut Vec<u8>, byte: u8) {
    match byte {
        0 => {}
        1..=127 => out.push(byte),
        _ => {
            out.push(b'\\');
            out.extend([6, 3, 0].map(|shift| b'0' + ((byte >> shift) & 7)));
        }
    }
}

/// Takes the hexadecimal form, or else the older one in which bytes stand for themselves.
pub(crate) fn parse_bytea(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if let Some(digits) = text.strip_prefix(b"\\x") {
        let start: usize = out.len();
        out.resize(start + digits.len() / 2, 0);
        return parse_hex(digits, &mut out[start..]);
    }
    let mut scanner: Scanner<'_> = Scanner::new(text);
    while let Some(byte) = scanner.next_byte() {
        if byte != b'\\' || scanner.accept("\\") {
            out.push(byte);
        } else {
            out.push(parse_octal(&mut scanner)?);
        }
    }
    Some(())
}

/// Braces are optional, and a hyphen may follow any group of four digits.
pub(crate) fn parse_uuid(text: &[u8]) -> Option<[u8; 16]> {
    let mut rest: &[u8] = match text {
        [b'{', inner @ .., b'}'] => inner,
        _ => text,
    };
    let mut bytes: [u8; 16] = [0; 16];
    for (index, pair) in bytes.chunks_exact_mut(2).enumerate() {
        if index > 0 {
            rest = rest.strip_prefix(b"-").unwrap_or(rest);
        }
        parse_hex(rest.split_off(..4)?, pair)?;
    }
    rest.is_empty().then_some(bytes)
}

pub(crate) fn parse_char(text: &[u8]) -> Option<u8> {
    match text {
        [b'\\', digits @ ..] if digits.len() == 3 => parse_octal(&mut Scanner::new(digits)),
        _ => parse_raw_char(text),
    }
}

pub(crate) fn parse_raw_char(text: &[u8]) -> Option<u8> {
    match text {
        [] => Some(0),
        [byte] => Some(*byte),
        _ => None,
    }
}

/// Fills `bytes` from twice as many digits.
#[inline]
fn parse_hex(digits: &[u8], bytes: &mut [u8]) -> Option<()> {
    /// A table, because a branch between digits and letters cannot be predicted.
    const VALUES: [u8; 256] = {
        let mut values: [u8; 256] = [u8::MAX; 256];
        let mut value: usize = 0;
        while value < 16 {
            values[b"0123456789abcdef"[value] as usize] = value as u8;
            values[b"0123456789ABCDEF"[value] as usize] = value as u8;
            value += 1;
        }
        values
    };
    let (pairs, []) = digits.as_chunks::<2>() else {
        return None;
    };
    let mut seen: u8 = 0;
    for (byte, pair) in bytes.iter_mut().zip(pairs) {
        let [high, low]: [u8; 2] = pair.map(|digit| VALUES[usize::from(digit)]);
        seen |= high | low;
        *byte = high << 4 | low;
    }
    (seen < 16).then_some(())
}

/// Exactly three octal digits.
fn parse_octal(scanner: &mut Scanner<'_>) -> Option<u8> {
    let mut value = 0;
    for _ in 0..3 {
        value = value * 8 + char::from(scanner.next_byte()?).to_digit(8)?;
    }
    value.try_into().ok()
}
