//! From a datum to a typed view of it, and from that view to text.
//!
//! Decoding never allocates and does not look inside arrays or jsonb, so damage there surfaces
//! only when they are printed or compared. The plain types are stored as little-endian numbers
//! or as their text; each of the others has a file that gives its layout.

use crate::bytes::{fixed, until_nul, write_integer, write_usual_integer};
use crate::{
    Array, Date, Inet, Interval, Jsonb, MalformedValue, Numeric, Printed, Time, Timestamp, Type,
    binary, float,
};

/// A decoded datum, borrowing whatever is not of a fixed size.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A `boolean`.
    Bool(bool),
    /// A `smallint`.
    Int2(i16),
    /// An `integer`.
    Int4(i32),
    /// A `bigint`.
    Int8(i64),
    /// An `oid`.
    Oid(u32),
    /// An `xid`.
    Xid(u32),
    /// A `real`.
    Float4(f32),
    /// A `double precision`.
    Float8(f64),
    /// A `numeric`.
    Numeric(Numeric<'a>),
    /// A `text`, `varchar`, `character(n)`, `name` or [`Type::RawChar`], in the database's
    /// encoding.
    Text(&'a [u8]),
    /// A `"char"`.
    Char(u8),
    /// A `bytea`.
    Bytea(&'a [u8]),
    /// A `date`.
    Date(Date),
    /// A `time`.
    Time(Time),
    /// A `timestamp`.
    Timestamp(Timestamp),
    /// A `timestamptz`, in UTC.
    TimestampTz(Timestamp),
    /// An `interval`.
    Interval(Interval),
    /// A `uuid`.
    Uuid([u8; 16]),
    /// The text of a `json`.
    Json(&'a [u8]),
    /// A `jsonb`.
    Jsonb(Jsonb<'a>),
    /// An `inet`.
    Inet(Inet),
    /// A `cidr`.
    Cidr(Inet),
    /// The label of an enum's member.
    Enum(&'a [u8]),
    /// An array.
    Array(Array<'a>),
    /// The datum of a type that is only printed.
    Printed(&'a Printed, &'a [u8]),
}

impl Type {
    /// Decodes a datum: the fixed-width bytes, or a varlena's payload, detoasted and without its
    /// header. It may have any alignment.
    #[inline]
    pub fn decode<'a>(&'a self, datum: &'a [u8]) -> Result<Value<'a>, MalformedValue> {
        Ok(match self {
            Type::Bool => Value::Bool(fixed(datum)? != [0]),
            Type::Int2 => Value::Int2(i16::from_le_bytes(fixed(datum)?)),
            Type::Int4 => Value::Int4(i32::from_le_bytes(fixed(datum)?)),
            Type::Int8 => Value::Int8(i64::from_le_bytes(fixed(datum)?)),
            Type::Oid => Value::Oid(u32::from_le_bytes(fixed(datum)?)),
            Type::Xid => Value::Xid(u32::from_le_bytes(fixed(datum)?)),
            Type::Float4 => Value::Float4(f32::from_le_bytes(fixed(datum)?)),
            Type::Float8 => Value::Float8(f64::from_le_bytes(fixed(datum)?)),
            Type::Numeric => Value::Numeric(Numeric::decode(datum)?),
            Type::Text | Type::Varchar | Type::Bpchar => Value::Text(datum),
            Type::Name => Value::Text(until_nul(datum)),
            Type::Char => Value::Char(u8::from_le_bytes(fixed(datum)?)),
            Type::RawChar => Value::Text(fixed::<1>(datum).map(|_| until_nul(datum))?),
            Type::Bytea => Value::Bytea(datum),
            Type::Date => Value::Date(Date::decode(datum)?),
            Type::Time => Value::Time(Time::decode(datum)?),
            Type::Timestamp => Value::Timestamp(Timestamp::decode(datum)?),
            Type::TimestampTz => Value::TimestampTz(Timestamp::decode(datum)?),
            Type::Interval => Value::Interval(Interval::decode(datum)?),
            Type::FiniteInterval => Value::Interval(Interval::decode_finite(datum)?),
            Type::Uuid => Value::Uuid(fixed(datum)?),
            Type::Json => Value::Json(datum),
            Type::Jsonb => Value::Jsonb(Jsonb::new(datum)),
            Type::Inet => Value::Inet(Inet::decode(datum)?),
            Type::Cidr => Value::Cidr(Inet::decode(datum)?),
            Type::Enum(definition) => Value::Enum(&definition.member(datum)?.label),
            Type::Printed(printed) => Value::Printed(printed, datum),
            Type::Collated(text) => return text.base.decode(datum),
            Type::Array(element) => Value::Array(Array::decode(element, datum)?),
        })
    }

    /// Appends a datum's text, as [`Value::write_text`] does. The commonest types skip the decoding.
    #[inline(always)]
    pub fn write_text(&self, datum: &[u8], out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        match self {
            Type::Int4 => write_usual_integer(out, i32::from_le_bytes(fixed(datum)?).into()),
            Type::Int8 => write_usual_integer(out, i64::from_le_bytes(fixed(datum)?)),
            Type::Text | Type::Varchar | Type::Bpchar => out.extend_from_slice(datum),
            _ => self.decode(datum)?.write_text(out)?,
        }
        Ok(())
    }
}

impl Value<'_> {
    /// The name of the value's type, for messages.
    pub(crate) fn type_name(&self) -> String {
        let value_type: Type = match self {
            Value::Bool(_) => Type::Bool,
            Value::Int2(_) => Type::Int2,
            Value::Int4(_) => Type::Int4,
            Value::Int8(_) => Type::Int8,
            Value::Oid(_) => Type::Oid,
            Value::Xid(_) => Type::Xid,
            Value::Float4(_) => Type::Float4,
            Value::Float8(_) => Type::Float8,
            Value::Numeric(_) => Type::Numeric,
            Value::Text(_) => Type::Text,
            Value::Char(_) => Type::Char,
            Value::Bytea(_) => Type::Bytea,
            Value::Date(_) => Type::Date,
            Value::Time(_) => Type::Time,
            Value::Timestamp(_) => Type::Timestamp,
            Value::TimestampTz(_) => Type::TimestampTz,
            Value::Interval(_) => Type::Interval,
            Value::Uuid(_) => Type::Uuid,
            Value::Json(_) => Type::Json,
            Value::Jsonb(_) => Type::Jsonb,
            Value::Inet(_) => Type::Inet,
            Value::Cidr(_) => Type::Cidr,
            Value::Printed(printed, _) => return printed.name.clone(),
            Value::Enum(_) => return "an enum".into(),
            Value::Array(array) => return format!("{}[]", array.element_type()),
        };
        value_type.to_string()
    }

    /// Appends exactly what the server prints, in the database's encoding, under `DateStyle` ISO,
    /// `TimeZone` UTC, `IntervalStyle` postgres, `bytea_output` hex and `extra_float_digits` 1.
    ///
    /// Only values with parts can fail, and then `out` holds part of the value.
    #[inline]
    pub fn write_text(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        match self {
            Value::Bool(value) => out.push(if *value { b't' } else { b'f' }),
            Value::Int2(value) => write_integer(out, *value),
            Value::Int4(value) => write_integer(out, *value),
            Value::Int8(value) => write_integer(out, *value),
            Value::Oid(value) | Value::Xid(value) => write_integer(out, *value),
            Value::Float4(value) => float::write(out, *value),
            Value::Float8(value) => float::write(out, *value),
            Value::Numeric(value) => value.write_text(out),
            Value::Text(text) | Value::Json(text) | Value::Enum(text) => {
                out.extend_from_slice(text);
            }
            Value::Char(byte) => binary::write_char(out, *byte),
            Value::Bytea(bytes) => binary::write_bytea(out, bytes),
            Value::Date(value) => value.write_text(out),
            Value::Time(value) => value.write_text(out),
            Value::Timestamp(value) => value.write_text(out, b""),
            Value::TimestampTz(value) => value.write_text(out, b"+00"),
            Value::Interval(value) => value.write_text(out),
            Value::Uuid(bytes) => binary::write_uuid(out, bytes),
            Value::Jsonb(value) => value.write_text(out)?,
            Value::Inet(value) => value.write_inet(out),
            Value::Cidr(value) => value.write_cidr(out),
            Value::Array(value) => value.write_text(out)?,
            Value::Printed(printed, datum) => printed.write_text(datum, out)?,
        }
        Ok(())
    }
}
