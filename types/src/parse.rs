//! From text to a datum, for the values in conditions and in loaded files.
//!
//! Everything that the server prints is accepted, along with the common variations. The server
//! takes much more (`Jan 8 99`, `0x1F`, `10/8`), often depending on its settings or version. We
//! refuse those, because a guess that differed from the server's would select the wrong rows.

use crate::column_type::NAME_LENGTH;
use crate::scanner::{from_ascii, leading_integer, plain_decimal};
use crate::{
    ParseError, Type, array_parse, binary, datetime, float, inet, interval, jsonb, numeric,
};

impl Type {
    /// Turns a value's usual text form, in the database's encoding, into a datum that
    /// [`Type::decode`] accepts. A `timestamptz` without a zone is taken as UTC. There is no
    /// parser for `json`.
    pub fn parse(&self, text: &[u8]) -> Result<Vec<u8>, ParseError> {
        let mut datum: Vec<u8> = Vec::new();
        self.parse_into(text, &mut datum)?;
        Ok(datum)
    }

    /// Like [`Type::parse`], but appends the datum to `out`, or on failure leaves `out` as it was.
    /// Values of the storable types and of ordinary size need no other memory.
    #[inline(always)]
    pub(crate) fn parse_into(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), ParseError> {
        // The commonest types are split off into a part small enough to inline.
        let parsed: Option<()> = match self {
            Type::Int4 => parse_integer(text).map(|value| put(out, i32::to_le_bytes(value))),
            Type::Int8 => parse_integer(text).map(|value| put(out, i64::to_le_bytes(value))),
            Type::Text | Type::Varchar | Type::Bpchar => {
                // With no early exit, this is a few vector instructions.
                let has_nul: bool = text.iter().fold(false, |found, &byte| found | (byte == 0));
                (!has_nul).then(|| out.extend_from_slice(text))
            }
            Type::Array(element) if array_parse::parse_integers(element, text, out) => Some(()),
            _ => {
                let start: usize = out.len();
                return (self.parse_other(text, out)).inspect_err(|_| out.truncate(start));
            }
        };
        parsed.ok_or_else(|| self.refuse(text))
    }

    /// May leave part of a datum in `out`.
    #[inline(never)]
    fn parse_other(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), ParseError> {
        let trimmed: &[u8] = text.trim_ascii();
        let parsed: Option<()> = match self {
            Type::Bool => parse_bool(trimmed).map(|value| out.push(value.into())),
            Type::Int2 => parse_integer(text).map(|value| put(out, i16::to_le_bytes(value))),
            Type::Oid | Type::Xid => {
                plain_decimal(trimmed).map(|id| put(out, u32::to_le_bytes(id)))
            }
            Type::Float4 => float::parse(trimmed).map(|value| put(out, f32::to_le_bytes(value))),
            Type::Float8 => float::parse(trimmed).map(|value| put(out, f64::to_le_bytes(value))),
            Type::Numeric => numeric::parse_into(trimmed, out),
            Type::Name => parse_name(text, out),
            Type::Char => binary::parse_char(text).map(|byte| out.push(byte)),
            Type::RawChar => binary::parse_raw_char(text).map(|byte| out.push(byte)),
            Type::Bytea => binary::parse_bytea(text, out),
            Type::Date => datetime::parse_date(trimmed).map(|datum| put(out, datum)),
            Type::Time => datetime::parse_time(trimmed).map(|datum| put(out, datum)),
            Type::Timestamp | Type::TimestampTz => {
                let has_zone: bool = matches!(self, Type::TimestampTz);
                datetime::parse_timestamp(trimmed, has_zone).map(|datum| put(out, datum))
            }
            Type::Interval => interval::parse(trimmed).map(|datum| put(out, datum)),
            Type::FiniteInterval => interval::parse_finite(trimmed).map(|datum| put(out, datum)),
            Type::Uuid => binary::parse_uuid(trimmed).map(|datum| put(out, datum)),
            Type::Json | Type::Printed(_) => None,
            Type::Collated(collated) => return collated.base.parse_into(text, out),
            Type::Jsonb => jsonb::parse(text).map(|datum| put(out, datum)),
            Type::Inet => inet::parse_inet(trimmed).map(|datum| put(out, datum)),
            Type::Cidr => inet::parse_cidr(trimmed).map(|datum| put(out, datum)),
            Type::Enum(definition) => definition.parse(text).map(|datum| put(out, datum)),
            Type::Array(element) => array_parse::parse_into(element, text, out)?,
            Type::Int4 | Type::Int8 | Type::Text | Type::Varchar | Type::Bpchar => {
                return self.parse_into(text, out);
            }
        };
        parsed.ok_or_else(|| self.refuse(text))
    }

    #[cold]
    fn refuse(&self, text: &[u8]) -> ParseError {
        const SHOWN_BYTES_MAX: usize = 100;
        let shown: &[u8] = &text[..text.len().min(SHOWN_BYTES_MAX)];
        let ellipsis: &str = if shown.len() < text.len() { "..." } else { "" };
        ParseError {
            text: String::from_utf8_lossy(shown).into_owned() + ellipsis,
            type_name: self.to_string(),
            expected: self.expected_text(),
        }
    }

    fn expected_text(&self) -> &'static str {
        match self {
            Type::Collated(collated) => collated.base.expected_text(),
            Type::Bool => "true or false",
            Type::Int2 => "a whole number from -32768 to 32767",
            Type::Int4 => "a whole number from -2147483648 to 2147483647",
            Type::Int8 => "a whole number from -9223372036854775808 to 9223372036854775807",
            Type::Oid | Type::Xid => "a whole number from 0 to 4294967295, without leading zeros",
            Type::Float4 | Type::Float8 => {
                "a number in the type's range, such as -1.5, 2e10, Infinity or NaN"
            }
            Type::Numeric => {
                "a number such as -1.5, 2e10, Infinity or NaN, with at most 131072 digits before \
                 the point and 16383 after"
            }
            Type::Text | Type::Varchar | Type::Bpchar => "text without NUL bytes",
            Type::Name => "at most 63 bytes, none of them NUL",
            Type::Char | Type::RawChar => "a single byte",
            Type::Bytea => "\\x and pairs of hexadecimal digits",
            Type::Date => "a valid date such as 2024-01-31",
            Type::Time => "a time of day such as 13:45 or 13:45:30.25",
            Type::Timestamp => "a valid date and time such as 2024-01-31 13:45:30",
            Type::TimestampTz => {
                "a valid date and time such as 2024-01-31 13:45:30+01:00, or with a zone such as Europe/Paris"
            }
            Type::Interval | Type::FiniteInterval => {
                "an interval such as 90 minutes or 1 year 2 mons 3 days 04:05:06"
            }
            Type::Uuid => "32 hexadecimal digits, with or without hyphens",
            Type::Jsonb => "a JSON document of at most 200 levels, with \\u escapes only for ASCII",
            Type::Json | Type::Printed(_) => "another type, as its values can only be printed",
            Type::Inet => "an address such as 192.168.0.1, 192.168.0.1/24 or 2001:db8::1",
            Type::Cidr => "a network such as 192.168.0.0/24, with no bits set after the prefix",
            Type::Enum(_) => "one of the enum's labels",
            Type::Array(_) => {
                "an array such as {1,2,NULL} or {{a,b},{\"c d\",e}}, of at most 6 dimensions"
            }
        }
    }
}

#[inline]
fn put(out: &mut Vec<u8>, datum: impl AsRef<[u8]>) {
    out.extend_from_slice(datum.as_ref());
}

#[inline(always)]
fn parse_integer<T: TryFrom<i64>>(text: &[u8]) -> Option<T> {
    let value: i64 = match leading_integer(text) {
        Some((value, [])) => value,
        _ => from_ascii(text.trim_ascii())?,
    };
    value.try_into().ok()
}

/// Any unambiguous beginning of one of the server's words will do.
fn parse_bool(text: &[u8]) -> Option<bool> {
    let begins = |word: &str| {
        let start: Option<&[u8]> = word.as_bytes().get(..text.len());
        start.is_some_and(|start| start.eq_ignore_ascii_case(text))
    };
    let is_true: bool = ["true", "yes", "on", "1"].into_iter().any(begins);
    let is_false: bool = ["false", "no", "off", "0"].into_iter().any(begins);
    (is_true != is_false).then_some(is_true)
}

fn parse_name(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let length: usize = NAME_LENGTH.into();
    if text.len() >= length || text.contains(&0) {
        return None;
    }
    out.extend_from_slice(text);
    out.resize(out.len() + length - text.len(), 0);
    Some(())
}
