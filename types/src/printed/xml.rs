//! `xml` is stored as it was typed. A server prints its declaration afresh, without an encoding, and only if it says
//! more than the defaults.

use super::{Written, put};
use crate::scanner::Scanner;

/// A declaration's `version` and `standalone`.
type Declaration<'a> = (&'a [u8], Option<&'a [u8]>);

pub(super) fn write(datum: &[u8], out: &mut Vec<u8>) -> Written {
    let mut scanner = Scanner::new(datum);
    match read_declaration(&mut scanner) {
        Some((b"1.0", None)) => put_without_line_end(out, scanner.rest()),
        None => put_without_line_end(out, datum),
        Some((version, standalone)) => {
            put(out, [b"<?xml version=\"", version, b"\""].concat());
            if let Some(answer) = standalone {
                put(out, [b" standalone=\"", answer, b"\""].concat());
            }
            put(out, "?>");
            put(out, scanner.rest());
        }
    }
    Ok(())
}

fn put_without_line_end(out: &mut Vec<u8>, text: &[u8]) {
    put(out, text.strip_prefix(b"\n").unwrap_or(text));
}

fn read_declaration<'a>(scanner: &mut Scanner<'a>) -> Option<Declaration<'a>> {
    (scanner.accept("<?xml") && scanner.skip_spaces()).then_some(())?;
    let version = read_attribute(scanner, "version")?;
    read_attribute(scanner, "encoding");
    let standalone = read_attribute(scanner, "standalone");
    scanner.accept("?>").then_some((version, standalone))
}

fn read_attribute<'a>(scanner: &mut Scanner<'a>, name: &str) -> Option<&'a [u8]> {
    scanner.require(name)?;
    scanner.skip_spaces();
    scanner.require("=")?;
    scanner.skip_spaces();
    let quote = scanner.next_byte()?;
    let value = scanner.take_while(|byte| byte != quote);
    scanner.next_byte()?;
    scanner.skip_spaces();
    Some(value)
}
