//! PostgreSQL's own compression format, pglz.
//!
//! A stream is groups of a control byte and up to eight items, one per bit from the lowest.
//! A clear bit is a literal byte. A set bit repeats earlier output:
//!
//! ```text
//! distance, high 4 bits | length - 3 (4 bits)     distance, low 8 bits     [length - 18]
//! ```
//!
//! The third byte is there only when the four length bits are all set.
//!
//! Our compressor is greedy and keeps no chains: it remembers the last two places where each
//! hash of three bytes was seen, and takes the longer match. So its time is linear whatever the
//! input, at the price of a few percent of size.
//!
//! PostgreSQL defines the format in `common/pg_lzcompress.h`.

const DISTANCE_MAX: usize = (1 << 12) - 1;
const MATCH_MIN: usize = 3;
/// The shortest match that needs the third byte.
const LONG_MATCH_MIN: usize = 18;
const MATCH_MAX: usize = LONG_MATCH_MIN + 255;
const HASH_BITS: u32 = 12;

/// Appends `input` compressed, or gives up part way, returning false, if the stream would be
/// longer than `budget` or looks as if it will be.
pub(crate) fn compress(input: &[u8], budget: usize, out: &mut Vec<u8>) -> bool {
    // Input that has not shrunk by here is taken to be random, or compressed already.
    let trial_length: usize = (input.len() / 16).max(1024);
    let start: usize = out.len();
    let mut history: History = History([[0; 2]; 1 << HASH_BITS]);
    let mut position: usize = 0;
    while position < input.len() {
        let control: usize = out.len();
        out.push(0);
        for bit in 0..8 {
            let Some(&literal) = input.get(position) else {
                break;
            };
            let (length, distance): (usize, usize) = history.longest_match(input, position);
            if length < MATCH_MIN {
                out.push(literal);
                position += 1;
                continue;
            }
            out[control] |= 1 << bit;
            let nibble: usize = length.min(LONG_MATCH_MIN) - MATCH_MIN;
            out.extend_from_slice(&[(distance >> 8 << 4 | nibble) as u8, distance as u8]);
            out.extend(length.checked_sub(LONG_MATCH_MIN).map(|extra| extra as u8));
            position += length;
            // What follows a match often recurs together with the match's end.
            history.remember(input, position - 2);
            history.remember(input, position - 1);
        }
        let written: usize = out.len() - start;
        if written > budget || (position >= trial_length && written > position) {
            return false;
        }
    }
    true
}

/// The low 16 bits of the two latest positions of each hash. An entry is only a hint, since the
/// bytes are always compared, so one that is stale or was never set does no harm.
struct History([[u16; 2]; 1 << HASH_BITS]);

impl History {
    /// Notes `position`, and returns the earlier ones that had its hash.
    #[inline]
    fn remember(&mut self, input: &[u8], position: usize) -> Option<[u16; 2]> {
        let &[first, second, third] = input[position..].first_chunk()?;
        let hash: u32 = u32::from_le_bytes([first, second, third, 0]).wrapping_mul(0x9E37_79B1);
        let bucket: &mut [u16; 2] = &mut self.0[(hash >> (32 - HASH_BITS)) as usize];
        let earlier: [u16; 2] = *bucket;
        *bucket = [position as u16, earlier[0]];
        Some(earlier)
    }

    /// The length and distance of the best repeat at `position`.
    #[inline]
    fn longest_match(&mut self, input: &[u8], position: usize) -> (usize, usize) {
        let wanted: &[u8] = &input[position..input.len().min(position + MATCH_MAX)];
        let mut best: (usize, usize) = (0, 0);
        for earlier in self.remember(input, position).into_iter().flatten() {
            let distance: usize = (position as u16).wrapping_sub(earlier).into();
            if (1..=DISTANCE_MAX.min(position)).contains(&distance) {
                let length: usize = common_length(&input[position - distance..], wanted);
                best = best.max((length, distance));
            }
        }
        best
    }
}

/// How many leading bytes are equal. `earlier` is at least as long as `wanted`.
#[inline]
fn common_length(earlier: &[u8], wanted: &[u8]) -> usize {
    let mut length: usize = 0;
    for (left, right) in earlier.as_chunks().0.iter().zip(wanted.as_chunks().0) {
        let difference: u64 = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    let tail = earlier[length..].iter().zip(&wanted[length..]);
    length + tail.take_while(|(left, right)| left == right).count()
}

/// Returns how much of `output` the whole of `input` filled.
pub fn decompress(mut input: &[u8], output: &mut [u8]) -> Option<usize> {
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
            let mut length = usize::from(first & 15) + MATCH_MIN;
            if length == LONG_MATCH_MIN {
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
