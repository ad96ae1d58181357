//! Type names, and conversions between columns and Rust's own types.

use std::fmt::Debug;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastrand::Rng;

use super::{DATUMS, cases, from_hex, parse, print};
use crate::{FromValue, ToValue, Type};

/// The stored value's text, or the error's.
fn store(value: &dyn ToValue, type_name: &str) -> String {
    let column_type: Type = type_name.parse().unwrap();
    let mut out = b">".to_vec();
    let outcome = value.write_datum(&column_type, &mut out);
    assert!(
        outcome == Ok(true) || out == b">",
        "{outcome:?} left {out:?}"
    );
    match outcome {
        Ok(true) => print(&column_type, &out[1..]),
        Ok(false) => "NULL".into(),
        Err(error) => error.to_string(),
    }
}

fn read<T: for<'a> FromValue<'a> + Debug>(type_name: &str, text: &str) -> String {
    let column_type: Type = type_name.parse().unwrap();
    let datum = parse(&column_type, text);
    match T::from_value(Some(column_type.decode(&datum).unwrap())) {
        Ok(value) => format!("{value:?}"),
        Err(error) => error.to_string(),
    }
}

#[test]
fn exactly_the_storable_types_parse_from_their_names() {
    let scalars: Vec<_> = (0..4096).filter_map(Type::builtin).collect();
    assert_eq!(
        scalars.iter().filter(|scalar| scalar.is_storable()).count(),
        13
    );
    for scalar in scalars {
        for known in [Type::Array(Box::new(scalar.clone())), scalar] {
            let parsed = known.to_string().parse::<Type>();
            assert_eq!(
                parsed.as_ref() == Ok(&known),
                known.is_storable(),
                "{known}"
            );
        }
    }
    for (name, expected) in [
        (" INT ", "integer"),
        ("Double \t Precision [ ]", "double precision[]"),
        ("int8[][]", "bigint[]"),
        ("decimal ARRAY", "numeric[]"),
        ("numeric(10, 2)", "not enforced: write numeric"),
        ("VARCHAR (20)[]", "not enforced: write text[]"),
        ("char", "not enforced: write text"),
        ("int4[3]", "not enforced: write integer[]"),
        (
            "timestamp(3) with time zone",
            "write timestamp with time zone",
        ),
        ("jsonb", "uuid, and arrays of these such as int4[]"),
        ("int)(", "such as int4[]"),
        ("", "such as int4[]"),
    ] {
        match name.parse::<Type>() {
            Ok(found) => assert_eq!(found.to_string(), expected),
            Err(error) => assert!(
                error.to_string().ends_with(&format!(" {expected}")),
                "{error}"
            ),
        }
    }
}

#[test]
fn rust_values_are_stored_exactly_or_refused() {
    let before_1970 = UNIX_EPOCH - Duration::from_nanos(1);
    let cases: &[(&dyn ToValue, &str, &str)] = &[
        (&true, "bool", "t"),
        (&true, "int4", "cannot convert bool to integer"),
        (&-32768, "int2", "-32768"),
        (&32768, "int2", "32768 has no exact equivalent in smallint"),
        (
            &u32::MAX,
            "int4",
            "4294967295 has no exact equivalent in integer",
        ),
        (&i64::MIN, "numeric", "-9223372036854775808"),
        (&16_777_216, "float4", "1.6777216e+07"),
        (
            &16_777_217,
            "float4",
            "16777217 has no exact equivalent in real",
        ),
        (
            &i64::MAX,
            "float8",
            "9223372036854775807 has no exact equivalent in double precision",
        ),
        (&1, "text", "cannot convert a Rust integer to text"),
        (&0.5, "float4", "0.5"),
        (
            &0.1,
            "float4",
            "0.1 has no exact equivalent in real, which is an f32",
        ),
        (&0.1f32, "numeric", "0.1"),
        (
            &[3.0, f64::NEG_INFINITY, f64::NAN],
            "numeric[]",
            "{3,-Infinity,NaN}",
        ),
        (&1.0, "int4", "cannot convert a Rust float to integer"),
        (&"2024-01-31", "date", "2024-01-31"),
        (
            &"a\0",
            "text",
            r#"cannot read "a\0" as text: expected text without NUL bytes"#,
        ),
        (b"\0\xff", "bytea", r"\x00ff"),
        (
            &[0x11u8; 16],
            "uuid",
            "11111111-1111-1111-1111-111111111111",
        ),
        (&vec![0u8; 15], "uuid", "cannot convert 15 bytes to uuid"),
        (&before_1970, "timestamptz", "1969-12-31 23:59:59.999999+00"),
        (
            &before_1970,
            "timestamp",
            "cannot convert SystemTime to timestamp without time zone",
        ),
        (&None::<i32>, "int4", "NULL"),
        (
            &[Some("a b"), None, Some("")],
            "text[]",
            r#"{"a b",NULL,""}"#,
        ),
        (&Vec::<i32>::new(), "int8[]", "{}"),
        (
            &[1, 70_000],
            "int2[]",
            "70000 has no exact equivalent in smallint",
        ),
        (&[[1]], "int4[]", "cannot convert a list to integer"),
    ];
    for (value, type_name, expected) in cases {
        assert_eq!(store(*value, type_name), *expected);
    }
}

#[test]
fn values_are_read_exactly_or_refused() {
    assert_eq!(read::<i16>("int8", "-7"), "-7");
    assert_eq!(
        read::<i16>("int4", "40000"),
        "40000 has no exact equivalent in i16"
    );
    assert_eq!(read::<i64>("text", "1"), "cannot convert text to i64");
    assert_eq!(
        read::<f32>("float8", "0.1"),
        "0.1 has no exact equivalent in f32"
    );
    assert_eq!(read::<f64>("int8", "4"), "4.0");
    assert!(read::<f64>("int8", "9007199254740993").contains("no exact"));
    assert_eq!(read::<String>("numeric", "1.50"), "\"1.50\"");
    assert_eq!(read::<Vec<u8>>("bytea", r"\x0102"), "[1, 2]");
    assert!(read::<SystemTime>("timestamptz", "infinity").contains("no exact"));
    assert_eq!(
        read::<Vec<Option<bool>>>("bool[]", "{t,NULL}"),
        "[Some(true), None]"
    );
    assert_eq!(
        read::<Vec<i32>>("int4[]", "{1,NULL}"),
        "the value is NULL: read it as Option<i32>"
    );
    assert!(read::<Vec<i32>>("int4[]", "{{1},{2}}").contains("several dimensions"));
    assert_eq!(Option::<&str>::from_value(None), Ok(None));
}

#[test]
fn a_value_is_stored_as_the_server_stored_it_and_only_in_its_own_type() {
    for (column_type, [datum, _, text]) in cases(DATUMS).filter(|(found, _)| found.is_storable()) {
        let datum = from_hex(datum);
        let value = column_type.decode(&datum).unwrap();
        let mut out = Vec::new();
        assert_eq!(value.write_datum(&column_type, &mut out), Ok(true));
        assert_eq!(out, datum, "{column_type} {text}");
        let other = if column_type == Type::Text {
            Type::Bytea
        } else {
            Type::Text
        };
        assert!(
            value.write_datum(&other, &mut out).is_err(),
            "{column_type}"
        );
    }
}

#[test]
fn random_lists_and_times_come_back_directly_and_by_way_of_text() {
    fn check<T: ToValue + for<'a> FromValue<'a> + PartialEq + Debug>(type_name: &str, value: T) {
        let column_type: Type = type_name.parse().unwrap();
        let mut datum = Vec::new();
        value.write_datum(&column_type, &mut datum).unwrap();
        assert_eq!(parse(&column_type, &print(&column_type, &datum)), datum);
        assert_eq!(T::from_value(column_type.decode(&datum).ok()), Ok(value));
    }
    fn list<T>(random: &mut Rng, item: impl Fn(&mut Rng) -> T) -> Vec<Option<T>> {
        let null_share = random.u8(..3);
        (0..random.usize(..70))
            .map(|_| (random.u8(..4) >= null_share).then(|| item(random)))
            .collect()
    }
    let random = &mut Rng::with_seed(4);
    for _ in 0..500 {
        check("int2[]", list(random, |random| random.i16(..)));
        check(
            "int8[]",
            list(random, |random| random.i64(..) >> random.u8(..64)),
        );
        check(
            "uuid[]",
            list(random, |random| random.u128(..).to_le_bytes()),
        );
        let pieces = ["a", " ", "\\", "\"", "{", ",", "NULL", "é"];
        let word = |random: &mut Rng| -> String {
            (0..random.usize(..5))
                .map(|_| pieces[random.usize(..8)])
                .collect()
        };
        check("text[]", list(random, word));
        check(
            "timestamptz",
            UNIX_EPOCH + Duration::from_micros(random.u64(..1 << 52)),
        );
    }
}
