//! Database encodings, and conversion to and from UTF-8.
//!
//! Every encoding that a server can use agrees with ASCII, and never uses an ASCII byte within a
//! longer character. So text can be formatted first and converted afterwards.

use std::fmt;
use std::sync::Arc;

use encoding_rs as web;

use crate::euc::{self, Euc};

/// The characters of bytes 128 to 255, where they have one.
type UpperHalf = [Option<char>; 128];

#[derive(Clone, Debug)]
enum Scheme {
    Utf8,
    /// `SQL_ASCII`: bytes of no declared meaning.
    Raw,
    SingleByte(Arc<UpperHalf>),
    /// With its characters, if the library has them.
    MultiByte(Option<&'static Euc>),
}

/// How a database stores text.
#[derive(Clone, Debug)]
pub struct Encoding {
    name: &'static str,
    scheme: Scheme,
}

impl Encoding {
    /// UTF-8.
    pub const UTF8: Self = Self {
        name: "UTF8",
        scheme: Scheme::Utf8,
    };

    /// The encoding with this number in `pg_database`.
    pub fn from_number(number: u32) -> Self {
        let (name, scheme): (&str, Scheme) = match number {
            0 => ("SQL_ASCII", Scheme::Raw),
            1 => ("EUC_JP", Scheme::MultiByte(Some(&euc::JAPANESE))),
            2 => ("EUC_CN", Scheme::MultiByte(Some(&euc::CHINESE))),
            3 => ("EUC_KR", Scheme::MultiByte(Some(&euc::KOREAN))),
            4 => ("EUC_TW", Scheme::MultiByte(None)),
            5 => ("EUC_JIS_2004", Scheme::MultiByte(None)),
            6 => return Self::UTF8,
            7 => ("MULE_INTERNAL", Scheme::MultiByte(None)),
            8 => ("LATIN1", iso_8859(web::WINDOWS_1252)),
            9 => ("LATIN2", iso_8859(web::ISO_8859_2)),
            10 => ("LATIN3", iso_8859(web::ISO_8859_3)),
            11 => ("LATIN4", iso_8859(web::ISO_8859_4)),
            12 => ("LATIN5", iso_8859(web::WINDOWS_1254)),
            13 => ("LATIN6", iso_8859(web::ISO_8859_10)),
            14 => ("LATIN7", iso_8859(web::ISO_8859_13)),
            15 => ("LATIN8", iso_8859(web::ISO_8859_14)),
            16 => ("LATIN9", iso_8859(web::ISO_8859_15)),
            17 => ("LATIN10", iso_8859(web::ISO_8859_16)),
            18 => ("WIN1256", code_page(web::WINDOWS_1256, &[])),
            19 => ("WIN1258", code_page(web::WINDOWS_1258, &[])),
            20 => ("WIN866", code_page(web::IBM866, &[])),
            21 => ("WIN874", code_page(web::WINDOWS_874, &[])),
            22 => ("KOI8R", code_page(web::KOI8_R, &[])),
            23 => ("WIN1251", code_page(web::WINDOWS_1251, &[])),
            24 => ("WIN1252", code_page(web::WINDOWS_1252, &[])),
            25 => ("ISO_8859_5", iso_8859(web::ISO_8859_5)),
            26 => ("ISO_8859_6", iso_8859(web::ISO_8859_6)),
            27 => ("ISO_8859_7", iso_8859(web::ISO_8859_7)),
            28 => ("ISO_8859_8", iso_8859(web::ISO_8859_8)),
            29 => ("WIN1250", code_page(web::WINDOWS_1250, &[])),
            30 => ("WIN1253", code_page(web::WINDOWS_1253, &[])),
            31 => ("WIN1254", code_page(web::WINDOWS_1254, &[])),
            32 => ("WIN1255", code_page(web::WINDOWS_1255, &[(0xCA, None)])),
            33 => ("WIN1257", code_page(web::WINDOWS_1257, &[])),
            34 => (
                "KOI8U",
                code_page(web::KOI8_U, &[(0xAE, Some('╝')), (0xBE, Some('╬'))]),
            ),
            _ => ("unknown", Scheme::MultiByte(None)),
        };
        Self { name, scheme }
    }

    /// Whether it is UTF-8.
    pub fn is_utf8(&self) -> bool {
        matches!(self.scheme, Scheme::Utf8)
    }

    /// Whether a server takes `text` as input. Of the other multi-byte encodings, only the form of characters is known.
    #[inline]
    pub fn accepts(&self, text: &[u8]) -> bool {
        // Without an early exit, this takes many bytes to an instruction.
        if text
            .iter()
            .fold(true, |is_plain, &byte| is_plain & (byte.cast_signed() > 0))
        {
            return true;
        }
        let is_pairs = |run: &[u8]| {
            run.len().is_multiple_of(2) || run.contains(&0x8F) || !self.name.starts_with("EUC")
        };
        !text.contains(&0)
            && match self.scheme {
                Scheme::Utf8 => simdutf8::basic::from_utf8(text).is_ok(),
                Scheme::MultiByte(_) => text.split(u8::is_ascii).all(is_pairs),
                _ => true,
            }
    }

    /// Whether all text can be converted exactly. If not, only ASCII can.
    pub fn is_convertible(&self) -> bool {
        !matches!(self.scheme, Scheme::MultiByte(None))
    }

    /// Converts `text[start..]` to UTF-8 in place. Returns false if it has bytes that stand for no
    /// known character. `SQL_ASCII` text passes if it is UTF-8 already.
    #[inline]
    #[must_use]
    pub fn convert_to_utf8(&self, text: &mut Vec<u8>, start: usize) -> bool {
        self.is_utf8() || self.convert_other(text, start)
    }

    #[inline(never)]
    fn convert_other(&self, text: &mut Vec<u8>, start: usize) -> bool {
        match &self.scheme {
            Scheme::Utf8 => true,
            _ if text[start..].is_ascii() => true,
            Scheme::Raw => str::from_utf8(&text[start..]).is_ok(),
            Scheme::SingleByte(upper) => widen(upper, text, start).is_some(),
            Scheme::MultiByte(table) => {
                let converted: Option<String> =
                    table.and_then(|it| it.decode(&text[start..]).collect());
                converted
                    .map(|it| text.splice(start.., it.into_bytes()))
                    .is_some()
            }
        }
    }

    /// `text` in this encoding, if it has all the characters.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        let byte_of = |upper: &UpperHalf, wanted: char| {
            (0..=u8::MAX).find(|&byte| character(upper, byte) == Some(wanted))
        };
        match &self.scheme {
            Scheme::SingleByte(upper) => {
                text.chars().map(|wanted| byte_of(upper, wanted)).collect()
            }
            Scheme::MultiByte(Some(table)) => table.encode(text),
            Scheme::MultiByte(None) if !text.is_ascii() => None,
            _ => Some(text.into()),
        }
    }

    /// A name from the catalogs, for showing and matching. Bytes that are no character become U+FFFD.
    pub fn decode_name(&self, bytes: &[u8]) -> String {
        match &self.scheme {
            Scheme::SingleByte(upper) => (bytes.iter())
                .map(|&byte| character(upper, byte).unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect(),
            Scheme::MultiByte(Some(table)) => (table
                .decode(bytes)
                .map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)))
            .collect(),
            _ => String::from_utf8_lossy(bytes).into(),
        }
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name)
    }
}

fn character(upper: &UpperHalf, byte: u8) -> Option<char> {
    match byte.checked_sub(128) {
        None => Some(char::from(byte)),
        Some(index) => upper[usize::from(index)],
    }
}

/// Writes the converted text after the original, and then removes the original.
fn widen(upper: &UpperHalf, text: &mut Vec<u8>, start: usize) -> Option<()> {
    let end: usize = text.len();
    for position in start..end {
        let converted: char = character(upper, text[position])?;
        text.extend_from_slice(converted.encode_utf8(&mut [0; 4]).as_bytes());
    }
    text.drain(start..end);
    Some(())
}

fn decode_exactly(encoding: &'static web::Encoding, bytes: &[u8]) -> Option<String> {
    Some(
        encoding
            .decode_without_bom_handling_and_without_replacement(bytes)?
            .into_owned(),
    )
}

fn single_byte(character_of: impl Fn(u8) -> Option<char>) -> Scheme {
    Scheme::SingleByte(Arc::new(std::array::from_fn(|index| {
        character_of(128 + index as u8)
    })))
}

/// The web replaces some ISO sets by Windows pages, which differ only below 0xA0.
fn iso_8859(table: &'static web::Encoding) -> Scheme {
    single_byte(|byte: u8| match byte {
        ..0xA0 => Some(char::from(byte)),
        _ => decode_exactly(table, &[byte])?.chars().next(),
    })
}

/// The web fills a code page's gaps with control characters, and has moved a few `exceptions`.
fn code_page(table: &'static web::Encoding, exceptions: &[(u8, Option<char>)]) -> Scheme {
    single_byte(
        |byte: u8| match exceptions.iter().find(|exception| exception.0 == byte) {
            Some(&(_, character)) => character,
            None => decode_exactly(table, &[byte])?
                .chars()
                .find(|found| !found.is_control()),
        },
    )
}
