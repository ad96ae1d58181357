//! Dates, times of day and timestamps, in ISO style.
//!
//! | Type          | Datum | Counts                                |
//! |---------------|-------|---------------------------------------|
//! | `date`        | `i32` | Days since 2000-01-01                 |
//! | `time`        | `i64` | Microseconds since midnight           |
//! | `timestamp`   | `i64` | Microseconds since 2000-01-01 00:00   |
//! | `timestamptz` | `i64` | The same in UTC; the zone is not kept |
//!
//! In dates and timestamps the least and greatest integers stand for the infinities.
//!
//! PostgreSQL defines the format in `datatype/timestamp.h`.

use std::ops::Range;

use crate::bytes::{fixed, four_digits, two_digits, write_integer};
use crate::calendar::CalendarDay;
use crate::scanner::{Scanner, from_ascii, infinity, whole_number};
use crate::{MalformedValue, zone};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// Microseconds from 1970-01-01, where system time starts, to 2000-01-01.
pub(crate) const EPOCH_AFTER_UNIX: i64 = 10_957 * DAY;

/// From 4714-11-24 BC to the end of the year 5874897.
const DATES: Range<i32> = -2_451_545..2_145_031_949;
/// From the first date to the end of the year 294276.
pub(crate) const TIMESTAMPS: Range<i64> = DATES.start as i64 * DAY..106_751_983 * DAY;

/// A `date`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Date(pub(crate) i32);

/// A `time`, from 00:00:00 to 24:00:00 inclusive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(i64);

/// A `timestamp` or `timestamptz`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub(crate) i64);

impl Date {
    /// Days since 2000-01-01; `i32::MIN` and `i32::MAX` are the infinities.
    pub fn days(self) -> i32 {
        self.0
    }

    #[inline]
    pub(crate) fn decode(datum: &[u8]) -> Result<Self, MalformedValue> {
        let days = i32::from_le_bytes(fixed(datum)?);
        if !DATES.contains(&days) && !matches!(days, i32::MIN | i32::MAX) {
            return Err(MalformedValue("date is out of range"));
        }
        Ok(Self(days))
    }

    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        match self.0 {
            i32::MIN => out.extend_from_slice(b"-infinity"),
            i32::MAX => out.extend_from_slice(b"infinity"),
            days => {
                let day = CalendarDay::from_days(days.into());
                write_day(out, day);
                write_era(out, day);
            }
        }
    }
}

impl Time {
    /// Microseconds since midnight.
    pub fn microseconds(self) -> i64 {
        self.0
    }

    #[inline]
    pub(crate) fn decode(datum: &[u8]) -> Result<Self, MalformedValue> {
        match i64::from_le_bytes(fixed(datum)?) {
            microseconds @ 0..=DAY => Ok(Self(microseconds)),
            _ => Err(MalformedValue("time of day is out of range")),
        }
    }

    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        write_clock(out, self.0.unsigned_abs());
    }
}

impl std::fmt::Display for Timestamp {
    /// As a `timestamptz` in UTC.
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut text = Vec::new();
        self.write_text(&mut text, b"+00");
        formatter.write_str(&String::from_utf8_lossy(&text))
    }
}

impl Timestamp {
    /// The moment this many microseconds after 2000-01-01, or the nearest that there is.
    pub fn from_microseconds(microseconds: i64) -> Self {
        Self(microseconds.clamp(TIMESTAMPS.start, TIMESTAMPS.end - 1))
    }

    /// The same for seconds after 1970-01-01.
    pub fn from_unix_seconds(seconds: i64) -> Self {
        Self::from_microseconds(
            seconds
                .saturating_mul(SECOND)
                .saturating_sub(EPOCH_AFTER_UNIX),
        )
    }

    /// Microseconds since 2000-01-01 00:00; `i64::MIN` and `i64::MAX` are the infinities.
    pub fn microseconds(self) -> i64 {
        self.0
    }

    #[inline]
    pub(crate) fn decode(datum: &[u8]) -> Result<Self, MalformedValue> {
        // The end is not checked: rounding to a column's precision can store a value past it.
        let microseconds = i64::from_le_bytes(fixed(datum)?);
        if microseconds < TIMESTAMPS.start && microseconds != i64::MIN {
            return Err(MalformedValue("timestamp is out of range"));
        }
        Ok(Self(microseconds))
    }

    pub(crate) fn write_text(self, out: &mut Vec<u8>, zone: &[u8]) {
        match self.0 {
            i64::MIN => out.extend_from_slice(b"-infinity"),
            i64::MAX => out.extend_from_slice(b"infinity"),
            microseconds => {
                let day = CalendarDay::from_days(microseconds.div_euclid(DAY));
                write_day(out, day);
                out.push(b' ');
                write_clock(out, microseconds.rem_euclid(DAY).unsigned_abs());
                out.extend_from_slice(zone);
                write_era(out, day);
            }
        }
    }
}

fn write_day(out: &mut Vec<u8>, day: CalendarDay) {
    let year = if day.year > 0 { day.year } else { 1 - day.year };
    if year < 10_000 {
        out.extend_from_slice(&four_digits(year as u32));
    } else {
        write_integer(out, year);
    }
    write_field(out, b'-', day.month);
    write_field(out, b'-', day.day);
}

fn write_era(out: &mut Vec<u8>, day: CalendarDay) {
    if day.year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

/// Writes `04:05:06.5`, with as many digits for the hours and the fraction as they need.
pub(crate) fn write_clock(out: &mut Vec<u8>, microseconds: u64) {
    let (seconds, fraction) = (microseconds / 1_000_000, (microseconds % 1_000_000) as u32);
    let (hours, within_hour) = (seconds / 3600, (seconds % 3600) as u32);
    if hours < 100 {
        out.extend_from_slice(&two_digits(hours as u32));
    } else {
        write_integer(out, hours);
    }
    write_field(out, b':', within_hour / 60);
    write_field(out, b':', within_hour % 60);
    if fraction > 0 {
        write_field(out, b'.', fraction / 10_000);
        out.extend_from_slice(&four_digits(fraction));
        while out.last() == Some(&b'0') {
            out.pop();
        }
    }
}

#[inline]
fn write_field(out: &mut Vec<u8>, separator: u8, value: u32) {
    let [tens, ones] = two_digits(value);
    out.extend_from_slice(&[separator, tens, ones]);
}

pub(crate) fn parse_date(text: &[u8]) -> Option<[u8; 4]> {
    let days = match infinity(text) {
        Some(true) => i32::MIN,
        Some(false) => i32::MAX,
        None => {
            let mut scanner = Scanner::new(text);
            let day = read_day(&mut scanner)?;
            let days = i32::try_from(read_era(&mut scanner, day)?).ok()?;
            DATES.contains(&days).then_some(days)?
        }
    };
    Some(days.to_le_bytes())
}

pub(crate) fn parse_time(text: &[u8]) -> Option<[u8; 8]> {
    let mut scanner = Scanner::new(text);
    let microseconds = read_time(&mut scanner)?;
    scanner.is_done().then_some(microseconds.to_le_bytes())
}

/// Like the server, accepts but ignores a zone for a type without one.
pub(crate) fn parse_timestamp(text: &[u8], has_zone: bool) -> Option<[u8; 8]> {
    let microseconds = match infinity(text) {
        Some(true) => i64::MIN,
        Some(false) => i64::MAX,
        None => match zone::split_name(text) {
            None => read_timestamp(&mut Scanner::new(text), has_zone)?,
            Some((local, name)) => {
                let local = read_timestamp(&mut Scanner::new(local), false)?;
                let offset = zone::offset_at(name, local)?;
                local - if has_zone { offset } else { 0 }
            }
        },
    };
    Some(microseconds.to_le_bytes())
}

fn read_timestamp(scanner: &mut Scanner<'_>, has_zone: bool) -> Option<i64> {
    let day = read_day(scanner)?;
    let has_time = scanner.accept("T")
        || (scanner.skip_spaces() && scanner.peek().is_some_and(|byte| byte.is_ascii_digit()));
    let mut since_midnight = 0;
    if has_time {
        since_midnight = read_time(scanner)?;
        let offset = read_zone(scanner)?;
        if has_zone {
            since_midnight -= offset;
        }
    }
    let midnight = read_era(scanner, day)?.checked_mul(DAY)?;
    let microseconds = midnight.checked_add(since_midnight)?;
    TIMESTAMPS.contains(&microseconds).then_some(microseconds)
}

/// Needs four digits of the year: with fewer, the order of the fields is a server setting.
fn read_day(scanner: &mut Scanner<'_>) -> Option<CalendarDay> {
    let digits = scanner.digits();
    let year: u64 = whole_number(digits).filter(|&year| year > 0 && digits.len() >= 4)?;
    scanner.require("-")?;
    let month = scanner.field(12)?;
    scanner.require("-")?;
    Some(CalendarDay {
        year: u32::try_from(year).ok()?.into(),
        month: month.into(),
        day: scanner.field(31)?.into(),
    })
}

/// Reads the optional era that must end the text, and only then knows which day `day` is.
fn read_era(scanner: &mut Scanner<'_>, mut day: CalendarDay) -> Option<i64> {
    scanner.skip_spaces();
    if !scanner.accept("AD") && scanner.accept("BC") {
        day.year = 1 - day.year;
    }
    day.to_days().filter(|_| scanner.is_done())
}

fn read_time(scanner: &mut Scanner<'_>) -> Option<i64> {
    let hours = i64::from(scanner.field(24)?);
    let microseconds = hours * HOUR + read_within_hour(scanner)?;
    (microseconds <= DAY).then_some(microseconds)
}

/// Reads the `:05` or `:05:06.5` that follows the hours. A leap second runs into the next minute.
pub(crate) fn read_within_hour(scanner: &mut Scanner<'_>) -> Option<i64> {
    scanner.require(":")?;
    let mut microseconds = i64::from(scanner.field(59)?) * MINUTE;
    if scanner.accept(":") {
        microseconds += i64::from(scanner.field(60)?) * SECOND;
        microseconds += read_fraction(scanner)?;
    }
    Some(microseconds)
}

/// Reads an optional fraction of a second, as microseconds.
fn read_fraction(scanner: &mut Scanner<'_>) -> Option<i64> {
    let from_point: &[u8] = scanner.rest();
    let digits: &[u8] = scanner.fraction();
    match digits.len() {
        0 => Some(0),
        length @ 1..=6 => Some(whole_number(digits)? as i64 * 10i64.pow(6 - length as u32)),
        length => {
            // The server rounds digits past the sixth by way of a double, so we do too.
            let fraction: f64 = from_ascii(&from_point[..=length])?;
            Some((fraction * 1e6).round_ties_even() as i64)
        }
    }
}

/// Reads an optional `Z`, `UTC`, `+05`, `+0530` or `+05:30:15`, as microseconds ahead of UTC.
fn read_zone(scanner: &mut Scanner<'_>) -> Option<i64> {
    scanner.skip_spaces();
    let is_utc = ["Z", "UTC", "GMT"].iter().any(|name| scanner.accept(name));
    if is_utc || !matches!(scanner.peek(), Some(b'+' | b'-')) {
        return Some(0);
    }
    let sign = if scanner.minus() { -1 } else { 1 };
    let digits = scanner.digits();
    let number: i64 = from_ascii(digits)?;
    let mut next_field = || match scanner.accept(":") {
        true => scanner.field(59).map(i64::from),
        false => Some(0),
    };
    let (hours, minutes, seconds) = match digits.len() {
        1 | 2 => (number, next_field()?, next_field()?),
        4 => (number / 100, number % 100, 0),
        _ => return None,
    };
    (hours < 16 && minutes < 60)
        .then(|| sign * (hours * HOUR + minutes * MINUTE + seconds * SECOND))
}
