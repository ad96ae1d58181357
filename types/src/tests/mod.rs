//! Values against the answers of a PostgreSQL 18 server, which are kept in the text files here,
//! one case to a line with `|` between the fields.

mod conversions;
mod damage;
mod storage;
mod writing;

use std::cmp::Ordering;
use std::sync::Arc;

use crate::{Array, EnumType, Sum, SumOverflow, Type, Value};

const DATUMS: &str = include_str!("datums.txt");
const PARSING: &str = include_str!("parsing.txt");

/// Each line's type and its `N` other fields.
fn cases<const N: usize>(file: &str) -> impl Iterator<Item = (Type, [&str; N])> {
    let lines = file.lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| {
        let fields: Vec<_> = line.split('|').collect();
        (type_named(fields[0]), fields[1..].try_into().unwrap())
    })
}

fn type_named(name: &str) -> Type {
    if let Some(element) = name.strip_suffix("[]") {
        return Type::Array(Box::new(type_named(element)));
    }
    let mut builtins = (0..4096).filter_map(Type::builtin);
    builtins.find(|known| known.to_string() == name).unwrap()
}

fn from_hex(hex: &str) -> Vec<u8> {
    let byte = |index| u8::from_str_radix(&hex[index..index + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn parse(column_type: &Type, text: &str) -> Vec<u8> {
    column_type.parse(text.as_bytes()).unwrap()
}

fn print(column_type: &Type, datum: &[u8]) -> String {
    // What is already in the buffer has to survive, even if it looks like a trailing zero.
    let mut out = b"0".to_vec();
    let value = column_type.decode(datum).unwrap();
    value.write_text(&mut out).unwrap();
    String::from_utf8(out.strip_prefix(b"0").unwrap().to_vec()).unwrap()
}

fn as_array<'a>(column_type: &'a Type, datum: &'a [u8]) -> Array<'a> {
    match column_type.decode(datum).unwrap() {
        Value::Array(array) => array,
        other => panic!("{other:?} is not an array"),
    }
}

impl Type {
    /// Whether a table of a Millrace database may have a column of this type.
    fn is_storable(&self) -> bool {
        let scalar: &Type = match self {
            Type::Array(element) => element,
            scalar => scalar,
        };
        super::type_name::STORABLE
            .iter()
            .any(|(storable, _)| storable == scalar)
    }
}

#[test]
fn datums_print_hash_and_parse_as_on_the_server() {
    for (column_type, [datum, hash, text]) in cases(DATUMS) {
        let datum = from_hex(datum);
        assert_eq!(print(&column_type, &datum), text);
        let hash = u32::from_str_radix(hash, 16).ok();
        assert_eq!(column_type.hash(&datum), Ok(hash), "{column_type} {text}");
        assert_eq!(column_type.has_equality(), hash.is_some(), "{column_type}");
        if hash.is_some() {
            assert_eq!(parse(&column_type, text), datum, "{column_type} {text}");
        }
    }
}

#[test]
fn usual_spellings_are_accepted_and_others_refused() {
    for (column_type, [typed, expected]) in cases(PARSING) {
        let printed = match column_type.parse(typed.as_bytes()) {
            Ok(datum) => print(&column_type, &datum),
            Err(_) => "refused".into(),
        };
        assert_eq!(printed, expected, "{column_type} {typed}");
    }
}

#[test]
fn parse_errors_name_the_element_at_fault() {
    let error = type_named("boolean[]").parse(b"{t,maybe}").unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot read \"maybe\" as boolean: expected true or false"
    );
}

#[test]
fn order_is_the_servers_and_equal_values_hash_alike() {
    for (column_type, [line]) in cases(include_str!("order.txt")) {
        let ranked: Vec<_> = (line.split(" < ").enumerate())
            .flat_map(|(rank, equals)| equals.split(" == ").map(move |text| (rank, text)))
            .map(|(rank, text)| (rank, text, parse(&column_type, text)))
            .collect();
        for (left_rank, left_text, left) in &ranked {
            for (right_rank, right_text, right) in &ranked {
                let order = column_type.compare(left, right).unwrap();
                assert_eq!(
                    order,
                    left_rank.cmp(right_rank),
                    "{left_text}, {right_text}"
                );
                if order.is_eq() {
                    assert_eq!(column_type.hash(left), column_type.hash(right));
                }
            }
        }
    }
}

#[test]
fn sums_are_the_servers_and_exact_ones_merge() {
    for (column_type, [terms, expected]) in cases(include_str!("sums.txt")) {
        let expected = match expected {
            "overflow" => Err(SumOverflow),
            total => Ok(Some(total.to_owned())),
        };
        let empty = Sum::new(&column_type).unwrap();
        assert_eq!(empty.to_text(), Ok(None));

        let (mut in_order, mut merged) = (empty.clone(), empty.clone());
        for term in terms.split(' ') {
            in_order.add(&parse(&column_type, term)).unwrap();
        }
        for term in terms.rsplit(' ') {
            let mut part = empty.clone();
            part.add(&parse(&column_type, term)).unwrap();
            merged.merge(part);
        }
        merged.merge(empty);
        assert_eq!(in_order.to_text(), expected, "{terms}");
        if merged.is_exact() {
            assert_eq!(merged.to_text(), expected, "{terms}");
        }
    }
}

#[test]
fn older_servers_print_high_chars_and_extreme_intervals_plainly() {
    let mut out = Vec::new();
    for version in [14, 15] {
        let column_type = Type::Char.as_of(version);
        let value = column_type.decode(&[0xE9]).unwrap();
        value.write_text(&mut out).unwrap();
    }
    assert_eq!(out, b"\xE9\\351");

    let intervals = type_named("interval[]");
    let greatest = parse(&intervals, "{infinity}");
    assert_eq!(print(&intervals.clone().as_of(17), &greatest), "{infinity}");
    assert_eq!(
        print(&intervals.as_of(16), &greatest),
        "{\"178956970 years 7 mons 2147483647 days 2562047788:00:54.775807\"}"
    );
    assert!(Type::Interval.as_of(16).parse(b"infinity").is_err());
}

#[test]
fn enums_follow_their_sort_order_not_their_oids() {
    let members = [(20, 2.0, "happy"), (10, 1.0, "sad"), (31, 1.5, "so so")];
    let members = members.map(|(oid, order, label)| (oid, order, label.into()));
    let mood = Type::Enum(Arc::new(EnumType::new("mood".into(), members)));

    let (middling, happy) = (parse(&mood, "so so"), parse(&mood, "happy"));
    assert_eq!(middling, 31u32.to_le_bytes());
    assert_eq!(print(&mood, &middling), "so so");
    assert_eq!(mood.compare(&middling, &happy), Ok(Ordering::Less));
    assert!(mood.decode(&11u32.to_le_bytes()).is_err());
    assert!(mood.parse(b"Happy").is_err());
}

#[test]
fn containment_ignores_shape_and_never_matches_null() {
    let integers = type_named("integer[]");
    for (left, right, contains, overlaps) in [
        ("{{1,2},{3,4}}", "{4,1,1}", true, true),
        ("{1,2}", "{2,3}", false, true),
        ("{1,NULL}", "{NULL}", false, false),
        ("{1,NULL}", "{1}", true, true),
        ("{}", "{}", true, false),
    ] {
        let datums = [left, right].map(|text| parse(&integers, text));
        let [outer, inner] = datums.each_ref().map(|datum| as_array(&integers, datum));
        assert_eq!(outer.contains(&inner), Ok(contains), "{left} @> {right}");
        assert_eq!(outer.overlaps(&inner), Ok(overlaps), "{left} && {right}");
    }
}

#[test]
fn arrays_of_arrays_quote_their_elements() {
    let nested = type_named("text[][]");
    let text = r#"{"{a,\"b c\"}","{}",NULL}"#;
    assert_eq!(print(&nested, &parse(&nested, text)), text);
}

#[test]
fn deep_jsonb_does_not_exhaust_the_stack() {
    const DEPTH: u32 = 200_000;
    let (array, container) = (0x4000_0000, 0x5000_0000);
    let datum: Vec<u8> = (0..DEPTH)
        .rev()
        .flat_map(|below| [array | 1, container | (8 * below + 4)])
        .chain([array])
        .flat_map(u32::to_le_bytes)
        .collect();
    let levels = DEPTH as usize + 1;
    let expected = "[".repeat(levels) + &"]".repeat(levels);
    assert!(print(&Type::Jsonb, &datum) == expected);
}
