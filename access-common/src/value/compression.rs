//! Compressed values, in PostgreSQL's own pglz or in the LZ4 block format.
//!
//! ```text
//! 0  method (top 2 bits: 0 pglz, 1 lz4) and the datum's length (low 30)     4  compressed bytes
//! ```
//!
//! A pglz stream is groups of a control byte and up to eight items, one per bit from the lowest.
//! A clear bit is a literal byte. A set bit repeats earlier output:
//!
//! ```text
//! distance, high 4 bits | length - 3 (4 bits)     distance, low 8 bits     [length - 18]
//! ```
//!
//! The third byte is there only when the four length bits are all set.

use super::MalformedValue;
use super::bytes::take_word;
use super::varlena::LENGTH_MASK;

/// A compressed datum.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    method: Method,
    datum_length: u32,
    input: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
enum Method {
    Pglz,
    Lz4,
}

impl Method {
    /// The most bytes of output that one byte of input can stand for.
    fn expansion_max(self) -> usize {
        match self {
            Self::Pglz => (18 + 255) / 3,
            Self::Lz4 => 255,
        }
    }
}

impl<'a> Compressed<'a> {
    /// Reads the bytes after a compressed value's varlena header, which is also what the chunks of
    /// a compressed external value hold.
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self, MalformedValue> {
        let header = take_word(&mut bytes)?;
        let method = match header >> 30 {
            0 => Method::Pglz,
            1 => Method::Lz4,
            _ => return Err(MalformedValue("value has an unknown compression method")),
        };
        Ok(Self {
            method,
            datum_length: header & LENGTH_MASK,
            input: bytes,
        })
    }

    /// Appends the datum to `out`, or on failure leaves `out` as it was.
    pub fn decompress_into(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        let length = self.datum_length as usize;
        if length.div_ceil(self.method.expansion_max()) > self.input.len() {
            return Err(MalformedValue("compressed value claims an impossible size"));
        }
        let start = out.len();
        out.resize(start + length, 0);
        let written = match self.method {
            Method::Pglz => decompress_pglz(self.input, &mut out[start..]),
            Method::Lz4 => lz4_flex::block::decompress_into(self.input, &mut out[start..]).ok(),
        };
        if written != Some(length) {
            out.truncate(start);
            return Err(MalformedValue("compressed value does not decompress"));
        }
        Ok(())
    }
}

/// Returns how much of `output` the whole of `input` filled.
fn decompress_pglz(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    while let Some(&control) = input.split_off_first() {
        for bit in 0..8 {
            let Some(&first) = input.split_off_first() else {
                break;
            };
            if control & (1 << bit) == 0 {
                *output.get_mut(written)? = first;
                written += 1;
                continue;
            }
            let distance = usize::from(u16::from_be_bytes([first >> 4, *input.split_off_first()?]));
            let mut length = usize::from(first & 15) + 3;
            if length == 18 {
                length += usize::from(*input.split_off_first()?);
            }
            let source = written.checked_sub(distance).filter(|_| distance > 0)?;
            written += length;
            repeat_prefix(output.get_mut(source..written)?, distance);
        }
    }
    Some(written)
}

/// Fills `window` with repeats of its first `period` bytes, doubling what it copies each time.
fn repeat_prefix(window: &mut [u8], period: usize) {
    let mut filled = period;
    while filled < window.len() {
        let length = filled.min(window.len() - filled);
        window.copy_within(..length, filled);
        filled += length;
    }
}
