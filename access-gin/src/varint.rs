//! Numbers of seven bits to a byte, low bits first, with the high bit set on all but the last byte.
//!
//! Their lengths vary at random, so a loop over bytes would mispredict at every other number. These
//! work on a whole word instead.

/// No number is longer.
pub(crate) const WORD_BYTES: usize = 8;

const HIGH_BITS: u64 = 0x8080_8080_8080_8080;

/// The bytes of a number below 2^56, followed by zeros, and how many count.
#[inline]
pub(crate) fn encode(number: u64) -> ([u8; WORD_BYTES], usize) {
    let mut word: u64 = number & 0x0FFF_FFFF | (number & 0x00FF_FFFF_F000_0000) << 4;
    word = word & 0x0000_3FFF_0000_3FFF | (word & 0x0FFF_C000_0FFF_C000) << 2;
    word = word & 0x007F_007F_007F_007F | (word & 0x3F80_3F80_3F80_3F80) << 1;
    let last_byte: u32 = (word | 1).ilog2() / 8;
    word |= HIGH_BITS & ((1 << (8 * last_byte)) - 1);
    (word.to_le_bytes(), last_byte as usize + 1)
}

/// The number that `bytes` start with, and its length. One that does not end within `bytes`, or
/// within a word, gets a length of one more than that.
#[inline]
pub(crate) fn decode(bytes: &[u8]) -> (u64, usize) {
    let mut word: u64 = match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => (bytes.iter().rev()).fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let ends: u64 = !word & HIGH_BITS;
    word &= ends ^ ends.wrapping_sub(1);
    word = word & 0x007F_007F_007F_007F | (word & 0x7F00_7F00_7F00_7F00) >> 1;
    word = word & 0x0000_3FFF_0000_3FFF | (word & 0x3FFF_0000_3FFF_0000) >> 2;
    word = word & 0x0FFF_FFFF | (word & 0x0FFF_FFFF_0000_0000) >> 4;
    (word, ends.trailing_zeros() as usize / 8 + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_length_come_back() {
        assert_eq!(encode(2043), ([0xFB, 0x0F, 0, 0, 0, 0, 0, 0], 2));
        for bits in 1..=56usize {
            for number in [1 << (bits - 1), (1 << bits) - 1] {
                let (mut bytes, length) = encode(number);
                assert_eq!(length, bits.div_ceil(7));
                bytes[length..].fill(0xFF);
                assert_eq!(decode(&bytes), (number, length));
                assert_eq!(decode(&bytes[..length]), (number, length));
                assert_eq!(decode(&bytes[..length - 1]).1, length);
            }
        }
    }
}
