//! Compressed values, in PostgreSQL's own pglz or in the LZ4 block format.
//!
//! ```text
//! 0  method (top 2 bits: 0 pglz, 1 lz4) and the datum's length (low 30)     4  compressed bytes
//! ```
//!
//! PostgreSQL defines the format in `access/toast_compression.h`.

use crate::bytes::take_word;
use crate::layout::LENGTH_MASK;
use crate::{MalformedValue, pglz};

/// Bytes in the word of method and length.
const WORD_LENGTH: usize = 4;

/// A compressed datum.
#[derive(Clone, Copy, Debug)]
pub struct Compressed<'a> {
    method: Method,
    datum_length: u32,
    /// With the word that gives the other two.
    bytes: &'a [u8],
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
    pub fn parse(bytes: &'a [u8]) -> Result<Self, MalformedValue> {
        let header = take_word(&mut &*bytes)?;
        let method = match header >> 30 {
            0 => Method::Pglz,
            1 => Method::Lz4,
            _ => return Err(MalformedValue("value has an unknown compression method")),
        };
        Ok(Self {
            method,
            datum_length: header & LENGTH_MASK,
            bytes,
        })
    }

    /// Compresses `datum` with pglz, appends what [`Compressed::parse`] reads and returns true, if
    /// that saves at least a quarter. Otherwise leaves `out` as it was.
    pub fn compress(datum: &[u8], out: &mut Vec<u8>) -> bool {
        let budget: usize = datum.len() - datum.len().div_ceil(4);
        if budget <= WORD_LENGTH || datum.len() > LENGTH_MASK as usize {
            return false;
        }
        let start: usize = out.len();
        out.extend_from_slice(&(datum.len() as u32).to_le_bytes());
        let fits: bool = pglz::compress(datum, budget - WORD_LENGTH, out);
        if !fits {
            out.truncate(start);
        }
        fits
    }

    /// What it was parsed from.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The length of the datum.
    pub fn datum_length(&self) -> usize {
        self.datum_length as usize
    }

    /// Appends the datum to `out`, or on failure leaves `out` as it was.
    pub fn decompress_into(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        let (length, input) = (self.datum_length(), &self.bytes[WORD_LENGTH..]);
        if length.div_ceil(self.method.expansion_max()) > input.len() {
            return Err(MalformedValue("compressed value claims an impossible size"));
        }
        let start = out.len();
        out.resize(start + length, 0);
        let written = match self.method {
            Method::Pglz => pglz::decompress(input, &mut out[start..]),
            Method::Lz4 => lz4_flex::block::decompress_into(input, &mut out[start..]).ok(),
        };
        if written != Some(length) {
            out.truncate(start);
            return Err(MalformedValue("compressed value does not decompress"));
        }
        Ok(())
    }
}
