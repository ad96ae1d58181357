//! Seeded damage to an example, with no knowledge of coverage.

use fastrand::Rng;

use crate::Form;
use crate::edits::EDIT_BYTES;

/// Ends of ranges, and what text formats give a meaning to.
#[rustfmt::skip]
const TELLING: &[&[u8]] = &[
    b"\0", b"\x01", b"\x7f", b"\x80", b"\xff", b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xff\xff\xff\xff",
    b"0", b"9", b"-", b"+", b".", b":", b"/", b"e", b"{", b"}", b"[", b"]", b"(", b")", b"\"", b"'",
    b",", b";", b"\\", b" ", b"\n", b"\r", b"2147483647", b"4294967296", b"9223372036854775807",
    "é".as_bytes(), "\u{a0}".as_bytes(), "\u{202f}".as_bytes(), "İ".as_bytes(),
];

pub fn mutate(form: Form, examples: &[Vec<u8>], seed: u64) -> Vec<u8> {
    let random = &mut Rng::with_seed(seed);
    let mut input = random.choice(examples).unwrap().clone();
    for _ in 0..random.usize(1..=3) {
        match form {
            Form::Edits => input.extend([(); EDIT_BYTES].map(|()| random.u8(..))),
            Form::Bytes => change(&mut input, random),
        }
    }
    input
}

/// Leaves the first byte, which is the variant.
fn change(input: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(1..=input.len());
    let end = |length: usize| input.len().min(start + length);
    let telling = *random.choice(TELLING).unwrap();
    let (replaced, new) = match random.u8(..8) {
        0 | 1 if start < input.len() => (start..end(1), vec![input[start] ^ 1 << random.u8(..8)]),
        2 | 3 => (start..end(telling.len()), telling.to_vec()),
        4 => (start..end(1 << random.u8(..10)), Vec::new()),
        5 => {
            let piece = &input[start..end(random.usize(1..8))];
            (start..start, piece.repeat(random.usize(1..40)))
        }
        _ => (start..start, telling.to_vec()),
    };
    input.splice(replaced, new);
}
