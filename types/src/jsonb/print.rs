//! `jsonb` as text.

use super::{ARRAY, Jsonb, OBJECT, Token, Tokens};
use crate::MalformedValue;
use crate::bytes::{check_text_length, hex_digits};

impl Jsonb<'_> {
    pub(crate) fn write_text(&self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        self.tokens().write_text(out)
    }
}

impl Tokens<'_> {
    pub(super) fn write_text(mut self, out: &mut Vec<u8>) -> Result<(), MalformedValue> {
        let start: usize = out.len();
        let mut follows_value: bool = false;
        while let Some(token) = self.next()? {
            check_text_length(out.len() - start)?;
            if follows_value && !matches!(token, Token::End(_)) {
                out.extend_from_slice(b", ");
            }
            follows_value = !matches!(token, Token::Begin(_) | Token::Key(_));
            match token {
                Token::Begin(OBJECT) => out.push(b'{'),
                Token::Begin(ARRAY) => out.push(b'['),
                Token::End(OBJECT) => out.push(b'}'),
                Token::End(ARRAY) => out.push(b']'),
                Token::Begin(_) | Token::End(_) => {}
                Token::Key(key) => {
                    write_string(out, key);
                    out.extend_from_slice(b": ");
                }
                Token::String(text) => write_string(out, text),
                Token::Number(number) => number.write_text(out),
                Token::Bool(true) => out.extend_from_slice(b"true"),
                Token::Bool(false) => out.extend_from_slice(b"false"),
                Token::Null => out.extend_from_slice(b"null"),
            }
        }
        Ok(())
    }
}

pub(crate) fn write_string(out: &mut Vec<u8>, mut text: &[u8]) {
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
