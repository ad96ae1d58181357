//! `interval`, in the `postgres` style: `1 year 2 mons -3 days +04:05:06.5`.
//!
//! ```text
//! 0  microseconds (i64)     8  days (i32)     12  months (i32)
//! ```
//!
//! The fields are separate because months and days vary in length, and each has its own sign.
//! From PostgreSQL 17, all three at their least or at their greatest mean an infinity. Earlier
//! servers print those two values as ordinary intervals. They sort first and last either way.
//!
//! PostgreSQL defines the format in `datatype/timestamp.h`.

use crate::MalformedValue;
use crate::bytes::{fixed, write_integer};
use crate::datetime::{DAY, HOUR, MINUTE, SECOND, read_within_hour, write_clock};
use crate::scanner::{Scanner, from_ascii, infinity};

const MILLISECOND: i64 = SECOND / 1000;
const DAYS_PER_MONTH: i128 = 30;

/// An `interval`.
#[derive(Clone, Copy, Debug)]
pub enum Interval {
    /// Less than any other.
    NegativeInfinity,
    /// The sum of three fields.
    Finite {
        /// Whole months, years included.
        months: i32,
        /// Whole days.
        days: i32,
        /// The rest, which may exceed a day.
        microseconds: i64,
    },
    /// Greater than any other.
    Infinity,
}

/// Months, days and microseconds.
type Fields = (i32, i32, i64);

const LEAST: Fields = (i32::MIN, i32::MIN, i64::MIN);
const GREATEST: Fields = (i32::MAX, i32::MAX, i64::MAX);

impl Interval {
    #[inline]
    pub(crate) fn decode(datum: &[u8]) -> Result<Self, MalformedValue> {
        let interval = Self::decode_finite(datum)?;
        Ok(match interval.fields() {
            LEAST => Self::NegativeInfinity,
            GREATEST => Self::Infinity,
            _ => interval,
        })
    }

    #[inline]
    pub(crate) fn decode_finite(datum: &[u8]) -> Result<Self, MalformedValue> {
        let bits = u128::from_le_bytes(fixed(datum)?);
        Ok(Self::Finite {
            months: (bits >> 96) as i32,
            days: (bits >> 64) as i32,
            microseconds: bits as i64,
        })
    }

    fn fields(self) -> Fields {
        match self {
            Self::NegativeInfinity => LEAST,
            Self::Finite {
                months,
                days,
                microseconds,
            } => (months, days, microseconds),
            Self::Infinity => GREATEST,
        }
    }

    /// The length in microseconds by which intervals compare: a month counts 30 days of 24 hours.
    pub(crate) fn span(self) -> i128 {
        let (months, days, microseconds) = self.fields();
        let days = i128::from(months) * DAYS_PER_MONTH + i128::from(days);
        days * i128::from(DAY) + i128::from(microseconds)
    }

    pub(crate) fn write_text(self, out: &mut Vec<u8>) {
        let (months, days, microseconds) = match self {
            Self::NegativeInfinity => return out.extend_from_slice(b"-infinity"),
            Self::Infinity => return out.extend_from_slice(b"infinity"),
            Self::Finite { .. } => self.fields(),
        };
        let mut previous = 0;
        for (count, unit) in [
            (months / 12, " year"),
            (months % 12, " mon"),
            (days, " day"),
        ] {
            if count != 0 {
                write_lead(out, previous, count < 0);
                write_integer(out, count.unsigned_abs());
                out.extend_from_slice(unit.as_bytes());
                if count != 1 {
                    out.push(b's');
                }
                previous = count;
            }
        }
        if microseconds != 0 || previous == 0 {
            write_lead(out, previous, microseconds < 0);
            write_clock(out, microseconds.unsigned_abs());
        }
    }
}

/// Writes what goes before a part, given the count in the part before it or 0 at the start. A plus
/// sign appears only straight after a negative part.
fn write_lead(out: &mut Vec<u8>, previous: i32, is_negative: bool) {
    if previous != 0 {
        out.push(b' ');
    }
    if is_negative {
        out.push(b'-');
    } else if previous < 0 {
        out.push(b'+');
    }
}

pub(crate) fn parse(text: &[u8]) -> Option<Vec<u8>> {
    let fields = match infinity(text) {
        Some(true) => LEAST,
        Some(false) => GREATEST,
        None => read_fields(text).filter(|fields| !matches!(*fields, LEAST | GREATEST))?,
    };
    Some(encode(fields))
}

pub(crate) fn parse_finite(text: &[u8]) -> Option<Vec<u8>> {
    read_fields(text).map(encode)
}

fn encode((months, days, microseconds): Fields) -> Vec<u8> {
    let fields: [&[u8]; 3] = [
        &microseconds.to_le_bytes(),
        &days.to_le_bytes(),
        &months.to_le_bytes(),
    ];
    fields.concat()
}

/// What a unit adds to. Fractions spill into the smaller fields, except those of years.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Years(i64),
    Month,
    Days(i64),
    Microseconds(i64),
}

impl Unit {
    fn named(name: &[u8]) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_slice() {
            b"millennium" | b"millennia" => Self::Years(1000),
            b"century" | b"centuries" => Self::Years(100),
            b"decade" | b"decades" => Self::Years(10),
            b"y" | b"yr" | b"yrs" | b"year" | b"years" => Self::Years(1),
            b"mon" | b"mons" | b"month" | b"months" => Self::Month,
            b"w" | b"week" | b"weeks" => Self::Days(7),
            b"d" | b"day" | b"days" => Self::Days(1),
            b"h" | b"hr" | b"hrs" | b"hour" | b"hours" => Self::Microseconds(HOUR),
            b"m" | b"min" | b"mins" | b"minute" | b"minutes" => Self::Microseconds(MINUTE),
            b"s" | b"sec" | b"secs" | b"second" | b"seconds" => Self::Microseconds(SECOND),
            b"ms" | b"msec" | b"msecs" | b"millisecond" | b"milliseconds" => {
                Self::Microseconds(MILLISECOND)
            }
            b"us" | b"usec" | b"usecs" | b"microsecond" | b"microseconds" => Self::Microseconds(1),
            _ => return None,
        })
    }
}

/// The parts read so far, in fields wide enough that only the result needs a range check.
#[derive(Default)]
struct Parts {
    months: i128,
    days: i128,
    microseconds: i128,
    units: Vec<Unit>,
}

impl Parts {
    /// Each unit may be given once, whether by name or as part of a clock or of a fraction.
    fn claim(&mut self, unit: Unit) -> Option<()> {
        (!self.units.contains(&unit)).then(|| self.units.push(unit))
    }

    /// Adds `numerator / denominator` units. Refuses an amount that would have to be rounded,
    /// which servers do differently.
    fn add(&mut self, numerator: i128, denominator: i128, unit: Unit) -> Option<()> {
        self.claim(unit)?;
        if unit == Unit::Microseconds(SECOND) && numerator % denominator != 0 {
            self.claim(Unit::Microseconds(MILLISECOND))?;
            self.claim(Unit::Microseconds(1))?;
        }

        // Scales what is left of the amount, and moves the whole part of that into a field.
        let mut rest = numerator;
        let mut spill = |field: &mut i128, factor: i128| {
            rest *= factor;
            *field += rest / denominator;
            rest %= denominator;
        };
        match unit {
            // PostgreSQL 14 truncates a double here, which is exact only for quarters.
            Unit::Years(_) if 4 * numerator % denominator != 0 => return None,
            Unit::Years(years) => spill(&mut self.months, (12 * years).into()),
            Unit::Month => {
                spill(&mut self.months, 1);
                spill(&mut self.days, DAYS_PER_MONTH);
                spill(&mut self.microseconds, DAY.into());
            }
            Unit::Days(days) => {
                spill(&mut self.days, days.into());
                spill(&mut self.microseconds, DAY.into());
            }
            Unit::Microseconds(length) => spill(&mut self.microseconds, length.into()),
        }
        (rest == 0).then_some(())
    }

    /// Reads `-1.5 days` or `+04:05:06`. A number that is the whole text counts seconds.
    fn read(&mut self, scanner: &mut Scanner<'_>) -> Option<()> {
        let sign = if scanner.minus() { -1 } else { 1 };
        let whole = scanner.digits();
        if scanner.peek() == Some(b':') {
            self.add(sign * number(whole)?, 1, Unit::Microseconds(HOUR))?;
            self.microseconds += sign * i128::from(read_within_hour(scanner)?);
            for length in [MINUTE, SECOND, MILLISECOND, 1] {
                self.claim(Unit::Microseconds(length))?;
            }
            // The clock comes last.
            scanner.skip_spaces();
            return matches!(scanner.peek(), None | Some(b'a' | b'A')).then_some(());
        }

        let fraction = scanner.fraction();
        let numerator = sign * number(&[whole, fraction].concat())?;
        let denominator = 10u64.checked_pow(fraction.len().try_into().ok()?)?;
        scanner.skip_spaces();
        let unit = if scanner.is_done() && self.units.is_empty() {
            Unit::Microseconds(SECOND)
        } else {
            Unit::named(scanner.take_while(|byte| byte.is_ascii_alphabetic()))?
        };
        self.add(numerator, denominator.into(), unit)
    }
}

fn number(digits: &[u8]) -> Option<i128> {
    from_ascii::<u64>(digits).map(i128::from)
}

fn read_fields(text: &[u8]) -> Option<Fields> {
    let mut scanner = Scanner::new(text);
    scanner.accept("@");
    scanner.skip_spaces();
    let mut parts = Parts::default();
    let sign = loop {
        parts.read(&mut scanner)?;
        scanner.skip_spaces();
        if scanner.is_done() {
            break 1;
        }
        if scanner.accept("ago") {
            break scanner.is_done().then_some(-1)?;
        }
    };
    Some((
        (sign * parts.months).try_into().ok()?,
        (sign * parts.days).try_into().ok()?,
        (sign * parts.microseconds).try_into().ok()?,
    ))
}
