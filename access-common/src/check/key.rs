//! Keys, as far as a check can verify them: their order, and whether they are their rows'.

use std::cmp::Ordering;

use storage_page::{PageError, TupleId};

use crate::KeyColumn;
use types::Type;

/// An order of keys that a check can follow.
#[derive(Clone, Debug)]
pub enum KeyOrder {
    /// That of a type.
    Of(Type),
    /// That of `oidvector`: the shorter first, and then OID by OID.
    OidVector,
}

impl KeyOrder {
    #[inline]
    fn compare(&self, left: &[u8], right: &[u8]) -> Result<Ordering, PageError> {
        /// An array's header, with one dimension.
        const HEADER_BYTES: usize = 20;
        if let Self::Of(value_type) = self {
            return Ok(value_type.compare(left, right)?);
        }
        let [left, right] = [left, right].map(|datum| {
            let (oids, _) = datum.get(HEADER_BYTES..).unwrap_or_default().as_chunks();
            oids.iter().map(|&oid| u32::from_le_bytes(oid))
        });
        Ok(left.len().cmp(&right.len()).then_with(|| left.cmp(right)))
    }
}

/// One key column of an index.
#[derive(Clone, Debug)]
pub struct CheckedKey {
    /// How it is stored, and in which direction it sorts.
    pub column: KeyColumn,
    /// Its order, if we know that.
    pub order: Option<KeyOrder>,
    /// Its type, if its operator class is one that we know for that.
    pub value_type: Option<Type>,
    /// Whether its value can be had from a row.
    pub is_known: bool,
    /// Its operator class's name, if PostgreSQL ships that.
    pub class: Option<String>,
    /// Whether two NULLs are the same key.
    pub has_equal_nulls: bool,
    /// Whether it is no key, but follows them under `INCLUDE`.
    pub is_included: bool,
}

impl CheckedKey {
    /// One of which only the layout and perhaps the order are known.
    pub fn new(column: KeyColumn, order: Option<KeyOrder>) -> Self {
        Self {
            column,
            order,
            value_type: None,
            is_known: false,
            class: None,
            has_equal_nulls: false,
            is_included: false,
        }
    }

    /// The type whose hash an index has of it, if that can be worked out from a row. That of `"char"` depends on the
    /// server's platform.
    pub fn hashed_as(&self) -> Option<&Type> {
        let is_portable = |it: &Type| !matches!(it, Type::Char | Type::RawChar);
        self.value_type.as_ref().filter(|it| {
            let element = if let Type::Array(element) = it {
                element
            } else {
                *it
            };
            self.is_known
                && self.column.is_deterministic
                && it.has_equality()
                && is_portable(element)
        })
    }

    /// Whether a table and its index must agree on every byte of its datums.
    pub fn is_compared_whole(&self) -> bool {
        self.is_known
            && !matches!(
                self.value_type,
                Some(Type::Bpchar | Type::Interval | Type::FiniteInterval | Type::Name)
            )
    }

    /// How two of its datums sort. Without an [order](Self::order), only NULLs and equal bytes tell.
    #[inline]
    pub fn compare(
        &self,
        left: Option<&[u8]>,
        right: Option<&[u8]>,
    ) -> Result<Option<Ordering>, PageError> {
        let (ordering, is_reversed): (Ordering, bool) = match (left, right, &self.order) {
            (Some(left), Some(right), Some(order)) => {
                (order.compare(left, right)?, self.column.descending)
            }
            (Some(left), Some(right), None) => {
                return Ok((left == right).then_some(Ordering::Equal));
            }
            _ => (
                left.is_none().cmp(&right.is_none()),
                self.column.nulls_first,
            ),
        };
        Ok(Some(if is_reversed {
            ordering.reverse()
        } else {
            ordering
        }))
    }
}

/// Stands for a key, or for a key with its row. Sums of these compare sets that come in different orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(pub u64);

impl Fingerprint {
    /// With one more word.
    #[inline]
    #[must_use]
    pub fn with(self, word: u64) -> Self {
        const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
        let stir = |bits: u64| (bits ^ bits >> 32).wrapping_mul(ODD);
        Self(stir(stir((self.0 ^ word).wrapping_add(ODD))))
    }

    /// With a row's address.
    #[inline]
    #[must_use]
    pub fn with_row(self, row: TupleId) -> Self {
        self.with(u64::from(row.block.0) << 16 | u64::from(row.item.0))
    }

    /// With as much of one more column as a table and its index must agree on.
    #[inline(always)]
    #[must_use]
    pub fn with_datum(self, key: &CheckedKey, datum: Option<&[u8]>) -> Self {
        let image: &[u8] = match (&key.value_type, datum) {
            _ if !key.is_known => return self,
            (_, None) => return self.with(u64::MAX),
            // A posting list can stand for equal values of these types that differ in their bytes.
            (Some(Type::Bpchar), Some(datum)) => datum.trim_ascii_end(),
            (Some(Type::Interval | Type::FiniteInterval), _) => &[],
            // An index leaves out a name's padding.
            (Some(Type::Name), Some(datum)) => {
                datum.split(|&byte| byte == 0).next().unwrap_or_default()
            }
            (_, Some(datum)) => datum,
        };
        self.with_image(image)
    }

    /// The same for a datum of a key that [is compared whole](CheckedKey::is_compared_whole).
    #[inline(always)]
    #[must_use]
    pub fn with_image(self, image: &[u8]) -> Self {
        match *image {
            [a, b, c, d] => self.with(u64::from_le_bytes([a, b, c, d, 0, 0, 0, 0xFF])),
            [a, b, c, d, e, f, g, h] => {
                Self(!self.0).with(u64::from_le_bytes([a, b, c, d, e, f, g, h]))
            }
            _ => self.with_bytes(image),
        }
    }

    /// With some bytes.
    #[inline]
    #[must_use]
    pub fn with_bytes(self, bytes: &[u8]) -> Self {
        let (words, rest) = bytes.as_chunks::<8>();
        let last: u64 = (rest.iter()).fold(1, |word: u64, &byte| word << 8 | u64::from(byte));
        (words.iter()).fold(self.with(last), |print: Self, &word| {
            print.with(u64::from_le_bytes(word))
        })
    }
}
