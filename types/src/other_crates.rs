//! The values of `uuid` and `jiff`.

use crate::{ConversionError, FromValue, Literal, ToValue, Value};

#[cfg(feature = "uuid")]
impl ToValue for uuid::Uuid {
    fn to_literal(&self) -> Literal {
        Literal::of(Value::Uuid(*self.as_bytes()))
    }
}

#[cfg(feature = "uuid")]
impl<'a> FromValue<'a> for uuid::Uuid {
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
        FromValue::from_value(value).map(Self::from_bytes)
    }
}

#[cfg(feature = "jiff")]
mod dates {
    use jiff::civil;
    use jiff::tz::Offset;

    use super::*;
    use crate::datetime::{DAY, EPOCH_AFTER_UNIX};
    use crate::{Date, Timestamp};

    const EPOCH: civil::DateTime = civil::datetime(2000, 1, 1, 0, 0, 0, 0);

    /// Rounded down to a microsecond.
    fn stored(clock: civil::DateTime) -> Timestamp {
        Timestamp(clock.duration_since(EPOCH).as_nanos().div_euclid(1000) as i64)
    }

    /// `pick` gives the microseconds of a value of the right type.
    fn read(
        value: Option<Value<'_>>,
        name: &'static str,
        pick: fn(Value<'_>) -> Option<i64>,
    ) -> Result<jiff::Timestamp, ConversionError> {
        let value = value.ok_or(ConversionError::Null(name))?;
        let microseconds =
            pick(value).ok_or_else(|| ConversionError::mismatch(value.type_name(), name))?;
        let moment = microseconds
            .checked_add(EPOCH_AFTER_UNIX)
            .and_then(|it| jiff::Timestamp::from_microsecond(it).ok());
        moment.ok_or_else(|| crate::from_value::inexact(value, name))
    }

    impl ToValue for jiff::Timestamp {
        fn to_literal(&self) -> Literal {
            Literal::of(Value::TimestampTz(stored(Offset::UTC.to_datetime(*self))))
        }
    }

    impl ToValue for civil::DateTime {
        fn to_literal(&self) -> Literal {
            Literal::of(Value::Timestamp(stored(*self)))
        }
    }

    impl ToValue for civil::Date {
        fn to_literal(&self) -> Literal {
            Literal::of(Value::Date(Date(
                (self.duration_since(EPOCH.date()).as_hours() / 24) as i32,
            )))
        }
    }

    impl<'a> FromValue<'a> for jiff::Timestamp {
        fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
            read(value, "Timestamp", |value| {
                if let Value::TimestampTz(it) = value {
                    Some(it.microseconds())
                } else {
                    None
                }
            })
        }
    }

    impl<'a> FromValue<'a> for civil::DateTime {
        fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
            let pick = |value: Value<'_>| {
                if let Value::Timestamp(it) = value {
                    Some(it.microseconds())
                } else {
                    None
                }
            };
            read(value, "DateTime", pick).map(|it| Offset::UTC.to_datetime(it))
        }
    }

    impl<'a> FromValue<'a> for civil::Date {
        fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
            let pick = |value: Value<'_>| {
                if let Value::Date(it) = value {
                    Some(i64::from(it.days()).saturating_mul(DAY))
                } else {
                    None
                }
            };
            read(value, "Date", pick).map(|it| Offset::UTC.to_datetime(it).date())
        }
    }
}
