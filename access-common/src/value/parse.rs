//! From text to a datum, for the values in conditions and in loaded files.
//!
//! Everything that the server prints is accepted, along with the common variations. The server
//! takes much more (`Jan 8 99`, `0x1F`, `10/8`), often depending on its settings or version. We
//! refuse those, because a guess that differed from the server's would select the wrong rows.

use super::scanner::{from_ascii, plain_decimal};
use super::types::NAME_LENGTH;
use super::{
    ParseError, Type, array_text, binary, datetime, float, inet, interval, jsonb, numeric,
};

impl Type {
    /// Turns a value's usual text form, in the database's encoding, into a datum that
    /// [`Type::decode`] accepts. A `timestamptz` without a zone is taken as UTC. There is no
    /// parser for `json`.
    pub fn parse(&self, text: &[u8]) -> Result<Vec<u8>, ParseError> {
        let trimmed = text.trim_ascii();
        let datum = match self {
            Type::Bool => parse_bool(trimmed).map(|value| vec![value.into()]),
            Type::Int2 => from_ascii(trimmed).map(|value| i16::to_le_bytes(value).into()),
            Type::Int4 => from_ascii(trimmed).map(|value| i32::to_le_bytes(value).into()),
            Type::Int8 => from_ascii(trimmed).map(|value| i64::to_le_bytes(value).into()),
            Type::Oid | Type::Xid => plain_decimal(trimmed).map(|id| u32::to_le_bytes(id).into()),
            Type::Float4 => float::parse(trimmed).map(|value| f32::to_le_bytes(value).into()),
            Type::Float8 => float::parse(trimmed).map(|value| f64::to_le_bytes(value).into()),
            Type::Numeric => numeric::parse(trimmed),
            Type::Text | Type::Varchar | Type::Bpchar => (!text.contains(&0)).then(|| text.into()),
            Type::Name => parse_name(text),
            Type::Char => binary::parse_char(text).map(|byte| vec![byte]),
            Type::RawChar => binary::parse_raw_char(text).map(|byte| vec![byte]),
            Type::Bytea => binary::parse_bytea(text),
            Type::Date => datetime::parse_date(trimmed),
            Type::Time => datetime::parse_time(trimmed),
            Type::Timestamp => datetime::parse_timestamp(trimmed, false),
            Type::TimestampTz => datetime::parse_timestamp(trimmed, true),
            Type::Interval => interval::parse(trimmed),
            Type::FiniteInterval => interval::parse_finite(trimmed),
            Type::Uuid => binary::parse_uuid(trimmed),
            Type::Json => None,
            Type::Jsonb => jsonb::parse(text),
            Type::Inet => inet::parse_inet(trimmed),
            Type::Cidr => inet::parse_cidr(trimmed),
            Type::Enum(definition) => definition.parse(text),
            Type::Array(element) => array_text::parse(element, text)?,
        };
        datum.ok_or_else(|| ParseError {
            text: String::from_utf8_lossy(text).into_owned(),
            type_name: self.to_string(),
            expected: self.expected_text(),
        })
    }

    fn expected_text(&self) -> &'static str {
        match self {
            Type::Bool => "true or false",
            Type::Int2 => "a whole number from -32768 to 32767",
            Type::Int4 => "a whole number from -2147483648 to 2147483647",
            Type::Int8 => "a whole number from -9223372036854775808 to 9223372036854775807",
            Type::Oid | Type::Xid => "a whole number from 0 to 4294967295, without leading zeros",
            Type::Float4 | Type::Float8 | Type::Numeric => {
                "a number in the type's range, such as -1.5, 2e10, Infinity or NaN"
            }
            Type::Text | Type::Varchar | Type::Bpchar => "text without NUL bytes",
            Type::Name => "at most 63 bytes, none of them NUL",
            Type::Char | Type::RawChar => "a single byte",
            Type::Bytea => "\\x and pairs of hexadecimal digits",
            Type::Date => "a valid date such as 2024-01-31",
            Type::Time => "a time of day such as 13:45 or 13:45:30.25",
            Type::Timestamp => "a valid date and time such as 2024-01-31 13:45:30",
            Type::TimestampTz => "a valid date and time such as 2024-01-31 13:45:30+01:00",
            Type::Interval | Type::FiniteInterval => {
                "an interval such as 90 minutes or 1 year 2 mons 3 days 04:05:06"
            }
            Type::Uuid => "32 hexadecimal digits, with or without hyphens",
            Type::Jsonb => "a JSON document, with \\u escapes only for ASCII",
            Type::Json => "another type, as json values can only be printed",
            Type::Inet => "an address such as 192.168.0.1, 192.168.0.1/24 or 2001:db8::1",
            Type::Cidr => "a network such as 192.168.0.0/24, with no bits set after the prefix",
            Type::Enum(_) => "one of the enum's labels",
            Type::Array(_) => "an array such as {1,2,NULL} or {{a,b},{\"c d\",e}}",
        }
    }
}

/// Any unambiguous beginning of one of the server's words will do.
fn parse_bool(text: &[u8]) -> Option<bool> {
    let text = text.to_ascii_lowercase();
    let begins = |words: [&str; 4]| words.iter().any(|word| word.as_bytes().starts_with(&text));
    let is_true = begins(["true", "yes", "on", "1"]);
    let is_false = begins(["false", "no", "off", "0"]);
    (is_true != is_false).then_some(is_true)
}

fn parse_name(text: &[u8]) -> Option<Vec<u8>> {
    let length = usize::from(NAME_LENGTH);
    if text.len() >= length || text.contains(&0) {
        return None;
    }
    let mut datum = text.to_vec();
    datum.resize(length, 0);
    Some(datum)
}
