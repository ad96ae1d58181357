//! Varlena headers, compression and layouts, on bytes that a server wrote.

use super::from_hex;
use crate::{Compressed, Layout, Length, Type, Varlena, array_elements};

/// `repeat('abcde', 600) || '!'` as it lies in a tuple, under pglz and under lz4.
pub(super) const COMPRESSED: [&str; 2] = [
    "ca000000b90b0000e061626364650f05ff0f05ff0f05ffff0f05ff0f05ff0f05ff0f05ff0f05ff0f05ff0f05ff\
     0f05f70021",
    "8a000000b90b00405f61626364650500ffffffffffffffffffffffa7506263646521",
];

/// A million bytes, compressed with lz4 and moved out of line.
pub(super) const EXTERNAL: &str = "011244420f00600f00406c4900006a490000";

#[test]
fn plain_values_end_where_their_header_says() {
    assert!(matches!(
        Varlena::parse(b"\x07abcd"),
        Ok((Varlena::Plain(b"ab"), 3))
    ));
    assert!(matches!(
        Varlena::parse(b"\x18\0\0\0abcd"),
        Ok((Varlena::Plain(b"ab"), 6))
    ));
    for bad in [&b""[..], b"\x07a", b"\x0c\0\0\0", b"\x18\0", b"\x01\x01"] {
        assert!(Varlena::parse(bad).is_err(), "{bad:?}");
    }
}

#[test]
fn both_compression_methods_append_the_datum() {
    for stored in COMPRESSED.map(from_hex) {
        let Ok((Varlena::Compressed(compressed), length)) = Varlena::parse(&stored) else {
            panic!("not compressed: {stored:?}");
        };
        assert_eq!(length, stored.len());
        let mut out = b">".to_vec();
        compressed.decompress_into(&mut out).unwrap();
        assert_eq!(out, format!(">{}!", "abcde".repeat(600)).as_bytes());

        let cut_short = Compressed::parse(&stored[4..length - 1]).unwrap();
        out.truncate(1);
        assert!(cut_short.decompress_into(&mut out).is_err());
        assert_eq!(out, b">");
    }
}

#[test]
fn an_impossible_size_is_refused_before_allocating() {
    for bytes in [b"\xff\xff\xff\x3f\0a", b"\xff\xff\xff\x7f\0a"] {
        let compressed = Compressed::parse(bytes).unwrap();
        let mut out = Vec::new();
        assert!(compressed.decompress_into(&mut out).is_err());
        assert_eq!(out.capacity(), 0);
    }
}

#[test]
fn a_toast_pointer_describes_its_chunks() {
    let stored = from_hex(EXTERNAL);
    let Ok((Varlena::External(pointer), 18)) = Varlena::parse(&stored) else {
        panic!("not external: {stored:?}");
    };
    assert_eq!((pointer.value_id, pointer.toast_relation), (18796, 18794));
    assert_eq!(pointer.stored_length(), 3936);
    assert_eq!(pointer.datum_length(), 1_000_000);
    assert!(pointer.is_compressed());
}

#[test]
fn layouts_agree_with_the_catalog() {
    let array = |element| Type::Array(Box::new(element));
    for (column_type, attlen, attalign) in [
        (Type::Int2, 2, b's'),
        (Type::Name, 64, b'c'),
        (Type::Interval, 16, b'd'),
        (array(Type::Bool), -1, b'i'),
        (array(Type::Float8), -1, b'd'),
    ] {
        let expected = Layout::from_catalog(attlen, attalign);
        assert_eq!(Some(column_type.layout()), expected, "{column_type}");
    }
    assert_eq!(Layout::from_catalog(0, b'i'), None);
    assert_eq!(Layout::from_catalog(4, b'x'), None);
}

#[test]
fn elements_can_be_found_by_layout_alone() {
    let elements = |hex, length, alignment| -> Vec<Vec<u8>> {
        let datum = from_hex(hex);
        let elements = array_elements(&datum, Layout { length, alignment }).unwrap();
        elements.map(|item| item.unwrap().unwrap().into()).collect()
    };
    // An `int2vector` counts from 0, and keeps its one dimension even when empty.
    let pair = "010000000000000015000000020000000000000003000100";
    assert_eq!(elements(pair, Length::Fixed(2), 2), [[3, 0], [1, 0]]);
    let empty = "0100000000000000150000000000000000000000";
    assert!(elements(empty, Length::Fixed(2), 2).is_empty());

    let strings = "0100000000000000e3080000020000000100000061006200";
    assert_eq!(elements(strings, Length::CString, 1), [b"a", b"b"]);
}
