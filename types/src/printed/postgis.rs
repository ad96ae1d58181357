//! PostGIS's `geometry` and `geography`, which print as extended well-known binary in hexadecimal.
//!
//! ```text
//! SRID (3 bytes, highest first) | flags | more flags (8 bytes)? | bounding box (float4s)? | shape
//! shape: kind (u32) | count (u32) | points, or the sizes of rings and their points, or shapes
//! ```

use super::{Reader, Written};
use crate::MalformedValue;
use crate::bytes::hex_digits;

const HAS_Z: u8 = 1;
const HAS_M: u8 = 2;
const HAS_BOX: u8 = 4;
const IS_GEODETIC: u8 = 8;
/// Both bits: the first has another meaning in the format before PostGIS 3, which lacks the second.
const HAS_MORE_FLAGS: u8 = 0x10 | 0x40;

const POINT: u32 = 1;
const LINE: u32 = 2;
const POLYGON: u32 = 3;
const ARCS: u32 = 8;
const TRIANGLE: u32 = 14;

const DEPTH_MAX: usize = 200;

struct Shapes<'a> {
    reader: Reader<'a>,
    flags: u8,
    out: &'a mut Vec<u8>,
}

pub(super) fn write(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    let [high, middle, low, flags] = reader.array()?;
    let mut shapes = Shapes { reader, flags, out };
    if flags & HAS_MORE_FLAGS == HAS_MORE_FLAGS {
        shapes.reader.offset += 8;
    }
    if flags & HAS_BOX != 0 {
        shapes.reader.offset += if flags & IS_GEODETIC != 0 {
            24
        } else {
            shapes.point_bytes()
        };
    }
    shapes.shape(u32::from_be_bytes([0, high & 0x1F, middle, low]), 0)
}

impl Shapes<'_> {
    fn point_bytes(&self) -> usize {
        8 * (2 + (self.flags & (HAS_Z | HAS_M)).count_ones() as usize)
    }

    fn put(&mut self, bytes: &[u8]) {
        let digits = bytes.iter().flat_map(|&byte| hex_digits(byte));
        self.out
            .extend(digits.map(|digit| digit.to_ascii_uppercase()));
    }

    fn word(&mut self, word: u32) {
        self.put(&word.to_le_bytes());
    }

    fn points(&mut self, count: u32) -> Written {
        let coordinates = self.reader.take(count as usize * self.point_bytes())?;
        self.put(coordinates);
        Ok(())
    }

    fn shape(&mut self, srid: u32, depth: usize) -> Written {
        let (kind, count) = (self.reader.u32()?, self.reader.u32()?);
        let code = match kind {
            _ if depth > DEPTH_MAX => return Err(MalformedValue("geometry nests too deeply")),
            1..=12 => kind,
            13 => 15,
            TRIANGLE => 17,
            15 => 16,
            _ => return Err(MalformedValue("geometry is of an unknown kind")),
        };
        let has = |flag: u8| u32::from(self.flags & flag != 0);
        let code = code | has(HAS_Z) << 31 | has(HAS_M) << 30 | u32::from(srid != 0) << 29;
        self.put(&[1]);
        self.word(code);
        if srid != 0 {
            self.word(srid);
        }
        match kind {
            POINT if count == 0 => self.put(
                &(0x7FF8_u64 << 48)
                    .to_le_bytes()
                    .repeat(self.point_bytes() / 8),
            ),
            POINT => self.points(1)?,
            LINE | ARCS | TRIANGLE => {
                if kind == TRIANGLE && count > 0 {
                    self.word(1);
                }
                self.word(count);
                self.points(count)?;
            }
            POLYGON => {
                self.word(count);
                let sizes = self.reader.take(4 * (count as usize).next_multiple_of(2))?;
                for size in &sizes.as_chunks().0[..count as usize] {
                    self.put(size);
                    self.points(u32::from_le_bytes(*size))?;
                }
            }
            _ => {
                self.word(count);
                (0..count).try_for_each(|_| self.shape(0, depth + 1))?;
            }
        }
        Ok(())
    }
}
