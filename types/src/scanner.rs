//! A cursor over text that a user typed, shared by the types' parsers.
//!
//! It works on bytes: every encoding that a database can have keeps ASCII as it is and uses only
//! higher bytes for the rest.

use std::str::FromStr;

/// The text that is still to be read.
pub(crate) struct Scanner<'a> {
    rest: &'a [u8],
}

impl<'a> Scanner<'a> {
    pub(crate) fn new(text: &'a [u8]) -> Self {
        Self { rest: text }
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    #[inline]
    pub(crate) fn peek(&self) -> Option<u8> {
        self.rest.first().copied()
    }

    #[inline]
    pub(crate) fn next_byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    /// Consumes `literal` if it comes next, in either case.
    #[inline]
    pub(crate) fn accept(&mut self, literal: &str) -> bool {
        match self.rest.split_at_checked(literal.len()) {
            Some((next, rest)) if next.eq_ignore_ascii_case(literal.as_bytes()) => {
                self.rest = rest;
                true
            }
            _ => false,
        }
    }

    /// Like [`Scanner::accept`], for a literal that has to be there.
    #[inline]
    pub(crate) fn require(&mut self, literal: &str) -> Option<()> {
        self.accept(literal).then_some(())
    }

    #[inline]
    pub(crate) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take_while(|&&byte| wanted(byte)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Skips white space and says whether there was any.
    #[inline]
    pub(crate) fn skip_spaces(&mut self) -> bool {
        !self.take_while(is_space).is_empty()
    }

    /// A run of decimal digits, possibly empty.
    #[inline]
    pub(crate) fn digits(&mut self) -> &'a [u8] {
        self.take_while(|byte| byte.is_ascii_digit())
    }

    /// The digits after a decimal point, if one comes next.
    pub(crate) fn fraction(&mut self) -> &'a [u8] {
        if self.accept(".") { self.digits() } else { &[] }
    }

    /// Consumes a sign, if there is one, and says whether it was a minus.
    pub(crate) fn minus(&mut self) -> bool {
        !self.accept("+") && self.accept("-")
    }

    /// A whole number with an optional sign.
    pub(crate) fn integer(&mut self) -> Option<i64> {
        let sign = if self.minus() { -1 } else { 1 };
        Some(sign * from_ascii::<i64>(self.digits())?)
    }

    /// A number of one or two digits that is at most `greatest`.
    #[inline]
    pub(crate) fn field(&mut self, greatest: u8) -> Option<u8> {
        let digits = self.digits();
        let value: u8 = whole_number(digits)?.try_into().ok()?;
        (digits.len() <= 2 && value <= greatest).then_some(value)
    }
}

/// White space as the server sees it, which unlike Rust's includes the vertical tab.
#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The value of one or more decimal digits.
#[inline]
pub(crate) fn whole_number(digits: &[u8]) -> Option<u64> {
    match leading_integer(digits) {
        Some((value, [])) if digits[0] != b'-' => Some(value.cast_unsigned()),
        _ => from_ascii(digits).filter(|_| digits[0] != b'+'),
    }
}

/// Takes an optional minus and up to 18 digits, which cannot overflow, off the front of `text`.
/// Nearly every integer is written so, and loading spends much of its time here.
#[inline(always)]
pub(crate) fn leading_integer(text: &[u8]) -> Option<(i64, &[u8])> {
    let (is_negative, digits): (bool, &[u8]) = match text {
        [b'-', digits @ ..] => (true, digits),
        digits => (false, digits),
    };
    let (mut value, mut length): (i64, usize) = (0, 0);
    while let Some(&digit @ b'0'..=b'9') = digits.get(length) {
        value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
        length += 1;
    }
    let signed = || if is_negative { -value } else { value };
    (1..=18)
        .contains(&length)
        .then(|| (signed(), &digits[length..]))
}

/// Parses all of `text` by Rust's own rules for `T`.
pub(crate) fn from_ascii<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// A number without a sign or leading zeros, for where the server may take those to mean octal.
pub(crate) fn plain_decimal<T: FromStr>(text: &[u8]) -> Option<T> {
    match text {
        [b'+' | b'-', ..] | [b'0', _, ..] => None,
        _ => from_ascii(text),
    }
}

/// `Some(is_negative)` if `text` is the word `infinity`, with or without a sign.
pub(crate) fn infinity(text: &[u8]) -> Option<bool> {
    let mut scanner = Scanner::new(text);
    let is_negative = scanner.minus();
    (scanner.accept("infinity") && scanner.is_done()).then_some(is_negative)
}
