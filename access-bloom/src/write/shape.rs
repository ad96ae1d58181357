//! The options of a new bloom index, and PostgreSQL's limits on them.

use crate::page::{COLUMNS_MAX, Metadata, SIGNATURE_BITS_MAX};

const COLUMN_BITS_MAX: u16 = SIGNATURE_BITS_MAX - 1;

/// How long signatures are, and how many of their bits a value sets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BloomShape {
    /// PostgreSQL's `length`. It is rounded up to a multiple of 16.
    pub signature_bits: u16,
    /// Its `col1`, `col2` and so on. Columns beyond these get the default.
    pub bits_per_column: Vec<u16>,
}

/// Why no bloom index can have a [`BloomShape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeError {
    /// The signature is empty or too long.
    #[error("a bloom signature has from 1 to {SIGNATURE_BITS_MAX} bits, not {0}")]
    SignatureBits(u16),
    /// There are too many columns.
    #[error("a bloom index has at most {COLUMNS_MAX} columns, not {0}")]
    Columns(usize),
    /// A column would set no bit, or too many.
    #[error(
        "column {column} of a bloom index can set from 1 to {COLUMN_BITS_MAX} bits, not {bits}"
    )]
    ColumnBits {
        /// Which column, counted from 1.
        column: usize,
        /// What was asked for.
        bits: u16,
    },
}

impl BloomShape {
    /// PostgreSQL's default length.
    pub const DEFAULT_SIGNATURE_BITS: u16 = 80;
    /// Its default for each column.
    pub const DEFAULT_COLUMN_BITS: u16 = 2;

    /// Fails unless PostgreSQL would accept these options.
    pub fn check(&self) -> Result<(), ShapeError> {
        if !(1..=SIGNATURE_BITS_MAX).contains(&self.signature_bits) {
            return Err(ShapeError::SignatureBits(self.signature_bits));
        }
        if self.bits_per_column.len() > COLUMNS_MAX {
            return Err(ShapeError::Columns(self.bits_per_column.len()));
        }
        for (column, &bits) in (1..).zip(&self.bits_per_column) {
            if !(1..=COLUMN_BITS_MAX).contains(&bits) {
                return Err(ShapeError::ColumnBits { column, bits });
            }
        }
        Ok(())
    }

    /// What the metapage says of it. An unchecked shape is brought within the limits.
    pub(super) fn metadata(&self) -> Metadata {
        let bits_of = |column: usize| match self.bits_per_column.get(column) {
            Some(&bits) => u32::from(bits.clamp(1, COLUMN_BITS_MAX)),
            None => u32::from(Self::DEFAULT_COLUMN_BITS),
        };
        Metadata::new(
            self.signature_bits.clamp(1, SIGNATURE_BITS_MAX),
            std::array::from_fn(bits_of),
        )
    }
}
