//! Text forms for the types that are stored as bare bytes.
//!
//! | Type     | Datum      | Text                                        |
//! |----------|------------|---------------------------------------------|
//! | `bytea`  | Any length | `\x00ff`                                    |
//! | `uuid`   | 16 bytes   | `a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11`      |
//! | `"char"` | One byte   | Nothing for 0, `\351` above 127, else as is |

use super::bytes::hex_digits;
use super::scanner::Scanner;

pub(super) fn write_bytea(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend_from_slice(b"\\x");
    out.extend(bytes.iter().flat_map(|&byte| hex_digits(byte)));
}

pub(super) fn write_uuid(out: &mut Vec<u8>, bytes: &[u8; 16]) {
    const POSITIONS: [usize; 16] = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
    let mut text = [b'-'; 36];
    for (&byte, position) in bytes.iter().zip(POSITIONS) {
        text[position..position + 2].copy_from_slice(&hex_digits(byte));
    }
    out.extend_from_slice(&text);
}

pub(super) fn write_char(out: &mut Vec<u8>, byte: u8) {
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
pub(super) fn parse_bytea(text: &[u8]) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix(b"\\x") {
        return parse_hex(digits);
    }
    let mut scanner = Scanner::new(text);
    let mut bytes = Vec::new();
    while let Some(byte) = scanner.next_byte() {
        if byte != b'\\' || scanner.accept("\\") {
            bytes.push(byte);
        } else {
            bytes.push(parse_octal(&mut scanner)?);
        }
    }
    Some(bytes)
}

/// Braces are optional, and a hyphen may follow any group of four digits.
pub(super) fn parse_uuid(text: &[u8]) -> Option<Vec<u8>> {
    let text = match text {
        [b'{', inner @ .., b'}'] => inner,
        _ => text,
    };
    let mut bytes = Vec::new();
    for group in text.split(|&byte| byte == b'-') {
        if group.is_empty() || !group.len().is_multiple_of(4) {
            return None;
        }
        bytes.extend(parse_hex(group)?);
    }
    (bytes.len() == 16).then_some(bytes)
}

pub(super) fn parse_char(text: &[u8]) -> Option<u8> {
    match text {
        [b'\\', digits @ ..] if digits.len() == 3 => parse_octal(&mut Scanner::new(digits)),
        _ => parse_raw_char(text),
    }
}

pub(super) fn parse_raw_char(text: &[u8]) -> Option<u8> {
    match text {
        [] => Some(0),
        [byte] => Some(*byte),
        _ => None,
    }
}

fn parse_hex(digits: &[u8]) -> Option<Vec<u8>> {
    let (pairs, []) = digits.as_chunks() else {
        return None;
    };
    let value = |digit: u8| char::from(digit).to_digit(16);
    pairs
        .iter()
        .map(|&[high, low]| Some((value(high)? * 16 + value(low)?) as u8))
        .collect()
}

/// Exactly three octal digits.
fn parse_octal(scanner: &mut Scanner<'_>) -> Option<u8> {
    let mut value = 0;
    for _ in 0..3 {
        value = value * 8 + char::from(scanner.next_byte()?).to_digit(8)?;
    }
    value.try_into().ok()
}
