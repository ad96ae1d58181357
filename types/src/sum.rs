//! `sum()` of one column, with the server's answer to the last digit.
//!
//! Integers and numerics add exactly, so partial sums can be merged in any order. Floats round at
//! every step, so they match the server only when added in row order by one [`Sum`].

use std::iter;
use std::ops::AddAssign;

use crate::bytes::fixed;
use crate::numeric::{self, BASE, Class};
use crate::{MalformedValue, Numeric, SumOverflow, Type, float};

/// A running total. NULLs are for the caller to skip.
#[derive(Clone, Debug)]
pub struct Sum {
    total: Total,
    is_empty: bool,
    /// Finite floats added up to an infinity.
    overflowed: bool,
}

#[derive(Clone, Debug)]
enum Total {
    Int2(i128),
    Int4(i128),
    Int8(i128),
    Float4(f32),
    Float8(f64),
    Numeric(NumericTotal),
}

impl Sum {
    /// An empty sum, or `None` unless the type is an integer, a float or `numeric`.
    pub fn new(column_type: &Type) -> Option<Sum> {
        let total = match column_type {
            Type::Int2 => Total::Int2(0),
            Type::Int4 => Total::Int4(0),
            Type::Int8 => Total::Int8(0),
            // Adding to minus zero changes nothing, whereas 0 + -0 would lose the sign.
            Type::Float4 => Total::Float4(-0.0),
            Type::Float8 => Total::Float8(-0.0),
            Type::Numeric => Total::Numeric(NumericTotal::default()),
            _ => return None,
        };
        Some(Sum {
            total,
            is_empty: true,
            overflowed: false,
        })
    }

    /// Adds one datum. Overflow is reported by [`Sum::to_text`].
    #[inline(always)]
    pub fn add(&mut self, datum: &[u8]) -> Result<(), MalformedValue> {
        match &mut self.total {
            Total::Int2(total) => *total += i128::from(i16::from_le_bytes(fixed(datum)?)),
            Total::Int4(total) => *total += i128::from(i32::from_le_bytes(fixed(datum)?)),
            Total::Int8(total) => *total += i128::from(i64::from_le_bytes(fixed(datum)?)),
            Total::Float4(total) => {
                self.overflowed |= add_float(total, f32::from_le_bytes(fixed(datum)?));
            }
            Total::Float8(total) => {
                self.overflowed |= add_float(total, f64::from_le_bytes(fixed(datum)?));
            }
            Total::Numeric(total) => total.add(&Numeric::decode(datum)?),
        }
        self.is_empty = false;
        Ok(())
    }

    /// Whether it was made for an integer type.
    pub fn is_of_integers(&self) -> bool {
        matches!(self.total, Total::Int2(_) | Total::Int4(_) | Total::Int8(_))
    }

    /// Adds the total of one or more integers.
    ///
    /// # Panics
    ///
    /// Unless it [is of integers](Self::is_of_integers).
    pub fn add_integers(&mut self, more: i128) {
        let (Total::Int2(total) | Total::Int4(total) | Total::Int8(total)) = &mut self.total else {
            panic!("added integers to another kind of sum");
        };
        (*total, self.is_empty) = (*total + more, false);
    }

    /// Whether the result is the same in whatever order rows are added and sums merged.
    pub fn is_exact(&self) -> bool {
        !matches!(self.total, Total::Float4(_) | Total::Float8(_))
    }

    /// Adds a sum of other rows.
    ///
    /// # Panics
    ///
    /// If the two sums were made for different types.
    pub fn merge(&mut self, other: Sum) {
        self.is_empty &= other.is_empty;
        self.overflowed |= other.overflowed;
        match (&mut self.total, other.total) {
            (Total::Int2(total), Total::Int2(other))
            | (Total::Int4(total), Total::Int4(other))
            | (Total::Int8(total), Total::Int8(other)) => *total += other,
            (Total::Float4(total), Total::Float4(other)) => {
                self.overflowed |= add_float(total, other);
            }
            (Total::Float8(total), Total::Float8(other)) => {
                self.overflowed |= add_float(total, other);
            }
            (Total::Numeric(total), Total::Numeric(other)) => total.merge(&other),
            _ => panic!("merged sums of different types"),
        }
    }

    /// The total as the server prints it, or `None` if nothing was added.
    pub fn to_text(&self) -> Result<Option<String>, SumOverflow> {
        if self.overflowed {
            return Err(SumOverflow);
        }
        if self.is_empty {
            return Ok(None);
        }
        let mut text = Vec::new();
        match &self.total {
            Total::Int2(total) | Total::Int4(total) | Total::Int8(total) => {
                return Ok(Some(total.to_string()));
            }
            Total::Float4(total) => float::write(&mut text, *total),
            Total::Float8(total) => float::write(&mut text, *total),
            Total::Numeric(total) => total.write_text(&mut text)?,
        }
        Ok(Some(text.into_iter().map(char::from).collect()))
    }
}

/// Adds in the floats' own width and says whether that overflowed.
#[inline]
fn add_float<F: float::Float + AddAssign>(total: &mut F, term: F) -> bool {
    let is_finite = |value: F| value.into().is_finite();
    let were_finite = is_finite(*total) && is_finite(term);
    *total += term;
    were_finite && !is_finite(*total)
}

/// Column addition with all carrying put off to the end. A column overflows only after some
/// 10^15 rows, which is more than a table can hold.
#[derive(Clone, Debug, Default)]
struct NumericTotal {
    /// `columns[i]` is the signed total of the digits that count 10000^(`lowest_power` + i).
    columns: Vec<i64>,
    lowest_power: i64,
    /// The greatest scale of any term.
    scale: u16,
    /// An infinity or NaN, which makes the finite terms irrelevant.
    special: Option<Class>,
}

impl NumericTotal {
    fn add(&mut self, term: &Numeric<'_>) {
        let sign = match term.class {
            Class::Negative => -1,
            Class::Zero | Class::Positive => 1,
            special => return self.add_special(special),
        };
        self.scale = self.scale.max(term.scale);
        let digits = term.digits();
        let lowest_power = i64::from(term.weight) + 1 - digits.len() as i64;
        let columns = self.columns_at(lowest_power, digits.len());
        for (column, digit) in columns.iter_mut().rev().zip(digits) {
            *column += sign * i64::from(digit);
        }
    }

    fn add_special(&mut self, term: Class) {
        self.special = match self.special {
            Some(earlier) if earlier != term => Some(Class::NotANumber),
            _ => Some(term),
        };
    }

    fn merge(&mut self, other: &Self) {
        self.scale = self.scale.max(other.scale);
        if let Some(special) = other.special {
            self.add_special(special);
        }
        let columns = self.columns_at(other.lowest_power, other.columns.len());
        for (column, term) in columns.iter_mut().zip(&other.columns) {
            *column += term;
        }
    }

    /// The `count` columns from `lowest_power` up, which are created if need be.
    fn columns_at(&mut self, lowest_power: i64, count: usize) -> &mut [i64] {
        if lowest_power < self.lowest_power {
            let missing = (self.lowest_power - lowest_power) as usize;
            self.columns.splice(..0, iter::repeat_n(0, missing));
            self.lowest_power = lowest_power;
        }
        let start = (lowest_power - self.lowest_power) as usize;
        if self.columns.len() < start + count {
            self.columns.resize(start + count, 0);
        }
        &mut self.columns[start..start + count]
    }

    /// The digits of the total times `sign`, most significant first, unless that is negative.
    fn carried(&self, sign: i64) -> Option<Vec<u16>> {
        // Five more digits take up any carry that fits in an `i64`.
        let mut digits = Vec::new();
        let mut carry = 0;
        for column in self.columns.iter().chain(&[0; 5]) {
            carry += sign * column;
            digits.push(carry.rem_euclid(BASE.into()) as u16);
            carry = carry.div_euclid(BASE.into());
        }
        digits.reverse();
        (carry == 0).then_some(digits)
    }

    fn write_text(&self, out: &mut Vec<u8>) -> Result<(), SumOverflow> {
        if let Some(special) = self.special {
            Numeric::without_digits(special, 0).write_text(out);
            return Ok(());
        }
        let (is_negative, digits) = match self.carried(1) {
            Some(digits) => (false, digits),
            None => (true, self.carried(-1).ok_or(SumOverflow)?),
        };
        let weight = self.lowest_power + digits.len() as i64 - 1;
        let datum = numeric::encode(is_negative, self.scale, weight, &digits).ok_or(SumOverflow)?;
        let total = Numeric::decode(&datum).map_err(|_| SumOverflow)?;
        total.write_text(out);
        Ok(())
    }
}
