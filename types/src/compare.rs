//! The order of each type's default B-tree operator class.
//!
//! Filters and index descents call this for every tuple, so it works on datums directly, and the
//! types that are plain numbers are split off into a part small enough to inline.

use std::cmp::Ordering;

use crate::bytes::{fixed, until_nul, without_padding};
use crate::{Array, Inet, Interval, Jsonb, MalformedValue, Numeric, Type, float};

impl Type {
    /// Compares two datums as the server does, with text in bytewise order.
    ///
    /// Without [`Type::has_order`], only whether the result is `Equal` means anything. Without
    /// [`Type::has_equality`], which the caller should check first, there is no result.
    #[inline]
    pub fn compare(&self, left: &[u8], right: &[u8]) -> Result<Ordering, MalformedValue> {
        match self {
            Type::Int2 => compare_by(left, right, i16::from_le_bytes),
            Type::Int4 | Type::Date => compare_by(left, right, i32::from_le_bytes),
            Type::Int8 | Type::Time | Type::Timestamp | Type::TimestampTz => {
                compare_by(left, right, i64::from_le_bytes)
            }
            _ => self.compare_other(left, right),
        }
    }

    /// A number that sorts can compare in place of the datum: a smaller prefix means a smaller
    /// value under [`Type::compare`], and equal values have equal prefixes. Equal prefixes say
    /// nothing, except in the fixed-width storable types of at most eight bytes, where they mean
    /// equal values. Arrays, and most types that are not storable, give 0.
    #[inline]
    pub fn sort_prefix(&self, datum: &[u8]) -> Result<u64, MalformedValue> {
        const SIGN: u64 = 1 << 63;
        Ok(match self {
            Type::Bool => u64::from(fixed(datum)? != [0]) << 56,
            Type::Int2 => u64::from(u16::from_le_bytes(fixed(datum)?)) << 48 ^ SIGN,
            Type::Int4 | Type::Date => u64::from(u32::from_le_bytes(fixed(datum)?)) << 32 ^ SIGN,
            Type::Int8 | Type::Time | Type::Timestamp | Type::TimestampTz => {
                u64::from_le_bytes(fixed(datum)?) ^ SIGN
            }
            Type::Float4 => float::sort_prefix(f32::from_le_bytes(fixed(datum)?).into()),
            Type::Float8 => float::sort_prefix(f64::from_le_bytes(fixed(datum)?)),
            Type::Numeric => Numeric::decode(datum)?.sort_prefix(),
            Type::Text | Type::Varchar | Type::Bytea => leading_bytes(datum),
            Type::Uuid => leading_bytes(&fixed::<16>(datum)?),
            _ => 0,
        })
    }

    /// Whether equal values are interchangeable, so that a B-tree may store one for them all.
    /// They are not where 0 equals -0, 1.5 equals 1.50, or a day equals 24 hours; and the server
    /// never assumes it of a container.
    pub fn is_equal_image(&self) -> bool {
        let has_variants: bool = matches!(
            self,
            Type::Float4 | Type::Float8 | Type::Numeric | Type::Interval | Type::FiniteInterval
        );
        self.has_order() && !has_variants && !matches!(self, Type::Array(_))
    }

    fn compare_other(&self, left: &[u8], right: &[u8]) -> Result<Ordering, MalformedValue> {
        Ok(match self {
            Type::Bool => compare_by(left, right, |[byte]| byte != 0)?,
            Type::Char | Type::RawChar => compare_by(left, right, u8::from_le_bytes)?,
            Type::Oid | Type::Xid => compare_by(left, right, u32::from_le_bytes)?,
            Type::Uuid => compare_by(left, right, u128::from_be_bytes)?,
            Type::Float4 => float::compare(
                f32::from_le_bytes(fixed(left)?).into(),
                f32::from_le_bytes(fixed(right)?).into(),
            ),
            Type::Float8 => float::compare(
                f64::from_le_bytes(fixed(left)?),
                f64::from_le_bytes(fixed(right)?),
            ),
            Type::Numeric => Numeric::decode(left)?.compare(&Numeric::decode(right)?),
            Type::Text | Type::Varchar | Type::Bytea => left.cmp(right),
            Type::Bpchar => without_padding(left).cmp(without_padding(right)),
            Type::Collated(text) => text.compare(left, right),
            Type::Name => until_nul(left).cmp(until_nul(right)),
            Type::Interval | Type::FiniteInterval => {
                let span = |datum| Interval::decode(datum).map(Interval::span);
                span(left)?.cmp(&span(right)?)
            }
            Type::Inet | Type::Cidr => Inet::decode(left)?.compare(&Inet::decode(right)?),
            Type::Enum(definition) => {
                let rank = |datum| definition.member(datum).map(|member| member.rank);
                rank(left)?.cmp(&rank(right)?)
            }
            Type::Array(element) => {
                Array::decode(element, left)?.compare(&Array::decode(element, right)?)?
            }
            Type::Jsonb if Jsonb::new(left).equals(&Jsonb::new(right))? => Ordering::Equal,
            Type::Jsonb => left.cmp(right),
            Type::Json | Type::Printed(_) => {
                return Err(MalformedValue("values of this type cannot be compared"));
            }
            Type::Int2
            | Type::Int4
            | Type::Int8
            | Type::Date
            | Type::Time
            | Type::Timestamp
            | Type::TimestampTz => self.compare(left, right)?,
        })
    }
}

#[inline]
fn compare_by<const N: usize, Key: Ord>(
    left: &[u8],
    right: &[u8],
    key: impl Fn([u8; N]) -> Key,
) -> Result<Ordering, MalformedValue> {
    Ok(key(fixed(left)?).cmp(&key(fixed(right)?)))
}

/// The first eight bytes, padded with zeros, as a big-endian number.
#[inline]
fn leading_bytes(bytes: &[u8]) -> u64 {
    let padded: [u8; 8] = match bytes.first_chunk() {
        Some(leading) => *leading,
        None => std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)),
    };
    u64::from_be_bytes(padded)
}
