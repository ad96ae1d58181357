//! `numeric`: a decimal of any length, in base-10000 digits.
//!
//! The top two bits of the first 16-bit word choose the form:
//!
//! ```text
//! short    10 | negative (1) | scale (6) | weight (7, signed)      then digits
//! long     0  | negative (1) | scale (14), then weight (i16)       then digits
//! special  0xC000 NaN, 0xD000 infinity, 0xF000 minus infinity
//! ```
//!
//! Digits are 16-bit words, most significant first, without zeros at either end. The first counts
//! units of 10000^`weight`. The scale is how many decimal places to print, and has no bearing on
//! equality: 1.50 equals 1.5.
//!
//! PostgreSQL defines the format in `utils/adt/numeric.c`.

use std::cmp::Ordering;
use std::iter;

use smallvec::SmallVec;

use crate::MalformedValue;
use crate::bytes::{four_digits, write_integer};
use crate::lookup3::hash_bytes;
use crate::scanner::Scanner;

pub(crate) const BASE: u16 = 10_000;

const SHORT: u16 = 0x8000;
const SHORT_NEGATIVE: u16 = 0x2000;
const SHORT_SCALE_MAX: u16 = 0x3F;
const LONG_NEGATIVE: u16 = 0x4000;
const LONG_SCALE_MAX: u16 = 0x3FFF;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEGATIVE_INFINITY: u16 = 0xF000;

/// Digits on their way to a datum.
type Digits = SmallVec<[u16; 32]>;

/// A `numeric` value.
#[derive(Clone, Copy, Debug)]
pub struct Numeric<'a> {
    pub(crate) class: Class,
    pub(crate) scale: u16,
    pub(crate) weight: i32,
    digits: &'a [[u8; 2]],
}

/// The kinds of value, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    NegativeInfinity,
    Negative,
    Zero,
    Positive,
    Infinity,
    NotANumber,
}

impl<'a> Numeric<'a> {
    #[inline]
    pub(crate) fn decode(datum: &'a [u8]) -> Result<Self, MalformedValue> {
        const BAD_HEADER: MalformedValue = MalformedValue("numeric has a bad header or length");
        let ([header, rest @ ..], []) = datum.as_chunks() else {
            return Err(BAD_HEADER);
        };
        match (u16::from_le_bytes(*header), rest) {
            // Before version 9.1 every value had a weight, and pg_upgrade keeps it.
            (NAN, [] | [_]) => Ok(Self::without_digits(Class::NotANumber, 0)),
            (INFINITY, []) => Ok(Self::without_digits(Class::Infinity, 0)),
            (NEGATIVE_INFINITY, []) => Ok(Self::without_digits(Class::NegativeInfinity, 0)),
            (header @ SHORT..NAN, digits) => {
                let scale = (header >> 7) & SHORT_SCALE_MAX;
                let weight = (header << 9).cast_signed() >> 9;
                Self::finite(header & SHORT_NEGATIVE != 0, scale, weight, digits)
            }
            (header @ ..SHORT, [weight, digits @ ..]) => {
                let scale = header & LONG_SCALE_MAX;
                let weight = i16::from_le_bytes(*weight);
                Self::finite(header & LONG_NEGATIVE != 0, scale, weight, digits)
            }
            _ => Err(BAD_HEADER),
        }
    }

    pub(crate) fn without_digits(class: Class, scale: u16) -> Self {
        Self {
            class,
            scale,
            weight: 0,
            digits: &[],
        }
    }

    #[inline]
    fn finite(
        is_negative: bool,
        scale: u16,
        weight: i16,
        digits: &'a [[u8; 2]],
    ) -> Result<Self, MalformedValue> {
        let class = match digits {
            [] => return Ok(Self::without_digits(Class::Zero, scale)),
            [[0, 0], ..] | [.., [0, 0]] => {
                return Err(MalformedValue("numeric is padded with zeros"));
            }
            _ if is_negative => Class::Negative,
            _ => Class::Positive,
        };
        let numeric = Self {
            class,
            scale,
            weight: weight.into(),
            digits,
        };
        if numeric.digits().any(|digit| digit >= BASE) {
            return Err(MalformedValue("numeric has a digit above 9999"));
        }
        Ok(numeric)
    }

    /// The stored digits, most significant first.
    #[inline]
    pub(crate) fn digits(&self) -> impl ExactSizeIterator<Item = u16> + use<'a> {
        self.digits.iter().copied().map(u16::from_le_bytes)
    }

    /// The digit that counts units of 10000^`power`, whether stored or not.
    fn digit_at(&self, power: i32) -> u32 {
        let index = usize::try_from(self.weight - power).ok();
        let digit = index.and_then(|index| self.digits.get(index));
        digit.map_or(0, |digit| u16::from_le_bytes(*digit).into())
    }

    /// Its value times 10^`scale`, if that is a whole number which fits.
    #[inline]
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let sign = match self.class {
            Class::Zero => return Some(0),
            Class::Positive => 1,
            Class::Negative => -1,
            _ => return None,
        };
        let add = |sum: i128, (digit, power): (u16, i32)| {
            let exponent = 4 * power + i32::from(scale);
            let (digit, factor) = (
                i128::from(digit),
                10_i128.checked_pow(exponent.unsigned_abs())?,
            );
            match exponent {
                0.. => sum.checked_add(digit.checked_mul(factor)?),
                _ => sum.checked_add((digit % factor == 0).then(|| digit / factor)?),
            }
        };
        let powers = (i32::MIN..=self.weight).rev();
        Some(sign * self.digits().zip(powers).try_fold(0, add)?)
    }

    pub(crate) fn compare(&self, other: &Numeric<'_>) -> Ordering {
        self.class.cmp(&other.class).then_with(|| {
            let by_weight = self.weight.cmp(&other.weight);
            let by_magnitude = by_weight.then_with(|| self.digits().cmp(other.digits()));
            match self.class {
                Class::Negative => by_magnitude.reverse(),
                _ => by_magnitude,
            }
        })
    }

    /// The class, then the weight and the first three digits, which run backwards below zero.
    pub(crate) fn sort_prefix(&self) -> u64 {
        const MAGNITUDE_BITS: u32 = 56;
        let weight: u64 = self.weight.abs_diff(i16::MIN.into()).into();
        let leading: u64 = (0..3).fold(0, |leading, index| {
            leading * u64::from(BASE) + u64::from(self.digit_at(self.weight - index))
        });
        let magnitude: u64 = match self.class {
            Class::Negative => !(weight << 40 | leading) & ((1 << MAGNITUDE_BITS) - 1),
            _ => weight << 40 | leading,
        };
        (self.class as u64) << MAGNITUDE_BITS | magnitude
    }

    /// Appends the datum, in its shortest form.
    pub(crate) fn write_datum(&self, out: &mut Vec<u8>) -> Option<()> {
        let special: u16 = match self.class {
            Class::NegativeInfinity => NEGATIVE_INFINITY,
            Class::Infinity => INFINITY,
            Class::NotANumber => NAN,
            Class::Negative | Class::Zero | Class::Positive => {
                let digits: Digits = self.digits().collect();
                let is_negative: bool = self.class == Class::Negative;
                return encode_into(is_negative, self.scale, self.weight.into(), &digits, out);
            }
        };
        out.extend_from_slice(&special.to_le_bytes());
        Some(())
    }

    /// Ignores the sign as well as the scale.
    pub(crate) fn hash(&self) -> u32 {
        match self.class {
            Class::NegativeInfinity | Class::Infinity | Class::NotANumber => 0,
            Class::Zero => u32::MAX,
            Class::Negative | Class::Positive => {
                hash_bytes(self.digits.as_flattened()) ^ self.weight.cast_unsigned()
            }
        }
    }

    pub(crate) fn write_text(&self, out: &mut Vec<u8>) {
        match self.class {
            Class::NegativeInfinity => return out.extend_from_slice(b"-Infinity"),
            Class::Infinity => return out.extend_from_slice(b"Infinity"),
            Class::NotANumber => return out.extend_from_slice(b"NaN"),
            Class::Negative => out.push(b'-'),
            Class::Zero | Class::Positive => {}
        }

        let leading = self.weight.max(0);
        write_integer(out, self.digit_at(leading));
        for power in (0..leading).rev() {
            out.extend_from_slice(&four_digits(self.digit_at(power)));
        }

        if self.scale > 0 {
            out.push(b'.');
            let end = out.len() + usize::from(self.scale);
            for place in 1..=i32::from(self.scale.div_ceil(4)) {
                out.extend_from_slice(&four_digits(self.digit_at(-place)));
            }
            out.truncate(end);
        }
    }
}

/// Builds the datum of a finite number whose digits may have zeros at either end, or returns
/// `None` if the format cannot hold it.
pub(crate) fn encode(
    is_negative: bool,
    scale: u16,
    weight: i64,
    digits: &[u16],
) -> Option<Vec<u8>> {
    let mut datum: Vec<u8> = Vec::new();
    encode_into(is_negative, scale, weight, digits, &mut datum)?;
    Some(datum)
}

fn encode_into(
    is_negative: bool,
    scale: u16,
    weight: i64,
    digits: &[u16],
    out: &mut Vec<u8>,
) -> Option<()> {
    let first = digits.iter().position(|&digit| digit != 0);
    let last = digits.iter().rposition(|&digit| digit != 0);
    let (is_negative, weight, digits) = match first.zip(last) {
        Some((first, last)) => (is_negative, weight - first as i64, &digits[first..=last]),
        None => (false, 0, &[][..]),
    };
    let weight = i16::try_from(weight).ok()?;

    let header: &[u16] = if scale <= SHORT_SCALE_MAX && (-64..64).contains(&weight) {
        let sign = if is_negative { SHORT_NEGATIVE } else { 0 };
        &[SHORT | sign | (scale << 7) | (weight.cast_unsigned() & 0x7F)]
    } else if scale <= LONG_SCALE_MAX {
        let sign = if is_negative { LONG_NEGATIVE } else { 0 };
        &[sign | scale, weight.cast_unsigned()]
    } else {
        return None;
    };
    for word in header.iter().chain(digits) {
        out.extend_from_slice(&word.to_le_bytes());
    }
    Some(())
}

pub(crate) fn parse(text: &[u8]) -> Option<Vec<u8>> {
    let mut datum: Vec<u8> = Vec::new();
    parse_into(text, &mut datum)?;
    Some(datum)
}

pub(crate) fn parse_into(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut scanner: Scanner<'_> = Scanner::new(text);
    let special: u16 = if scanner.accept("nan") {
        NAN
    } else {
        let is_negative: bool = scanner.minus();
        if !scanner.accept("infinity") && !scanner.accept("inf") {
            return parse_finite(text, out);
        }
        if is_negative {
            NEGATIVE_INFINITY
        } else {
            INFINITY
        }
    };
    (scanner.is_done()).then(|| out.extend_from_slice(&special.to_le_bytes()))
}

fn parse_finite(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut scanner = Scanner::new(text);
    let is_negative = scanner.minus();
    let (whole, fraction) = (scanner.digits(), scanner.fraction());
    let exponent = if scanner.accept("e") {
        i64::from(i32::try_from(scanner.integer()?).ok()?)
    } else {
        0
    };
    if !scanner.is_done() || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }

    // Pad both ends so that the decimal point falls between two groups of four.
    let before_point = whole.len() as i64 + exponent;
    let padding = (-before_point).rem_euclid(4);
    let groups: usize = (padding as usize + whole.len() + fraction.len()).div_ceil(4);
    let mut decimal = iter::repeat_n(&b'0', padding as usize)
        .chain(whole)
        .chain(fraction);
    let mut next_place = || decimal.next().map_or(0, |digit| u16::from(digit - b'0'));
    let digits: Digits = (0..groups)
        .map(|_| (0..4).fold(0, |group, _| group * 10 + next_place()))
        .collect();

    let scale: u16 = (fraction.len() as i64 - exponent).max(0).try_into().ok()?;
    let weight: i64 = (before_point + padding) / 4 - 1;
    encode_into(is_negative, scale, weight, &digits, out)
}
