//! `jsonpath`. PostgreSQL defines it in `utils/jsonpath.h`.
//!
//! After a header word come items: a byte for the kind, padding to four bytes, the offset of the accessor that follows
//! it, and what the kind needs. Offsets count from the item's first byte.

use super::{Reader, Written, put, write_list};
use crate::bytes::{check_text_length, write_integer};
use crate::jsonb::write_string;
use crate::{MalformedValue, Type, Varlena};

const IS_LAX: u32 = 1 << 31;

/// Deeper than anyone writes, and shallow enough for any stack.
const DEPTH_MAX: usize = 1000;

/// How tightly the loosest operand binds that needs no parentheses.
type Binding = u8;
const ANY: Binding = 0;
const ATOM: Binding = 6;

/// What a kind of item holds, and how it is written.
#[derive(Clone, Copy)]
enum Shape {
    Word(&'static str),
    /// A string, after this.
    Text(&'static str),
    Number,
    Boolean,
    Infix(&'static str, Binding),
    Sign(&'static str),
    /// So many optional operands, between these.
    Around(&'static str, usize, &'static str),
    Subscripts,
    Descent,
    Regex,
}

fn shape_of(kind: u8) -> Option<Shape> {
    use Shape::*;
    #[rustfmt::skip]
    const SHAPES: [Shape; 54] = [
        Word("null"), Text(""), Number, Boolean, Infix(" && ", 1), Infix(" || ", 0), Around("!(", 1, ")"),
        Around("(", 1, ") is unknown"), Infix(" == ", 2), Infix(" != ", 2), Infix(" < ", 2), Infix(" > ", 2),
        Infix(" <= ", 2), Infix(" >= ", 2), Infix(" + ", 3), Infix(" - ", 3), Infix(" * ", 4), Infix(" / ", 4),
        Infix(" % ", 4), Sign("+"), Sign("-"), Word("[*]"), Word(".*"), Subscripts, Descent, Text("."), Word("@"),
        Word("$"), Text("$"), Around("?(", 1, ")"), Around("exists (", 1, ")"), Word(".type()"), Word(".size()"),
        Word(".abs()"), Word(".floor()"), Word(".ceiling()"), Word(".double()"), Around(".datetime(", 1, ")"),
        Word(".keyvalue()"), Word(""), Word("last"), Infix(" starts with ", 2), Regex, Word(".bigint()"),
        Word(".boolean()"), Word(".date()"), Around(".decimal(", 2, ")"), Word(".integer()"), Word(".number()"),
        Word(".string()"), Around(".time(", 1, ")"), Around(".time_tz(", 1, ")"), Around(".timestamp(", 1, ")"),
        Around(".timestamp_tz(", 1, ")"),
    ];
    SHAPES.get(usize::from(kind)).copied()
}

struct Path<'a> {
    items: Reader<'a>,
    /// Offsets could lead to one item again and again.
    visits_left: usize,
    depth: usize,
    encloses_numbers: bool,
    start: usize,
}

/// From version 15 on, a server `encloses_numbers` that an accessor follows.
pub(super) fn write(datum: &[u8], encloses_numbers: bool, out: &mut Vec<u8>) -> Written {
    let mut reader = Reader::new(datum);
    if reader.u32()? & IS_LAX == 0 {
        put(out, "strict ");
    }
    let (items, start) = (Reader::new(reader.rest()), out.len());
    Path {
        items,
        visits_left: datum.len() / 4,
        depth: 0,
        encloses_numbers,
        start,
    }
    .chain(0, ATOM, out)
}

impl Path<'_> {
    /// An item and the accessors after it.
    fn chain(&mut self, mut position: usize, needed: Binding, out: &mut Vec<u8>) -> Written {
        const BAD_TREE: MalformedValue =
            MalformedValue("jsonpath is malformed, or nests too deeply");
        self.depth += 1;
        loop {
            let visits_left = self
                .visits_left
                .checked_sub(1)
                .filter(|_| self.depth < DEPTH_MAX);
            self.visits_left = visits_left.ok_or(BAD_TREE)?;
            check_text_length(out.len() - self.start)?;
            let mut body = self.items.at(position);
            let shape = shape_of(body.u8()?).ok_or(BAD_TREE)?;
            body.align(4);
            let next = body.size()?;
            let is_enclosed = match shape {
                Shape::Infix(_, binding) => binding < needed,
                Shape::Sign(_) => 5 < needed,
                Shape::Regex => needed > ATOM - 1,
                Shape::Number => next != 0 && self.encloses_numbers,
                _ => false,
            };
            out.extend(is_enclosed.then_some(b'('));
            self.item(shape, position, body, out)?;
            out.extend(is_enclosed.then_some(b')'));
            if next == 0 {
                self.depth -= 1;
                return Ok(());
            }
            position += next;
        }
    }

    fn item(
        &mut self,
        shape: Shape,
        position: usize,
        mut body: Reader<'_>,
        out: &mut Vec<u8>,
    ) -> Written {
        match shape {
            Shape::Word(word) => put(out, word),
            Shape::Text(before) => {
                put(out, before);
                copy_string(&mut body, out)?;
            }
            Shape::Number => Type::Numeric.write_text(Varlena::parse_plain(body.rest())?.0, out)?,
            Shape::Boolean => put(out, if body.u8()? != 0 { "true" } else { "false" }),
            Shape::Infix(symbol, binding) => {
                write_list(out, 2, symbol, |out| {
                    self.chain(position + body.size()?, binding + 1, out)
                })?;
            }
            Shape::Sign(sign) => {
                put(out, sign);
                self.chain(position + body.size()?, ATOM, out)?;
            }
            Shape::Around(open, count, close) => {
                put(out, open);
                for separator in ["", ","].into_iter().take(count) {
                    self.optional(separator, position, body.size()?, out)?;
                }
                put(out, close);
            }
            Shape::Subscripts => {
                out.push(b'[');
                write_list(out, body.size()?, ",", |out| {
                    self.optional("", position, body.size()?, out)?;
                    self.optional(" to ", position, body.size()?, out)
                })?;
                out.push(b']');
            }
            Shape::Descent => write_levels(body.u32()?, body.u32()?, out),
            Shape::Regex => {
                let flags = body.u32()?;
                self.chain(position + body.size()?, ATOM + 1, out)?;
                put(out, " like_regex ");
                copy_string(&mut body, out)?;
                if flags != 0 {
                    put(out, " flag \"");
                    out.extend(
                        (0..5)
                            .filter(|bit| flags >> bit & 1 == 1)
                            .map(|bit| b"ismxq"[bit]),
                    );
                    out.push(b'"');
                }
            }
        }
        Ok(())
    }

    fn optional(
        &mut self,
        before: &str,
        position: usize,
        offset: usize,
        out: &mut Vec<u8>,
    ) -> Written {
        if offset == 0 {
            return Ok(());
        }
        put(out, before);
        self.chain(position + offset, ANY, out)
    }
}

fn copy_string(body: &mut Reader<'_>, out: &mut Vec<u8>) -> Written {
    let length = body.size()?;
    body.take(length).map(|text| write_string(out, text))
}

fn write_levels(first: u32, last: u32, out: &mut Vec<u8>) {
    let write_level = |level: u32, out: &mut Vec<u8>| match level {
        u32::MAX => put(out, "last"),
        _ => write_integer(out, level),
    };
    put(out, ".**");
    if (first, last) != (0, u32::MAX) {
        out.push(b'{');
        write_level(first, out);
        if last != first {
            put(out, " to ");
            write_level(last, out);
        }
        out.push(b'}');
    }
}
