//! Numbers with a decimal comma, grouped digits, or a minus as accountants write it.
//!
//! Each number is read twice, as if its decimal mark were a point and as if it were a comma.
//! Usually only one reading is well formed, or both agree. `1.234` and `1,234` have two, so they
//! need the file's convention: from a flag, or from the first number that has only one.

use super::error::ValueProblem;
use super::options::{CsvOptions, DecimalMark};

/// What may group digits under either convention.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// A file's decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Numbers {
    Point,
    Comma,
    /// Nothing shows it, but commas separate the fields, as they do in what `scan` prints.
    PresumedPoint,
    Unknown,
}

impl Numbers {
    pub(super) fn new(options: &CsvOptions, delimiter: u8) -> Self {
        let is_chosen = |mark| options.decimal_mark == Some(mark);
        match (
            is_chosen(DecimalMark::Point),
            is_chosen(DecimalMark::Comma),
            delimiter,
        ) {
            (true, _, _) => Self::Point,
            (_, true, _) => Self::Comma,
            (_, _, b',') => Self::PresumedPoint,
            _ => Self::Unknown,
        }
    }

    pub(super) fn observe(&mut self, text: &str) {
        if matches!(self, Self::PresumedPoint | Self::Unknown) && text.contains(['.', ',']) {
            match (Reading::of(text, '.'), Reading::of(text, ',')) {
                (Some(_), None) => *self = Self::Point,
                (None, Some(_)) => *self = Self::Comma,
                _ => {}
            }
        }
    }

    /// Whether a value for a float or `numeric` column needs no respelling.
    #[inline]
    pub(super) fn is_usual(self, text: &[u8]) -> bool {
        let unsigned: &[u8] = text.strip_prefix(b"-").unwrap_or(text);
        let mut others = unsigned.iter().filter(|byte| !byte.is_ascii_digit());
        match (others.next(), self) {
            (None, _) => true,
            (Some(b'.'), Self::Point | Self::PresumedPoint) => others.next().is_none(),
            _ => false,
        }
    }

    pub(super) fn respell(
        self,
        text: &str,
        is_integer: bool,
        out: &mut String,
    ) -> Result<(), ValueProblem> {
        let reading: Reading<'_> = match (Reading::of(text, '.'), Reading::of(text, ','), self) {
            (None, None, _) => {
                out.push_str(text);
                return Ok(());
            }
            (Some(point), Some(comma), _) if point == comma => point,
            (Some(point), _, Self::Point)
            | (Some(point), None, Self::PresumedPoint | Self::Unknown) => point,
            (_, Some(comma), Self::Comma) | (None, Some(comma), Self::Unknown) => comma,
            // The presumption covers 1.234 as a fraction and 1,234 as an integer, not the reverse.
            (Some(point), Some(_), Self::PresumedPoint)
                if point.fraction.is_empty() == is_integer =>
            {
                point
            }
            (Some(point), Some(comma), _) => {
                let [with_point, with_comma]: [String; 2] = [point, comma].map(|reading| {
                    let mut text: String = String::new();
                    reading.write(false, &mut text);
                    text
                });
                return Err(ValueProblem::AmbiguousNumber {
                    with_point,
                    with_comma,
                });
            }
            (None, Some(_), _) => return Err(ValueProblem::OtherDecimalMark("point")),
            (Some(_), None, _) => return Err(ValueProblem::OtherDecimalMark("comma")),
        };
        reading.write(is_integer, out);
        Ok(())
    }
}

#[inline]
pub(super) fn is_usual_integer(text: &[u8]) -> bool {
    (text.strip_prefix(b"-").unwrap_or(text).iter()).all(u8::is_ascii_digit)
}

/// A number taken apart under one convention.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Reading<'a> {
    is_negative: bool,
    /// Digits, and any marks that group them.
    whole: &'a str,
    fraction: &'a str,
    /// With its letter, or empty.
    exponent: &'a str,
}

impl<'a> Reading<'a> {
    fn of(text: &'a str, decimal_mark: char) -> Option<Self> {
        let negated: Option<&str> = (text.strip_prefix(['-', '\u{2212}']))
            .or_else(|| text.strip_suffix('-'))
            .or_else(|| text.strip_prefix('(')?.strip_suffix(')'));
        let unsigned: &str = negated.or_else(|| text.strip_prefix('+')).unwrap_or(text);
        let (digits, exponent): (&str, &str) =
            unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
        let (whole, fraction): (&str, &str) =
            digits.split_once(decimal_mark).unwrap_or((digits, ""));
        let is_number: bool = !(whole.is_empty() && fraction.is_empty())
            && is_digits(fraction)
            && (is_digits(whole) || (exponent.is_empty() && is_grouped(whole)));
        is_number.then_some(Self {
            is_negative: negated.is_some(),
            whole,
            fraction,
            exponent,
        })
    }

    /// An integer may come as `12.0`. Its exponent stays, to be refused: `1.23457E+11` is what a
    /// spreadsheet leaves of a long number.
    fn write(self, is_integer: bool, out: &mut String) {
        out.extend(self.is_negative.then_some('-'));
        out.extend(self.whole.is_empty().then_some('0'));
        out.extend(self.whole.chars().filter(char::is_ascii_digit));
        let is_dropped: bool = is_integer && self.fraction.bytes().all(|digit| digit == b'0');
        if !self.fraction.is_empty() && !is_dropped {
            out.extend([".", self.fraction]);
        }
        out.push_str(self.exponent);
    }
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether one mark divides the digits into threes or, as in India, into twos and a last three.
fn is_grouped(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|letter| !letter.is_ascii_digit()) else {
        return false;
    };
    let fits = |width: usize| {
        let mut groups = whole.split(mark);
        groups
            .next()
            .is_some_and(|first| (1..=width).contains(&first.len()))
            && groups.next_back().is_some_and(|last| last.len() == 3)
            && groups.all(|group| group.len() == width)
    };
    (matches!(mark, '.' | ',') || GROUP_MARKS.contains(&mark))
        && !whole.starts_with('0')
        && whole.split(mark).all(is_digits)
        && (fits(3) || (mark == ',' && fits(2)))
}
