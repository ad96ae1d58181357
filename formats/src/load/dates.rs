//! Dates with slashes, dots or the names of months, and times with AM and PM.
//!
//! A date of three numbers is read in each order. `31/01/2024` is valid in one, and so shows the
//! file's. `01/02/2024` is valid in two, and needs that evidence or a flag.

use std::fmt::Write;

use types::Type;

use super::error::ValueProblem;
use super::options::{CsvOptions, DateOrder};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = [
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
];

/// What is known of a file's dates.
pub(super) struct Dates {
    /// The orders that are still possible; never none.
    orders: Vec<DateOrder>,
    first_year: Option<u32>,
}

impl Dates {
    pub(super) fn new(options: &CsvOptions) -> Self {
        let orders: Vec<DateOrder> = match options.date_order {
            Some(order) => vec![order],
            None => DateOrder::ALL.to_vec(),
        };
        let first_year: Option<u32> = options.first_year;
        Self { orders, first_year }
    }

    pub(super) fn observe(&mut self, text: &str) {
        if let Some(parts) = Parts::of(split_time(text).0)
            && parts.own_order().is_none()
            && self.orders.iter().any(|&order| parts.day(order).is_some())
        {
            self.orders.retain(|&order| parts.day(order).is_some());
        }
    }

    pub(super) fn respell(
        &self,
        column_type: &Type,
        text: &str,
        out: &mut String,
    ) -> Result<(), ValueProblem> {
        let (date, time): (&str, &str) = split_time(text);
        let Some(day) = Parts::of(date)
            .map(|parts| self.choose(&parts))
            .transpose()?
            .flatten()
        else {
            let days: &str = text.split(['.', ',']).next().unwrap_or_default();
            if days.len() == 5 && days.parse::<u32>().is_ok() {
                return Err(ValueProblem::SerialDate);
            }
            out.push_str(text);
            return Ok(());
        };
        let year: u32 = match (day.is_year_short, self.first_year) {
            (false, _) => day.year,
            (true, Some(first)) => first + (day.year + 100 - first % 100) % 100,
            (true, None) => return Err(ValueProblem::ShortYear),
        };
        // Writing to a string cannot fail.
        let _ = write!(out, "{year:04}-{:02}-{:02}", day.month, day.day);
        if time.is_empty() {
            return Ok(());
        }

        let date_end: usize = out.len();
        write_time(time, out);
        let time: &str = &out[date_end..];
        let is_nonzero = |letter: char| !matches!(letter, '0' | ':' | '.' | ' ' | '+' | 'Z');
        let offset: &str = time.split_once(['+', '-']).unwrap_or_default().1;
        match column_type {
            Type::Date if time.contains(is_nonzero) => return Err(ValueProblem::TimeOfDay),
            Type::Date => out.truncate(date_end),
            Type::Timestamp if offset.contains(|digit| matches!(digit, '1'..='9')) => {
                return Err(ValueProblem::TimeZone);
            }
            _ => {}
        }
        Ok(())
    }

    /// The one day that `parts` can mean in this file, or `None` if they mean none in any file.
    fn choose(&self, parts: &Parts) -> Result<Option<Day>, ValueProblem> {
        if let Some(order) = parts.own_order() {
            // `24-Jan-31` has its day first unless the file is known to start with years.
            let with_year_first: Option<Day> = parts
                .day(DateOrder::Ymd)
                .filter(|_| self.orders == [DateOrder::Ymd]);
            return Ok(with_year_first.or_else(|| parts.day(order)));
        }
        let readings =
            || (self.orders.iter()).filter_map(|&order| Some((order, parts.day(order)?)));
        match readings().next() {
            Some((_, day)) if readings().all(|(_, other)| other == day) => Ok(Some(day)),
            Some(_) => {
                let readings = readings().map(|(order, day)| (order, day.describe()));
                Err(ValueProblem::AmbiguousDate(readings.collect()))
            }
            None if (DateOrder::ALL.iter()).any(|&order| parts.day(order).is_some()) => {
                let names: Vec<String> = self.orders.iter().map(|&order| order.name()).collect();
                Err(ValueProblem::OtherDateOrder(names.join(" or ")))
            }
            None => Ok(None),
        }
    }
}

/// Whether a value is in ISO form, with nothing that its column would drop.
#[inline]
pub(super) fn is_usual(column_type: &Type, text: &[u8]) -> bool {
    let [
        _,
        _,
        _,
        b'0'..=b'9',
        b'-',
        b'0'..=b'9',
        _,
        b'-',
        _,
        _,
        time @ ..,
    ] = text
    else {
        return false;
    };
    let is_clock = |byte: &u8| matches!(byte, b'0'..=b':' | b'.' | b' ' | b'T' | b'Z');
    match column_type {
        Type::Date => time.is_empty(),
        Type::Timestamp => time.iter().all(is_clock),
        _ => time
            .iter()
            .all(|byte| is_clock(byte) || matches!(byte, b'+' | b'-')),
    }
}

/// A day that the type's parser has yet to check against the calendar.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Day {
    year: u32,
    is_year_short: bool,
    month: u32,
    day: u32,
}

impl Day {
    fn describe(self) -> String {
        let (initial, rest): (&str, &str) = MONTHS[self.month as usize - 1].split_at(1);
        format!(
            "{} {}{rest} {:02}",
            self.day,
            initial.to_uppercase(),
            self.year
        )
    }
}

/// One of a date's three parts.
#[derive(Clone, Copy)]
enum Part {
    Number { value: u32, digits: usize },
    MonthName(u32),
}

struct Parts([Part; 3]);

impl Parts {
    fn of(date: &str) -> Option<Self> {
        if date.len() == 8 && date.bytes().all(|byte| byte.is_ascii_digit()) {
            return Some(Self([
                part(&date[..4])?,
                part(&date[4..6])?,
                part(&date[6..])?,
            ]));
        }
        // A leading minus is not a separator.
        date.chars().next().filter(char::is_ascii_alphanumeric)?;
        let is_separator = |letter: char| letter.is_whitespace() || "/.-,年月日".contains(letter);
        let mut words = (date.split(is_separator))
            .filter(|word| !word.is_empty() && position(word, &WEEKDAYS).is_none())
            .filter(|word| !["of", "at"].contains(word));
        let mut next = || part(words.next()?);
        let parts: [Part; 3] = [next()?, next()?, next()?];
        words.next().is_none().then_some(Self(parts))
    }

    /// The order, if the date shows it by a long first year or the name of a month.
    fn own_order(&self) -> Option<DateOrder> {
        match self.0 {
            [Part::Number { digits: 4.., .. }, ..] => Some(DateOrder::Ymd),
            [Part::MonthName(_), ..] => Some(DateOrder::Mdy),
            [_, Part::MonthName(_), _] => Some(DateOrder::Dmy),
            _ => None,
        }
    }

    fn day(&self, order: DateOrder) -> Option<Day> {
        let [year, month, day]: [Part; 3] = match (order, self.0) {
            (DateOrder::Dmy, [day, month, year])
            | (DateOrder::Mdy, [month, day, year])
            | (DateOrder::Ymd, [year, month, day]) => [year, month, day],
        };
        match (year, month, day) {
            (
                Part::Number {
                    value: year,
                    digits: digits @ (2 | 4..),
                },
                Part::Number {
                    value: month @ 1..=12,
                    digits: ..=2,
                }
                | Part::MonthName(month),
                Part::Number {
                    value: day @ 1..=31,
                    digits: ..=2,
                },
            ) if digits <= 4 || order == DateOrder::Ymd => Some(Day {
                year,
                is_year_short: digits == 2,
                month,
                day,
            }),
            _ => None,
        }
    }
}

fn part(word: &str) -> Option<Part> {
    let (digits, suffix): (&str, &str) =
        word.split_at(word.bytes().take_while(u8::is_ascii_digit).count());
    match suffix {
        "" | "st" | "nd" | "rd" | "th" => Some(Part::Number {
            value: digits.parse().ok()?,
            digits: digits.len(),
        }),
        _ => Some(Part::MonthName(position(word, &MONTHS)? as u32 + 1)),
    }
}

/// Which of `names` begins with `word`, of at least three letters.
fn position(word: &str, names: &[&str]) -> Option<usize> {
    let begins = |name: &&str| {
        name.get(..word.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(word))
    };
    names
        .iter()
        .position(|name| word.len() >= 3 && begins(name))
}

/// Cuts a value before the hours, which are the digits before its first colon.
fn split_time(text: &str) -> (&str, &str) {
    let Some((before, _)) = text.split_once(':') else {
        return (text, "");
    };
    let date: &str = before.trim_end_matches(|letter: char| letter.is_ascii_digit());
    (
        date.strip_suffix(['T', 't']).unwrap_or(date),
        &text[date.len()..],
    )
}

/// Appends a space and the time, on the 24-hour clock and with a decimal point.
fn write_time(time: &str, out: &mut String) {
    let clock_end: Option<usize> = time.find(|letter| !matches!(letter, '0'..=':' | '.' | ','));
    let (clock, after): (&str, &str) = time.split_at(clock_end.unwrap_or(time.len()));
    let (hours, within_hour): (&str, &str) = clock.split_once(':').unwrap_or((clock, ""));
    let after: &str = after.trim_start();
    let half_day: Option<(u32, &str)> = [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)]
        .into_iter()
        .find_map(|(word, start)| {
            let (found, zone): (&str, &str) = after.split_at_checked(word.len())?;
            found.eq_ignore_ascii_case(word).then_some((start, zone))
        });
    let (written, zone) = match (half_day, hours.parse::<u32>()) {
        (Some((start, zone)), Ok(hours @ 1..=12)) => {
            (write!(out, " {}:", start + hours % 12), zone)
        }
        _ => (write!(out, " {hours}:"), after),
    };
    written.expect("writing to a string cannot fail");
    out.extend(
        within_hour
            .chars()
            .map(|letter| if letter == ',' { '.' } else { letter }),
    );
    out.extend([" ", zone]);
}
