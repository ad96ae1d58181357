//! What the write path needs of values: parsing in place, headers, compression and sort prefixes.

use fastrand::Rng;

use super::storage::{COMPRESSED, EXTERNAL};
use super::{DATUMS, PARSING, cases, from_hex, parse};
use crate::{Compressed, ToastPointer, Type, Varlena};

#[test]
fn parsing_appends_the_datum_or_nothing() {
    for (column_type, [text, _]) in cases(PARSING) {
        let mut out = b"odd".to_vec();
        let outcome = column_type.parse_into(text.as_bytes(), &mut out);
        let alone = column_type.parse(text.as_bytes());
        assert_eq!(outcome.is_ok(), alone.is_ok(), "{text}");
        assert_eq!(
            out,
            [&b"odd"[..], &alone.unwrap_or_default()].concat(),
            "{text}"
        );
    }
}

#[test]
fn integers_parse_as_rust_parses_them() {
    let mut random = Rng::with_seed(5);
    for _ in 0..20_000 {
        let edge = 1i128 << [0, 15, 31, 63, 64][random.usize(..5)];
        let sign = ["", "-", "+", "-+", "000", "-00"][random.usize(..6)];
        let tail = ["", "", "", ":", "/"][random.usize(..5)];
        let text = format!("{sign}{}{tail}", edge + random.i128(-2..2));
        let datum = |column_type: Type| column_type.parse(text.as_bytes()).ok();
        assert_eq!(
            datum(Type::Int2),
            text.parse().ok().map(|n: i16| n.to_le_bytes().into())
        );
        assert_eq!(
            datum(Type::Int4),
            text.parse().ok().map(|n: i32| n.to_le_bytes().into())
        );
        assert_eq!(
            datum(Type::Int8),
            text.parse().ok().map(|n: i64| n.to_le_bytes().into())
        );
    }
}

fn written(varlena: Varlena<'_>) -> Vec<u8> {
    let mut out = Vec::new();
    varlena.write(&mut out);
    assert_eq!(out.len(), varlena.stored_length());
    assert_eq!(varlena.needs_alignment(), out[0] & 1 == 0);
    out
}

#[test]
fn varlenas_are_written_as_the_server_writes_them() {
    for stored in [COMPRESSED[0], COMPRESSED[1], EXTERNAL].map(from_hex) {
        assert_eq!(written(Varlena::parse(&stored).unwrap().0), stored);
    }
    for (length, header_length) in [(0, 1), (126, 1), (127, 4), (70_000, 4)] {
        let datum = vec![7; length];
        let stored = written(Varlena::Plain(&datum));
        assert_eq!(stored.len(), header_length + length);
        assert!(
            matches!(Varlena::parse(&stored), Ok((Varlena::Plain(found), _)) if found == datum)
        );
    }
    let pointer = ToastPointer::new(18796, 18794, 1_000_000, 3936);
    let with_pglz = EXTERNAL.replace("600f0040", "600f0000");
    assert_eq!(written(Varlena::External(pointer)), from_hex(&with_pglz));
}

/// The compressed size, after checking that it saves a quarter and decompresses.
fn compressed_length(datum: &[u8]) -> Option<usize> {
    let mut out = b">".to_vec();
    if !Compressed::compress(datum, &mut out) {
        assert_eq!(out, b">");
        return None;
    }
    let mut restored = Vec::new();
    let compressed = Compressed::parse(&out[1..]).unwrap();
    compressed.decompress_into(&mut restored).unwrap();
    assert!(restored == datum && 4 * (out.len() - 1) <= 3 * datum.len());
    Some(out.len() - 1)
}

#[test]
fn compression_round_trips_repeats_of_every_length_and_distance() {
    let mut random = Rng::with_seed(6);
    let mut compressed = 0;
    for _ in 0..400 {
        let mut datum = vec![0];
        let (length, match_max) = (1 << random.u8(..18), 1 << random.u8(2..10));
        while datum.len() < length {
            datum.extend((0..random.usize(..4)).map(|_| random.u8(..)));
            let distance = [random.usize(1..5000), 4095, 4096][random.usize(..3)].min(datum.len());
            for _ in 0..random.usize(..match_max) {
                datum.push(datum[datum.len() - distance]);
            }
        }
        compressed += usize::from(compressed_length(&datum).is_some());
    }
    assert!(compressed > 100, "only {compressed} were compressed");
}

#[test]
fn compression_matches_the_servers_on_repeats_and_gives_up_early_on_noise() {
    let repeats = "abcde".repeat(600) + "!";
    assert_eq!(
        compressed_length(repeats.as_bytes()),
        Some(COMPRESSED[0].len() / 2 - 4)
    );
    assert_eq!(compressed_length(b""), None);

    let mut noise = vec![0; 1 << 20];
    Rng::with_seed(7).fill(&mut noise);
    let mut out = Vec::new();
    assert!(!Compressed::compress(&noise, &mut out));
    assert!(out.capacity() < noise.len() / 4);
}

fn check_prefixes(column_type: &Type, left: &str, right: &str) -> bool {
    let [left_datum, right_datum] = [left, right].map(|text| parse(column_type, text));
    let prefix = |datum| column_type.sort_prefix(datum).unwrap();
    let by_prefix = prefix(&left_datum).cmp(&prefix(&right_datum));
    let order = column_type.compare(&left_datum, &right_datum).unwrap();
    assert!(
        by_prefix.is_eq() || by_prefix == order,
        "{column_type}: {left}, {right}"
    );
    let is_same = left_datum == right_datum;
    if column_type.is_storable() && column_type.is_equal_image() {
        assert_eq!(order.is_eq(), is_same, "{column_type}: {left}, {right}");
    }
    by_prefix == order
}

#[test]
fn sort_prefixes_agree_with_the_order_and_mostly_decide_it() {
    for (column_type, [line]) in cases(include_str!("order.txt")) {
        let texts: Vec<_> = line
            .split(" < ")
            .flat_map(|equals| equals.split(" == "))
            .collect();
        for left in &texts {
            for right in &texts {
                check_prefixes(&column_type, left, right);
            }
        }
    }

    let mut random = Rng::with_seed(8);
    let names = [
        "int2", "int4", "int8", "float4", "float8", "numeric", "text", "bool", "uuid",
    ];
    for column_type in names.map(|name| name.parse::<Type>().unwrap()) {
        let mut text = || match column_type {
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Text => random.i16(..).to_string(),
            Type::Bool => random.bool().to_string(),
            Type::Uuid => format!("{:032x}", random.u128(..)),
            _ => format!("{}e{}", random.i32(..) >> random.u8(..32), random.i8(-9..9)),
        };
        for _ in 0..5000 {
            let (left, right) = (text(), text());
            assert!(
                check_prefixes(&column_type, &left, &right),
                "{left}, {right}"
            );
        }
    }
}

#[test]
fn storable_values_parse_without_allocating() {
    let mut out = Vec::with_capacity(1 << 16);
    for (column_type, [_, _, text]) in cases(DATUMS).filter(|(found, _)| found.is_storable()) {
        out.clear();
        let measured = allocation_counter::measure(|| {
            column_type.parse_into(text.as_bytes(), &mut out).unwrap();
        });
        assert_eq!(measured.count_total, 0, "{column_type} {text}");
    }
}

#[test]
fn the_shortcut_for_integer_arrays_agrees_with_the_parser() {
    let mut random = Rng::with_seed(10);
    let pieces = [
        "{",
        "}",
        ",",
        ",",
        "-",
        "0",
        "7",
        "32768",
        "2147483648",
        "NULL",
    ];
    for _ in 0..30_000 {
        let element = [Type::Int2, Type::Int4, Type::Int8][random.usize(..3)].clone();
        let column_type = Type::Array(Box::new(element));
        let inner: String = (0..random.usize(..6))
            .map(|_| pieces[random.usize(..10)])
            .collect();
        // A leading space is enough to rule the shortcut out.
        let [direct, general] = ["", " "].map(|space| format!("{space}{{{inner}}}"));
        let datum = |text: &str| column_type.parse(text.as_bytes()).ok();
        assert_eq!(datum(&direct), datum(&general), "{column_type} {direct}");
    }
}
