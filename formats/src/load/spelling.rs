//! From a field as people write it to the text that its type's parser takes.
//!
//! That parser has the last word: what is not recognised here goes to it unchanged, to be refused.
//! Most fields are in the usual form already, and cost only a glance.

use types::{ParseError, Type};

use super::dates::{self, Dates};
use super::error::ValueProblem;
use super::numbers::{self, Numbers};
use super::options::CsvOptions;
use super::record::Field;

/// What exports write for a missing value. Any of them could also be real text, so they are
/// suggested for `null_markers` but never assumed.
const NULL_MARKERS: [&str; 10] = [
    "null", "\\N", "n/a", "#n/a", "na", "nan", "none", "nil", "-", "?",
];

/// What spreadsheets in other languages write for true and false.
const TRUE_WORDS: [&str; 6] = ["wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"];
const FALSE_WORDS: [&str; 4] = ["falsch", "faux", "falso", "onwaar"];

/// How one file writes its values.
pub(super) struct Spelling {
    null_markers: Vec<String>,
    numbers: Numbers,
    dates: Dates,
}

impl Spelling {
    pub(super) fn new(options: &CsvOptions, delimiter: u8) -> Self {
        Self {
            null_markers: options.null_markers.clone(),
            numbers: Numbers::new(options, delimiter),
            dates: Dates::new(options),
        }
    }

    /// Learns from a value that can be read in only one way.
    pub(super) fn observe(&mut self, column_type: &Type, text: &str) {
        match column_type {
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 | Type::Numeric => {
                self.numbers.observe(text.trim());
            }
            Type::Date | Type::Timestamp | Type::TimestampTz => self.dates.observe(text.trim()),
            _ => {}
        }
    }

    /// Whether a field can go to its type's parser as it is. With `is_hasty`, that is assumed
    /// wherever the parser would refuse another spelling rather than misread it.
    #[inline(always)]
    pub(super) fn is_usual(
        &self,
        column_type: &Type,
        text: &str,
        field: &Field,
        is_hasty: bool,
    ) -> bool {
        if field.range.is_empty() || field.has_doubled_quotes || !self.null_markers.is_empty() {
            return false;
        }
        let written = || &text.as_bytes()[field.range.clone()];
        match column_type {
            Type::Text => true,
            Type::Int2 | Type::Int4 | Type::Int8 => {
                is_hasty || numbers::is_usual_integer(written())
            }
            Type::Float4 | Type::Float8 | Type::Numeric => self.numbers.is_usual(written()),
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                dates::is_usual(column_type, written())
            }
            Type::Bytea => written().starts_with(b"\\x") && !written().ends_with(b" "),
            _ => is_hasty,
        }
    }

    /// Appends the value and returns true, or returns false for NULL.
    #[inline(never)]
    pub(super) fn respell(
        &self,
        column_type: &Type,
        text: &str,
        is_quoted: bool,
        out: &mut String,
    ) -> Result<bool, ValueProblem> {
        let means_null =
            |text: &str| text.is_empty() || self.null_markers.iter().any(|marker| marker == text);
        let trimmed: &str = text.trim();
        match column_type {
            // Quotes keep text from meaning NULL, unless an empty null marker says that they do not.
            Type::Text | Type::Bytea if !is_quoted && means_null(text) => return Ok(false),
            Type::Text | Type::Bytea
                if self.null_markers.contains(&String::new()) && text.is_empty() =>
            {
                return Ok(false);
            }
            Type::Text => out.push_str(text),
            Type::Bytea => respell_bytes(text, out)?,
            _ if means_null(trimmed) => return Ok(false),
            Type::Bool => out.push_str(respell_boolean(trimmed)),
            Type::Int2 | Type::Int4 | Type::Int8 => self.numbers.respell(trimmed, true, out)?,
            Type::Float4 | Type::Float8 | Type::Numeric => {
                self.numbers.respell(trimmed, false, out)?
            }
            Type::Date | Type::Timestamp | Type::TimestampTz => {
                self.dates.respell(column_type, trimmed, out)?;
            }
            Type::Array(element) => respell_array(element, trimmed, out),
            _ => out.push_str(trimmed),
        }
        Ok(true)
    }
}

fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn respell_boolean(text: &str) -> &str {
    match (is_among(text, &TRUE_WORDS), is_among(text, &FALSE_WORDS)) {
        (true, _) => "t",
        (_, true) => "f",
        _ => text,
    }
}

fn respell_bytes(text: &str, out: &mut String) -> Result<(), ValueProblem> {
    let is_hexadecimal = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    match text.trim().split_at_checked(2) {
        Some(("\\x" | "0x" | "0X", digits)) => out.extend(["\\x", digits]),
        Some(_) if is_hexadecimal(text.trim()) => return Err(ValueProblem::BareHexadecimal),
        _ => out.push_str(text),
    }
    Ok(())
}

/// Takes JSON's `[1, 2]` as well as `{1,2}`.
fn respell_array(element_type: &Type, text: &str, out: &mut String) {
    let is_bracketed: bool = text.starts_with('[') && text.ends_with(']');
    if is_bracketed && !matches!(element_type, Type::Text | Type::Bytea) {
        out.extend(text.chars().map(|letter| match letter {
            '[' => '{',
            ']' => '}',
            other => other,
        }));
    } else if is_bracketed && let Ok(items) = serde_json::from_str::<Vec<Option<String>>>(text) {
        // JSON's escapes mean other things, so these go by way of their real characters.
        let quote =
            |item: String| format!("\"{}\"", item.replace('\\', "\\\\").replace('"', "\\\""));
        let elements: Vec<String> = (items.into_iter())
            .map(|item| item.map_or_else(|| "NULL".to_owned(), quote))
            .collect();
        out.extend(["{", &elements.join(","), "}"]);
    } else {
        out.push_str(text);
    }
}

/// What is wrong with a value that its type's parser refuses.
pub(super) fn diagnose(column_type: &Type, text: &str) -> Option<ValueProblem> {
    let error: ParseError = column_type.parse(text.as_bytes()).err()?;
    Some(if is_among(text, &NULL_MARKERS) {
        ValueProblem::NullMarker(text.to_owned())
    } else if error.type_name() == column_type.to_string() {
        ValueProblem::Invalid(format!("expected {}", error.expected()))
    } else {
        ValueProblem::Invalid(format!(
            "element {:?} should be {}",
            error.text(),
            error.expected()
        ))
    })
}
