//! From JSON text to `jsonb`.
//!
//! The text is in the database's encoding and its numbers may have any precision, which rules out the
//! usual JSON libraries.

use std::collections::BTreeMap;

use super::{
    ARRAY, CONTAINER, FALSE, IS_END_OFFSET, LONE_SCALAR, LOW_BITS, NULL, NUMBER, OBJECT, STRING,
    TRUE,
};
use crate::numeric;
use crate::scanner::Scanner;

/// How deeply a document may nest, since this parser recurses.
const DEPTH_MAX: usize = 200;

/// Entries hold lengths, which compress well, and this often an offset, which allows skipping ahead.
const OFFSET_STRIDE: usize = 32;

/// A child's kind, and its bytes.
type Encoded = (u32, Vec<u8>);

pub(crate) fn parse(text: &[u8]) -> Option<Vec<u8>> {
    let mut scanner: Scanner<'_> = Scanner::new(text);
    let (_, root) = match parse_value(&mut scanner, DEPTH_MAX)? {
        container @ (CONTAINER, _) => container,
        scalar => encode_container(LONE_SCALAR | 1, vec![scalar])?,
    };
    scanner.is_done().then_some(root)
}

/// Takes the spaces around the value too.
fn parse_value(scanner: &mut Scanner<'_>, depth_left: usize) -> Option<Encoded> {
    scanner.skip_spaces();
    let value: Encoded = match scanner.peek()? {
        b'[' => parse_array(scanner, depth_left.checked_sub(1)?)?,
        b'{' => parse_object(scanner, depth_left.checked_sub(1)?)?,
        b'"' => (STRING, parse_string(scanner)?),
        _ => {
            match scanner.take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
            {
                b"null" => (NULL, Vec::new()),
                b"true" => (TRUE, Vec::new()),
                b"false" => (FALSE, Vec::new()),
                number @ ([b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]) => {
                    let datum: Vec<u8> = numeric::parse(number)?;
                    let header: u32 = (datum.len() as u32 + 4) << 2;
                    (NUMBER, [&header.to_le_bytes(), &datum[..]].concat())
                }
                _ => return None,
            }
        }
    };
    scanner.skip_spaces();
    Some(value)
}

/// Passes the opening bracket, and calls `parse_item` for each item up to the closing one.
fn parse_list(
    scanner: &mut Scanner<'_>,
    closing: &str,
    mut parse_item: impl FnMut(&mut Scanner<'_>) -> Option<()>,
) -> Option<()> {
    scanner.next_byte();
    scanner.skip_spaces();
    if scanner.accept(closing) {
        return Some(());
    }
    loop {
        parse_item(scanner)?;
        if !scanner.accept(",") {
            return scanner.require(closing);
        }
    }
}

fn parse_array(scanner: &mut Scanner<'_>, depth_left: usize) -> Option<Encoded> {
    let mut elements: Vec<Encoded> = Vec::new();
    parse_list(scanner, "]", |scanner| {
        parse_value(scanner, depth_left).map(|element| elements.push(element))
    })?;
    encode_container(ARRAY | elements.len() as u32, elements)
}

/// Shorter keys come first, and of two equal keys the later wins.
fn parse_object(scanner: &mut Scanner<'_>, depth_left: usize) -> Option<Encoded> {
    let mut pairs: BTreeMap<(usize, Vec<u8>), Encoded> = BTreeMap::new();
    parse_list(scanner, "}", |scanner| {
        let (_, key) = parse_value(scanner, 0).filter(|key| key.0 == STRING)?;
        scanner.require(":")?;
        pairs.insert((key.len(), key), parse_value(scanner, depth_left)?);
        Some(())
    })?;
    let header: u32 = OBJECT | pairs.len() as u32;
    let (keys, values): (Vec<Encoded>, Vec<Encoded>) = pairs
        .into_iter()
        .map(|((_, key), value)| ((STRING, key), value))
        .unzip();
    encode_container(header, [keys, values].concat())
}

fn parse_string(scanner: &mut Scanner<'_>) -> Option<Vec<u8>> {
    scanner.next_byte();
    let mut text: Vec<u8> = Vec::new();
    loop {
        text.push(match scanner.next_byte()? {
            b'"' => return Some(text),
            b'\\' => parse_escape(scanner)?,
            ..b' ' => return None,
            byte => byte,
        });
    }
}

/// Only ASCII can be escaped by number, because the bytes of anything else depend on the encoding.
fn parse_escape(scanner: &mut Scanner<'_>) -> Option<u8> {
    match scanner.next_byte()? {
        byte @ (b'"' | b'\\' | b'/') => Some(byte),
        b'b' => Some(0x08),
        b'f' => Some(0x0C),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'u' => {
            let code: u32 = (0..4).try_fold(0, |code: u32, _| {
                Some(16 * code + char::from(scanner.next_byte()?).to_digit(16)?)
            })?;
            (1..128).contains(&code).then_some(code as u8)
        }
        _ => None,
    }
}

fn encode_container(header: u32, children: Vec<Encoded>) -> Option<Encoded> {
    let mut bytes: Vec<u8> = header.to_le_bytes().into();
    let mut data: Vec<u8> = Vec::new();
    for (position, (kind, child)) in children.into_iter().enumerate() {
        let start: usize = data.len();
        if matches!(kind, NUMBER | CONTAINER) {
            data.resize(start.next_multiple_of(4), 0);
        }
        data.extend(child);
        let extent: u32 = match position % OFFSET_STRIDE {
            0 => IS_END_OFFSET | data.len() as u32,
            _ => (data.len() - start) as u32,
        };
        bytes.extend((kind << 28 | extent).to_le_bytes());
    }
    bytes.extend(data);
    (bytes.len() <= LOW_BITS as usize).then_some((CONTAINER, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Jsonb;

    #[test]
    fn spelling_and_key_order_make_no_difference() {
        let equal = |left: &str, right: &str| {
            let [left, right] = [left, right].map(|text| parse(text.as_bytes()).unwrap());
            Jsonb::new(&left).equals(&Jsonb::new(&right)).unwrap()
        };
        assert!(equal(
            r#"{"aa":0, "b": [1.50,"\u0041"], "aa":null}"#,
            r#" {"b":[15e-1, "A"],"aa":null} "#
        ));
        assert!(!equal("[1]", "1") && !equal("[]", "{}") && !equal(r#""1""#, "1"));
    }

    #[test]
    fn what_is_not_json_is_refused() {
        let too_deep = "[".repeat(100_000);
        for text in [
            "",
            "[1,]",
            "{1:2}",
            "1 2",
            "NaN",
            "\"open",
            r#""\u00e9""#,
            &too_deep,
        ] {
            assert_eq!(parse(text.as_bytes()), None, "{text:.20}");
        }
    }
}
