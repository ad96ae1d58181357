//! Parsing arrays: `[0:1][1:2]={{a,"b c"},{NULL,""}}`.
//!
//! One pass turns each element into its datum where it will lie. An element's text is borrowed
//! from the input, unless it has backslashes to remove.

use smallvec::SmallVec;

use crate::array::{DIMENSIONS_MAX, Dimension};
use crate::array_writer::ArrayWriter;
use crate::scanner::{Scanner, is_space, leading_integer};
use crate::{ParseError, Type};

type Dimensions = SmallVec<[Dimension; DIMENSIONS_MAX]>;

/// Returns `None` if the array's own syntax is wrong, and an element's error as it is. Either may
/// leave part of a datum in `out`.
pub(crate) fn parse_into(
    element_type: &Type,
    text: &[u8],
    out: &mut Vec<u8>,
) -> Result<Option<()>, ParseError> {
    let mut parser: Parser<'_> = Parser {
        scanner: Scanner::new(text),
        writer: ArrayWriter::new(element_type, out),
        shape: [Dimension {
            length: 0,
            lower_bound: 1,
        }; DIMENSIONS_MAX],
        element_depth: 0,
        element_error: None,
    };
    let parsed: Option<()> = parser.read_array();
    parser.element_error.map_or(Ok(parsed), Err)
}

/// A shortcut for integers exactly as they are printed, `{1,-2,3}`, which is several times as
/// quick. Returns false, leaving `out` as it was, for anything that needs the real parser.
pub(crate) fn parse_integers(element_type: &Type, text: &[u8], out: &mut Vec<u8>) -> bool {
    let start: usize = out.len();
    let parsed: Option<()> = match element_type {
        Type::Int2 => read_integers(element_type, text, out, i16::to_le_bytes),
        Type::Int4 => read_integers(element_type, text, out, i32::to_le_bytes),
        Type::Int8 => read_integers(element_type, text, out, i64::to_le_bytes),
        _ => None,
    };
    if parsed.is_none() {
        out.truncate(start);
    }
    parsed.is_some()
}

#[inline(always)]
fn read_integers<T: TryFrom<i64>, const WIDTH: usize>(
    element_type: &Type,
    text: &[u8],
    out: &mut Vec<u8>,
    to_datum: impl Fn(T) -> [u8; WIDTH],
) -> Option<()> {
    let mut rest: &[u8] = text.strip_prefix(b"{")?;
    let mut writer: ArrayWriter<'_> = ArrayWriter::new(element_type, out);
    loop {
        let (value, after): (i64, &[u8]) = leading_integer(rest)?;
        writer.push_fixed(to_datum(value.try_into().ok()?));
        match after {
            [b',', after @ ..] => rest = after,
            [b'}'] => return writer.finish_list(),
            _ => return None,
        }
    }
}

struct Parser<'a> {
    scanner: Scanner<'a>,
    writer: ArrayWriter<'a>,
    /// Each length is 0 until the first list of that depth has ended; the others must match it.
    shape: [Dimension; DIMENSIONS_MAX],
    /// How many braces enclose every element, or 0 before the first.
    element_depth: usize,
    element_error: Option<ParseError>,
}

impl Parser<'_> {
    fn read_array(&mut self) -> Option<()> {
        self.scanner.skip_spaces();
        let declared: Option<Dimensions> = match self.scanner.peek()? {
            b'[' => Some(read_bounds(&mut self.scanner)?),
            _ => None,
        };
        self.scanner.require("{")?;
        self.scanner.skip_spaces();
        if !self.scanner.accept("}") {
            self.read_list(1)?;
        }
        self.scanner.skip_spaces();

        let found: &[Dimension] = &self.shape[..self.element_depth];
        let length = |axis: &Dimension| axis.length;
        let dimensions: &[Dimension] = match &declared {
            Some(declared) if declared.iter().map(length).ne(found.iter().map(length)) => {
                return None;
            }
            Some(declared) => declared,
            None => found,
        };
        self.scanner.is_done().then_some(())?;
        self.writer.finish(dimensions)
    }

    /// Reads from after an opening brace through its closing one.
    fn read_list(&mut self, depth: usize) -> Option<()> {
        if depth > DIMENSIONS_MAX {
            return None;
        }
        let mut length: u32 = 0;
        loop {
            self.scanner.skip_spaces();
            if self.scanner.accept("{") {
                self.read_list(depth + 1)?;
            } else if self.element_depth == 0 || self.element_depth == depth {
                self.element_depth = depth;
                self.read_element()?;
            } else {
                return None;
            }
            length = length.checked_add(1)?;

            self.scanner.skip_spaces();
            match self.scanner.next_byte()? {
                b',' => {}
                b'}' => break,
                _ => return None,
            }
        }
        let earlier: u32 = std::mem::replace(&mut self.shape[depth - 1].length, length);
        (earlier == 0 || earlier == length).then_some(())
    }

    #[inline]
    fn read_element(&mut self) -> Option<()> {
        let is_quoted: bool = self.scanner.accept("\"");
        let mut text: &[u8] = self.scanner.take_while(|byte| is_plain(byte, is_quoted));
        if self.scanner.peek()? == b'\\' {
            return self.read_escaped_element(text, is_quoted);
        }
        if is_quoted {
            self.scanner.require("\"")?;
            return self.push(Some(text));
        }
        text = &text[..=text.iter().rposition(|&byte| !is_space(byte))?];
        self.push((!text.eq_ignore_ascii_case(b"NULL")).then_some(text))
    }

    /// Reads on from an element's first backslash.
    #[inline(never)]
    fn read_escaped_element(&mut self, start: &[u8], is_quoted: bool) -> Option<()> {
        let mut text: SmallVec<[u8; 512]> = SmallVec::from_slice(start);
        let mut escaped_end: usize = 0;
        while self.scanner.accept("\\") {
            text.push(self.scanner.next_byte()?);
            escaped_end = text.len();
            text.extend_from_slice(self.scanner.take_while(|byte| is_plain(byte, is_quoted)));
        }
        if is_quoted {
            self.scanner.require("\"")?;
        }
        // Without quotes, trailing white space is dropped unless it is escaped.
        while !is_quoted && text.len() > escaped_end && is_space(text[text.len() - 1]) {
            text.pop();
        }
        self.push(Some(&text))
    }

    #[inline(always)]
    fn push(&mut self, text: Option<&[u8]>) -> Option<()> {
        let pushed: Result<(), ParseError> = self.writer.push(|element_type, out| match text {
            Some(text) => element_type.parse_into(text, out).map(|()| true),
            None => Ok(false),
        });
        pushed
            .map_err(|error| self.element_error = Some(error))
            .ok()
    }
}

/// Whether a byte of an element stands for itself.
#[inline]
fn is_plain(byte: u8, is_quoted: bool) -> bool {
    !matches!(byte, b'"' | b'\\') && (is_quoted || !matches!(byte, b',' | b'{' | b'}'))
}

/// Reads `[0:1][1:2]=`.
fn read_bounds(scanner: &mut Scanner<'_>) -> Option<Dimensions> {
    let mut dimensions: Dimensions = Dimensions::new();
    while scanner.accept("[") {
        let lower_bound: i32 = scanner.integer()?.try_into().ok()?;
        scanner.require(":")?;
        let end: i32 = i32::try_from(scanner.integer()?).ok()?.checked_add(1)?;
        scanner.require("]")?;
        scanner.skip_spaces();
        dimensions.push(Dimension {
            length: end.checked_sub(lower_bound)?.try_into().ok()?,
            lower_bound,
        });
    }
    scanner.require("=")?;
    scanner.skip_spaces();
    Some(dimensions)
}
