//! Values of every type: their stored form, their text, and compression.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use engine::value::{Compressed, EnumType, FromValue, MalformedValue, Sum, Type, Value, Varlena};

use crate::{Errors, from_hex, split_variant, with_variant};

/// Lines of `type|datum|hash|text`, as a server gave them.
const SERVERS_VALUES: &str = include_str!("../../../types/src/tests/datums.txt");

/// Every scalar, an array of each, and arrays of arrays.
static TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let members = [(1, 1.0, b"sad".to_vec()), (2, 0.5, b"so \"so\"".to_vec())];
    let mood = Type::Enum(Arc::new(EnumType::new("mood".into(), members)));
    let builtins = (0..4096).filter_map(Type::builtin);
    let scalars: Vec<Type> =
        (builtins.chain([Type::RawChar, Type::FiniteInterval, mood])).collect();
    let array = |element: Type| Type::Array(Box::new(element));
    let arrays = scalars.iter().cloned().map(array);
    let nested = [Type::Int4, Type::Text].map(array).map(array);
    scalars
        .iter()
        .cloned()
        .chain(arrays)
        .chain(nested)
        .collect()
});

/// A type's position in [`TYPES`], a datum, and its text.
type Example = (usize, Vec<u8>, Vec<u8>);

static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let mut examples = Vec::new();
    for line in SERVERS_VALUES.lines().filter(|line| !line.starts_with('#')) {
        let fields: Vec<&str> = line.split('|').collect();
        let position = TYPES
            .iter()
            .position(|known| known.to_string() == fields[0]);
        examples.push((position.unwrap(), from_hex(fields[1]), fields[3].into()));
    }
    // The other types start from whichever of these they take.
    #[rustfmt::skip]
    let texts = [
        "a", "sad", "1 day", "{sad,NULL}", "{{1},{0}}", "[2:2]={13:45}", "{2024-01-31}", "{10.0.0.0/8}",
        "{00000000000000000000000000000000}", r#"{"{1,NULL}","{}"}"#,
    ];
    for (position, value_type) in TYPES.iter().enumerate() {
        let parse = |text: &str| {
            Some((
                position,
                value_type.parse(text.as_bytes()).ok()?,
                text.into(),
            ))
        };
        examples.extend(texts.into_iter().filter_map(parse).take(2));
    }
    examples
});

pub fn datum_examples() -> Vec<Vec<u8>> {
    (EXAMPLES
        .iter()
        .map(|(position, datum, _)| with_variant(*position, datum)))
    .collect()
}

/// Whatever prints must also compare, hash and add up, and those must agree with each other.
pub fn datums(input: &[u8], errors: &mut Errors) {
    let (variant, datum) = split_variant(input);
    let position = variant % TYPES.len();
    let value_type = &TYPES[position];
    let is_printable = errors.note(print(value_type, datum)).is_some();
    let (hash, prefix) = (value_type.hash(datum), value_type.sort_prefix(datum));
    assert!(!is_printable || (hash.is_ok() && prefix.is_ok()));
    if let Ok(value) = value_type.decode(datum) {
        convert(value);
    }

    let others = (EXAMPLES.iter()).filter(|example| example.0 == position);
    for other in others.map(|example| &example.1[..]).take(8).chain([datum]) {
        let (order, reverse) = (
            value_type.compare(datum, other),
            value_type.compare(other, datum),
        );
        assert!(order.is_ok() || !is_printable || !value_type.has_equality());
        if is_printable && value_type.has_order() {
            assert_eq!(order, reverse.map(Ordering::reverse));
        }
        if let (Ok(Value::Array(ours)), Ok(Value::Array(theirs))) =
            (value_type.decode(datum), value_type.decode(other))
        {
            let _ = (ours.contains(&theirs), ours.overlaps(&theirs));
        }
        if let Some(mut sum) = Sum::new(value_type) {
            assert_eq!(sum.add(datum).and(sum.add(other)).is_ok(), is_printable);
            let _ = sum.to_text();
        }
    }
}

fn convert(value: Value<'_>) {
    let value = Some(value);
    let _ = (
        i16::from_value(value),
        f32::from_value(value),
        String::from_value(value),
    );
    let _ = (
        SystemTime::from_value(value),
        Vec::<Option<String>>::from_value(value),
    );
}

pub fn literal_examples() -> Vec<Vec<u8>> {
    (EXAMPLES.iter())
        .filter(|(position, ..)| TYPES[*position].has_equality())
        .map(|(position, _, text)| with_variant(*position, text))
        .collect()
}

/// Whatever is accepted must print as text that reads back as the same value.
pub fn literals(input: &[u8], errors: &mut Errors) {
    let (variant, text) = split_variant(input);
    let value_type = &TYPES[variant % TYPES.len()];
    let Some(datum) = errors.note(value_type.parse(text)) else {
        return;
    };
    let printed = print(value_type, &datum).unwrap();
    let again = value_type.parse(&printed).unwrap();
    assert!(
        print(value_type, &again).unwrap() == printed,
        "{value_type} {}",
        text.escape_ascii()
    );
    if value_type.has_equality() {
        assert_eq!(value_type.compare(&datum, &again), Ok(Ordering::Equal));
        assert_eq!(value_type.hash(&datum), value_type.hash(&again));
    }
}

fn print(value_type: &Type, datum: &[u8]) -> Result<Vec<u8>, MalformedValue> {
    let mut text = Vec::new();
    value_type.write_text(datum, &mut text)?;
    Ok(text)
}

pub fn compression_examples() -> Vec<Vec<u8>> {
    let mut pglz = Vec::new();
    assert!(Compressed::compress(
        &SERVERS_VALUES.as_bytes()[..700].repeat(2),
        &mut pglz
    ));
    // Of 27 bytes: three literals, a repeat of 19, and five literals.
    let lz4 = b"\x1b\0\0\x40\x3fabc\x03\0\0\x50hello";
    let stored = |bytes: &[u8]| {
        let mut out = Vec::new();
        Varlena::Compressed(Compressed::parse(bytes).unwrap()).write(&mut out);
        out
    };
    let pointer = b"\x01\x12\x04\x20\0\0\0\x10\0\0\x01\x40\0\0\x02\x40\0\0";
    let values = [
        stored(&pglz),
        stored(lz4),
        pointer.into(),
        b"\x09abc".into(),
    ];
    let repeats = [0, 7, 100].into_iter();
    repeats
        .flat_map(|times| values.iter().map(move |value| with_variant(times, value)))
        .collect()
}

/// The input is taken both as a stored value and, repeated, as something to compress.
pub fn compression(input: &[u8], errors: &mut Errors) {
    let (repeats, bytes) = split_variant(input);
    if let Some((varlena, length)) = errors.note(Varlena::parse(bytes)) {
        assert!((1..=bytes.len()).contains(&length));
        if let Varlena::Compressed(compressed) = varlena {
            let mut datum = Vec::new();
            let is_whole = errors
                .note(compressed.decompress_into(&mut datum))
                .is_some();
            assert_eq!(
                datum.len(),
                if is_whole {
                    compressed.datum_length()
                } else {
                    0
                }
            );
        }
    }

    // Each repeat is a byte shorter than the last, so that matches come at many distances.
    let pieces = (0..=repeats).map(|skipped| &bytes[skipped.min(bytes.len())..]);
    let datum: Vec<u8> = pieces.collect::<Vec<_>>().concat();
    let (mut packed, mut unpacked) = (Vec::new(), Vec::new());
    if Compressed::compress(&datum, &mut packed) {
        (Compressed::parse(&packed)
            .unwrap()
            .decompress_into(&mut unpacked))
        .unwrap();
        assert!(unpacked == datum && 4 * packed.len() <= 3 * datum.len());
    }
}
