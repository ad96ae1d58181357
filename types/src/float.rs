//! `real` and `double precision`: IEEE 754, little-endian.
//!
//! The server prints the fewest digits that identify the float, as the Ryū algorithm does, with
//! one difference. A decimal exactly halfway between two floats reads back as the even one, and
//! Ryū uses that when it is shorter, but the server never does: `1e23` prints as
//! `9.999999999999999e+22`. We take Ryū's digits and correct that case.

use std::cmp::Ordering;
use std::ops::Range;
use std::str::FromStr;

use crate::bytes::write_integer;
use crate::scanner::from_ascii;

/// What differs between the two widths.
pub(crate) trait Float: ryu::Float + Into<f64> + FromStr {
    /// Bits in the significand, the implicit one included.
    const PRECISION: u32;
    /// Magnitudes in this range are printed without an exponent.
    const PLAIN: Range<f64>;
}

impl Float for f32 {
    const PRECISION: u32 = f32::MANTISSA_DIGITS;
    const PLAIN: Range<f64> = 1e-4f32 as f64..1e6;
}

impl Float for f64 {
    const PRECISION: u32 = f64::MANTISSA_DIGITS;
    const PLAIN: Range<f64> = 1e-4..1e15;
}

/// NaN equals itself and is greater than everything else; the two zeros are equal.
#[inline]
pub(crate) fn compare(left: f64, right: f64) -> Ordering {
    left.partial_cmp(&right)
        .unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
}

/// A number with the order of [`compare`].
#[inline]
pub(crate) fn sort_prefix(value: f64) -> u64 {
    if value.is_nan() {
        u64::MAX
    } else if value < 0.0 {
        !value.to_bits()
    } else {
        value.to_bits() | 1 << 63
    }
}

/// Refuses a number that only rounding turned into zero or infinity, as the server does.
pub(crate) fn parse<F: Float>(text: &[u8]) -> Option<F> {
    let value: F = from_ascii(text)?;
    let wide: f64 = value.into();
    let names_nonzero_number = || {
        text.iter()
            .take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'))
            .any(|byte| matches!(byte, b'1'..=b'9'))
    };
    let out_of_range: bool = (wide == 0.0 || wide.is_infinite()) && names_nonzero_number();
    (!out_of_range).then_some(value)
}

pub(crate) fn write<F: Float>(out: &mut Vec<u8>, value: F) {
    let wide: f64 = value.into();
    if !wide.is_finite() {
        out.extend_from_slice(match wide {
            f64::INFINITY => b"Infinity",
            f64::NEG_INFINITY => b"-Infinity",
            _ => b"NaN",
        });
        return;
    }

    let mut buffer = ryu::Buffer::new();
    let shortest = buffer.format_finite(value).as_bytes();
    if wide == 0.0 || F::PLAIN.contains(&wide.abs()) {
        // Ryū uses no exponent here either, and no halfway point is this short.
        out.extend_from_slice(shortest.strip_suffix(b".0").unwrap_or(shortest));
        return;
    }

    if wide < 0.0 {
        out.push(b'-');
    }
    let decimal = Decimal::read(shortest);
    let corrected = decimal.off_halfway_point(wide.abs(), F::PRECISION);
    corrected.unwrap_or(decimal).write_scientific(out);
}

/// The positive number `digits` × 10^`exponent`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Reads the magnitude of a nonzero number in any of Ryū's notations.
    fn read(text: &[u8]) -> Self {
        let mut parts = text.split(|&byte| byte == b'e');
        let significand = parts.next().unwrap_or_default();
        let mut exponent = parts.next().and_then(from_ascii).unwrap_or(0);
        let mut digits = 0;
        for (position, &byte) in significand.iter().enumerate() {
            match byte {
                b'-' => {}
                b'.' => exponent -= (significand.len() - position - 1) as i32,
                _ => digits = digits * 10 + u64::from(byte - b'0'),
            }
        }
        while digits > 0 && digits.is_multiple_of(10) {
            digits /= 10;
            exponent += 1;
        }
        Self { digits, exponent }
    }

    /// If this decimal lies exactly halfway between `float` and a neighbouring float, returns the
    /// shortest decimal that is strictly nearer to `float`.
    fn off_halfway_point(self, float: f64, precision: u32) -> Option<Self> {
        // The float is `significand` × 2^(`half_gap_log` + 1), so the halfway points are
        // (2 × `significand` ± 1) × 2^`half_gap_log`. Only those that are whole numbers ending in
        // zeros can be shorter than the float's own digits.
        let bits = float.to_bits();
        let significand = (bits & ((1 << 52) - 1) | 1 << 52) >> (f64::MANTISSA_DIGITS - precision);
        let half_gap_log = u32::try_from(bits >> 52)
            .ok()?
            .checked_sub(1023 + precision)?;
        let zeros = u32::try_from(self.exponent).ok()?;

        // Ten is five times two: compare the powers of two and the odd parts separately.
        let twos = self.digits.trailing_zeros();
        let odd_part = (self.digits >> twos).checked_mul(5u64.checked_pow(zeros)?)?;
        if twos + zeros != half_gap_log || odd_part.abs_diff(2 * significand) != 1 {
            return None;
        }

        // Walk from the halfway point towards the float in the coarsest decimal steps that are
        // smaller than the gap between floats, and stop at the step nearest to it.
        let gap = 2u128.checked_pow(half_gap_log + 1)?;
        let exponent = gap.ilog10().min(zeros);
        let step = 10u128.pow(exponent);
        let steps = u64::try_from((gap + step) / (2 * step)).ok()?;
        let halfway = self
            .digits
            .checked_mul(10u64.checked_pow(zeros - exponent)?)?;
        let digits = if odd_part > 2 * significand {
            halfway - steps
        } else {
            halfway + steps
        };
        Some(Self {
            digits,
            exponent: exponent as i32,
        })
    }

    /// Writes `1.5e+07`: the exponent has a sign and at least two digits.
    fn write_scientific(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let (first, rest) = buffer.format(self.digits).as_bytes().split_at(1);
        out.extend_from_slice(first);
        if !rest.is_empty() {
            out.push(b'.');
            out.extend_from_slice(rest);
        }
        let exponent = self.exponent + rest.len() as i32;
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        if exponent.abs() < 10 {
            out.push(b'0');
        }
        write_integer(out, exponent.abs());
    }
}
