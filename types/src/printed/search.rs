//! `tsvector` and `tsquery`. PostgreSQL defines them in `tsearch/ts_type.h`.

use std::borrow::Cow;

use super::{Reader, Written, put, write_list, write_quoted};
use crate::MalformedValue;
use crate::bytes::{check_text_length, write_integer};

fn write_lexeme(out: &mut Vec<u8>, lexeme: &[u8]) {
    write_quoted(out, lexeme, b'\'', |byte| byte);
}

/// A count, a word for each lexeme with its length and offset, and the lexemes. Each may be followed by its positions,
/// whose two highest bits are their weight.
pub(super) fn vector(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut entries = Reader::new(datum);
    let count = entries.size()?;
    let mut text = Reader::new(entries.at(4 + 4 * count).rest());
    write_list(out, count, " ", |out| {
        let entry = entries.size()?;
        if entry >> 12 < text.offset {
            return Err(MalformedValue("tsvector has lexemes that overlap"));
        }
        text.offset = entry >> 12;
        write_lexeme(out, text.take(entry >> 1 & 0x7FF)?);
        if entry & 1 == 0 {
            return Ok(());
        }
        text.align(2);
        let positions = text.u16()?;
        out.extend((positions > 0).then_some(b':'));
        write_list(out, positions.into(), ",", |out| {
            let position = text.u16()?;
            write_integer(out, position & 0x3FFF);
            put(out, ["", "C", "B", "A"][usize::from(position >> 14)]);
            Ok(())
        })
    })
}

const ITEM_BYTES: usize = 12;
const OPERAND: u8 = 1;
const NOT: u8 = 1;
const AND: u8 = 2;
const OR: u8 = 3;
const PHRASE: u8 = 4;

/// What is left to write of a query. A long one nests too deeply for the call stack.
enum Step {
    /// The item at this position, in parentheses if it binds less tightly than this.
    Item(usize, u8),
    Text(Cow<'static, str>),
}

/// A count, the items in prefix order with each right operand first, and the lexemes.
pub(super) fn query(datum: &[u8], out: &mut Vec<u8>) -> Written {
    const BAD_TREE: MalformedValue = MalformedValue("tsquery is not a tree of operators");
    let mut reader = Reader::new(datum);
    let count = reader.size()?;
    let items = Reader::new(reader.take(count * ITEM_BYTES)?);
    let (mut steps, mut unvisited) = (
        Vec::from_iter((count > 0).then_some(Step::Item(0, 0))),
        count,
    );
    let start = out.len();
    while let Some(step) = steps.pop() {
        let (position, needed) = match step {
            Step::Item(position, needed) => (position, needed),
            Step::Text(text) => {
                put(out, &*text);
                continue;
            }
        };
        check_text_length(out.len() - start)?;
        unvisited = unvisited.checked_sub(1).ok_or(BAD_TREE)?;
        let mut item = items.at(position * ITEM_BYTES);
        let (kind, operator, distance, left) = (item.u8()?, item.u8()?, item.u16()?, item.size()?);
        if kind == OPERAND {
            let place = item.size()?;
            write_lexeme(
                out,
                Reader::new(reader.rest())
                    .at(place >> 12)
                    .take(place & 0xFFF)?,
            );
            write_marks(out, distance as u8 != 0, operator);
            continue;
        }
        let (binding, symbol) = match (operator, distance) {
            (OR, _) => (1, " | ".into()),
            (AND, _) => (2, " & ".into()),
            (PHRASE, 1) => (3, " <-> ".into()),
            (PHRASE, _) => (3, format!(" <{distance}> ").into()),
            (NOT, _) => (4, "!".into()),
            _ => return Err(BAD_TREE),
        };
        if binding < needed {
            put(out, "( ");
            steps.push(Step::Text(" )".into()));
        }
        // A phrase is not associative.
        steps.push(Step::Item(
            position + 1,
            binding + u8::from(operator == PHRASE),
        ));
        steps.push(Step::Text(symbol));
        steps.extend((operator != NOT).then_some(Step::Item(position + left, binding)));
    }
    Ok(())
}

fn write_marks(out: &mut Vec<u8>, is_prefix: bool, weights: u8) {
    out.extend((is_prefix || weights != 0).then_some(b':'));
    out.extend(is_prefix.then_some(b'*'));
    out.extend(
        (0..4)
            .filter(|place| weights & 8 >> place != 0)
            .map(|place| b'A' + place),
    );
}
