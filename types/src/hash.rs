//! The hash of each type's default hash operator class.
//!
//! Hash and bloom indexes store these hashes, so they are part of the file format. Each type
//! reduces its value to bytes that are the same for equal values, and Bob Jenkins's lookup3 mixes
//! those, twelve at a time, in three words of state.

use crate::bytes::{fixed, until_nul, without_padding};
use crate::lookup3::{hash_bytes, hash_word};
use crate::{Array, Inet, Interval, Jsonb, MalformedValue, Numeric, Type};

/// How a server's platform widens a byte.
#[derive(Clone, Copy)]
enum CharSign {
    Signed,
    Unsigned,
}

impl Type {
    /// The hash that hash and bloom indexes keep for a datum, or `None` for a type without
    /// [`Type::has_equality`]. For text it holds under every deterministic collation. For `"char"` it is
    /// that of x86-64: see [`Type::possible_hashes`].
    #[inline]
    pub fn hash(&self, datum: &[u8]) -> Result<Option<u32>, MalformedValue> {
        match self {
            // The commonest, without a call.
            Type::Int4 => Ok(Some(hash_word(u32::from_le_bytes(fixed(datum)?)))),
            _ => self.hash_with(datum, CharSign::Signed),
        }
    }

    /// Each hash that a server may have given a datum. A `"char"` above 127 has two, since C's `char` has a
    /// sign on x86-64 and none on ARM. Nothing in a directory says which its server had: the field that
    /// version 18 added to `pg_control` is about other indexes, and says "signed" for every new cluster.
    pub fn possible_hashes(&self, datum: &[u8]) -> Result<Vec<u32>, MalformedValue> {
        let mut hashes = Vec::from_iter(self.hash(datum)?);
        hashes.extend(self.hash_with(datum, CharSign::Unsigned)?);
        hashes.dedup();
        Ok(hashes)
    }

    fn hash_with(&self, datum: &[u8], sign: CharSign) -> Result<Option<u32>, MalformedValue> {
        Ok(Some(match self {
            Type::Bool | Type::Char | Type::RawChar => hash_integer(match sign {
                CharSign::Signed => i8::from_le_bytes(fixed(datum)?).into(),
                CharSign::Unsigned => u8::from_le_bytes(fixed(datum)?).into(),
            }),
            Type::Int2 => hash_integer(i16::from_le_bytes(fixed(datum)?).into()),
            Type::Int4 | Type::Oid | Type::Xid | Type::Date | Type::Enum(_) => {
                hash_word(u32::from_le_bytes(fixed(datum)?))
            }
            Type::Int8 | Type::Time | Type::Timestamp | Type::TimestampTz => {
                hash_integer(i64::from_le_bytes(fixed(datum)?))
            }
            // Only the low 64 bits of the span are hashed.
            Type::Interval | Type::FiniteInterval => {
                hash_integer(Interval::decode(datum)?.span() as i64)
            }
            Type::Float4 => hash_float(f32::from_le_bytes(fixed(datum)?).into()),
            Type::Float8 => hash_float(f64::from_le_bytes(fixed(datum)?)),
            Type::Numeric => Numeric::decode(datum)?.hash(),
            Type::Text | Type::Varchar | Type::Bytea => hash_bytes(datum),
            Type::Bpchar => hash_bytes(without_padding(datum)),
            Type::Name => hash_bytes(until_nul(datum)),
            Type::Uuid => hash_bytes(&fixed::<16>(datum)?),
            Type::Inet | Type::Cidr => Inet::decode(datum).map(|_| hash_bytes(datum))?,
            Type::Array(element) if element.has_equality() => {
                hash_array(&Array::decode(element, datum)?, sign)?
            }
            Type::Collated(text) => return text.base.hash_with(datum, sign),
            Type::Jsonb => Jsonb::new(datum).hash()?,
            Type::Json | Type::Array(_) | Type::Printed(_) => return Ok(None),
        }))
    }
}

/// Folds the halves so that a number hashes alike in every integer type that can hold it.
fn hash_integer(value: i64) -> u32 {
    let high = (value >> 32) as u32;
    let folded = value as u32 ^ if value < 0 { !high } else { high };
    hash_word(folded)
}

fn hash_float(value: f64) -> u32 {
    const CANONICAL_NAN: u64 = 0x7FF8 << 48;
    if value == 0.0 {
        0
    } else if value.is_nan() {
        hash_bytes(&CANONICAL_NAN.to_le_bytes())
    } else {
        hash_bytes(&value.to_le_bytes())
    }
}

/// A polynomial in the elements' hashes, with NULL as zero. The shape plays no part.
fn hash_array(array: &Array<'_>, sign: CharSign) -> Result<u32, MalformedValue> {
    array.elements().try_fold(1u32, |hash, element| {
        let term = match element? {
            Some(datum) => array.element_type().hash_with(datum, sign)?,
            None => None,
        };
        Ok(hash.wrapping_mul(31).wrapping_add(term.unwrap_or(0)))
    })
}
