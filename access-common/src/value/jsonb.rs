//! `jsonb`: a tree of containers, which we only print.
//!
//! ```text
//! container  header (u32), one entry (u32) per child, then the children's bytes
//! header     array (bit 30), object (29), lone scalar (28), count (low 28)
//! entry      is an end offset (bit 31), kind (3 bits), length or end offset (low 28)
//! ```
//!
//! An object of `count` pairs has all its keys, already in printing order, before all its values.
//! A scalar at the root is wrapped in an array of one. Numbers and nested containers start at a
//! multiple of four, and their length includes that padding.
//!
//! Documents can nest thousands of levels deep, so the walk keeps its own stack. Children never
//! overlap, so even a damaged document takes time in proportion to its size.

use smallvec::SmallVec;

use super::bytes::{check_text_length, hex_digits, take_word};
use super::{MalformedValue, Numeric, Varlena};

const LOW_BITS: u32 = 0x0FFF_FFFF;
const IS_END_OFFSET: u32 = 1 << 31;

const STRING: u32 = 0;
const NUMBER: u32 = 1;
const FALSE: u32 = 2;
const TRUE: u32 = 3;
const NULL: u32 = 4;
const CONTAINER: u32 = 5;

const OUT_OF_BOUNDS: MalformedValue = MalformedValue("jsonb child lies outside its container");

/// A `jsonb` document, not yet checked.
#[derive(Clone, Copy, Debug)]
pub struct Jsonb<'a> {
    root: &'a [u8],
}

impl<'a> Jsonb<'a> {
    pub(super) fn new(root: &'a [u8]) -> Self {
        Self { root }
    }

    pub(super) fn write_text(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        let start = out.len();
        let mut open = SmallVec::<[Container<'_>; 8]>::new();
        open.push(Container::open(self.root, out)?);
        while let Some(container) = open.last_mut() {
            check_text_length(out.len() - start)?;
            let Some((kind, bytes)) = container.begin_next_value(out)? else {
                out.extend(container.closing_bracket);
                open.pop();
                continue;
            };
            match kind {
                STRING => write_string(out, bytes),
                NUMBER => Numeric::decode(Varlena::parse_plain(bytes)?.0)?.write_text(out),
                FALSE => out.extend_from_slice(b"false"),
                TRUE => out.extend_from_slice(b"true"),
                NULL => out.extend_from_slice(b"null"),
                CONTAINER => open.push(Container::open(bytes, out)?),
                _ => return Err(MalformedValue("jsonb child is of an unknown kind")),
            }
        }
        Ok(())
    }
}

/// A container that is partly printed.
struct Container<'a> {
    /// Empty except in an object.
    keys: Children<'a>,
    values: Children<'a>,
    closing_bracket: Option<u8>,
    is_at_start: bool,
}

impl<'a> Container<'a> {
    /// Reads the header and writes the opening bracket.
    fn open(mut bytes: &'a [u8], out: &mut Vec<u8>) -> Result<Self, MalformedValue> {
        let header = take_word(&mut bytes)?;
        let count = (header & LOW_BITS) as usize;
        let (key_count, brackets) = match header >> 28 {
            0b010 => (count, Some((b'{', b'}'))),
            0b100 => (0, Some((b'[', b']'))),
            0b101 if count == 1 => (0, None),
            _ => return Err(MalformedValue("jsonb container has a bad header")),
        };
        let (entries, data) = bytes
            .split_at_checked(4 * (key_count + count))
            .ok_or(OUT_OF_BOUNDS)?;

        let mut values = Children {
            entries: entries.as_chunks().0,
            data,
            offset: 0,
        };
        let keys = Children {
            entries: &values.entries[..key_count],
            ..values
        };
        for _ in 0..key_count {
            values.next()?;
        }

        let (opening_bracket, closing_bracket) = brackets.unzip();
        out.extend(opening_bracket);
        Ok(Self {
            keys,
            values,
            closing_bracket,
            is_at_start: true,
        })
    }

    /// Returns the next value, having written the comma and key that go before it.
    fn begin_next_value(&mut self, out: &mut Vec<u8>) -> Result<Option<Child<'a>>, MalformedValue> {
        let Some(value) = self.values.next()? else {
            return Ok(None);
        };
        if !self.is_at_start {
            out.extend_from_slice(b", ");
        }
        self.is_at_start = false;
        if let Some((kind, key)) = self.keys.next()? {
            if kind != STRING {
                return Err(MalformedValue("jsonb key is not a string"));
            }
            write_string(out, key);
            out.extend_from_slice(b": ");
        }
        Ok(Some(value))
    }
}

/// A child's kind, and its bytes without padding.
type Child<'a> = (u32, &'a [u8]);

/// A position among a container's children.
#[derive(Clone, Copy)]
struct Children<'a> {
    entries: &'a [[u8; 4]],
    data: &'a [u8],
    /// Where in `data` the previous child ended.
    offset: usize,
}

impl<'a> Children<'a> {
    fn next(&mut self) -> Result<Option<Child<'a>>, MalformedValue> {
        let Some(entry) = self.entries.split_off_first() else {
            return Ok(None);
        };
        let entry = u32::from_le_bytes(*entry);
        let kind = (entry >> 28) & 7;
        let start = match kind {
            NUMBER | CONTAINER => self.offset.next_multiple_of(4),
            _ => self.offset,
        };
        let mut end = (entry & LOW_BITS) as usize;
        if entry & IS_END_OFFSET == 0 {
            end += self.offset;
        }
        let bytes = self.data.get(start..end).ok_or(OUT_OF_BOUNDS)?;
        self.offset = end;
        Ok(Some((kind, bytes)))
    }
}

fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
    let needs_escape = |&byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
    out.push(b'"');
    while let Some(position) = text.iter().position(needs_escape) {
        out.extend_from_slice(&text[..position]);
        out.push(b'\\');
        match text[position] {
            0x08 => out.push(b'b'),
            0x0C => out.push(b'f'),
            b'\n' => out.push(b'n'),
            b'\r' => out.push(b'r'),
            b'\t' => out.push(b't'),
            byte @ (b'"' | b'\\') => out.push(byte),
            byte => {
                out.extend_from_slice(b"u00");
                out.extend_from_slice(&hex_digits(byte));
            }
        }
        text = &text[position + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}
