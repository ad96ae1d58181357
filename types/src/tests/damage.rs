//! Seeded mutations of good input. Nothing may panic, and what is accepted must hang together.

use std::cmp::Ordering;

use fastrand::Rng;

use super::storage::{COMPRESSED, EXTERNAL};
use super::{DATUMS, PARSING, cases, from_hex};
use crate::{MalformedValue, Sum, Type, Varlena};

const ROUNDS: usize = 400;

fn mutate(random: &mut Rng, good: &[u8]) -> Vec<u8> {
    const TELLING: &[u8] = b"\0\x01\x7f\x80\xff09-.:e{}\",\\ ";
    let mut bytes = good.to_vec();
    for _ in 0..random.usize(1..=3) {
        let position = random.usize(..=bytes.len());
        let telling = TELLING[random.usize(..TELLING.len())];
        match (random.u8(..8), bytes.get_mut(position)) {
            (0..3, Some(byte)) => *byte ^= 1 << random.u8(..8),
            (3..6, Some(byte)) => *byte = telling,
            (6, _) => bytes.truncate(position),
            _ => bytes.insert(position, telling),
        }
    }
    bytes
}

fn check_printable(column_type: &Type, datum: &[u8]) -> Result<(), MalformedValue> {
    column_type.decode(datum)?.write_text(&mut Vec::new())
}

#[test]
fn damaged_datums_are_refused_or_usable() {
    let mut random = Rng::with_seed(1);
    let mut refused = 0;
    for (column_type, [good, _, _]) in cases(DATUMS) {
        let good = from_hex(good);
        for _ in 0..ROUNDS {
            let datum = mutate(&mut random, &good);
            let forward = column_type.compare(&datum, &good);
            let backward = column_type.compare(&good, &datum);
            assert_eq!(forward.ok(), backward.ok().map(Ordering::reverse));
            let hash = column_type.hash(&datum);
            let added =
                Sum::new(&column_type).map(|mut sum| sum.add(&datum).map(|()| sum.to_text()));
            if check_printable(&column_type, &datum).is_err() {
                refused += 1;
                continue;
            }
            let context = format!("{column_type} {datum:?}");
            assert!(hash.is_ok(), "{context}");
            assert!(forward.is_ok() || !column_type.has_equality(), "{context}");
            assert!(matches!(added, None | Some(Ok(Ok(Some(_))))), "{context}");
        }
    }
    assert!(refused > ROUNDS, "the mutations do too little harm");
}

#[test]
fn garbled_text_is_refused_or_gives_a_good_datum() {
    let mut random = Rng::with_seed(2);
    let printed = cases(DATUMS).map(|(column_type, [_, _, text])| (column_type, text));
    let typed = cases(PARSING).map(|(column_type, [text, _])| (column_type, text));
    for (column_type, good) in printed.chain(typed) {
        for _ in 0..ROUNDS {
            let text = mutate(&mut random, good.as_bytes());
            if let Ok(datum) = column_type.parse(&text) {
                let outcome = check_printable(&column_type, &datum);
                assert_eq!(outcome, Ok(()), "{column_type} {}", text.escape_ascii());
            }
        }
    }
}

#[test]
fn damaged_varlenas_stay_within_their_bytes() {
    let mut random = Rng::with_seed(3);
    for good in [COMPRESSED[0], COMPRESSED[1], EXTERNAL].map(from_hex) {
        for _ in 0..20 * ROUNDS {
            let bytes = mutate(&mut random, &good);
            let Ok((varlena, length)) = Varlena::parse(&bytes) else {
                continue;
            };
            assert!((1..=bytes.len()).contains(&length), "{bytes:?}");
            if let Varlena::Compressed(compressed) = varlena {
                let mut out = Vec::new();
                let outcome = compressed.decompress_into(&mut out);
                assert!(outcome.is_ok() || out.is_empty(), "{bytes:?}");
                assert!(out.capacity() <= 255 * bytes.len(), "{bytes:?}");
            }
        }
    }
}
