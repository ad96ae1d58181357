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
    use crate::datetime::DAY;
    use crate::from_value::inexact;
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
    ) -> Result<civil::DateTime, ConversionError> {
        let value = value.ok_or(ConversionError::Null(name))?;
        let microseconds =
            pick(value).ok_or_else(|| ConversionError::mismatch(value.type_name(), name))?;
        let clock = EPOCH.checked_add(jiff::SignedDuration::from_micros(microseconds));
        clock.map_err(|_| inexact(value, name))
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
            let clock = read(value, "Timestamp", |value| match value {
                Value::TimestampTz(it) => Some(it.microseconds()),
                _ => None,
            })?;
            // Its range ends a day before that of a clock.
            Offset::UTC
                .to_timestamp(clock)
                .map_err(|_| ConversionError::inexact(format!("{clock}Z"), "Timestamp"))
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
            read(value, "DateTime", pick)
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
            read(value, "Date", pick).map(|it| it.date())
        }
    }
}

#[cfg(test)]
#[cfg(all(feature = "jiff", feature = "uuid"))]
mod tests {
    use std::fmt::Debug;

    use jiff::civil;

    use super::*;
    use crate::Type;

    fn assert_stored_as<T>(value_type: Type, text: &str, value: T)
    where
        T: ToValue + for<'a> FromValue<'a> + PartialEq + Debug,
    {
        let mut datum = Vec::new();
        value.write_datum(&value_type, &mut datum).unwrap();
        assert_eq!(datum, value_type.parse(text.as_bytes()).unwrap(), "{text}");
        assert_eq!(
            T::from_value(Some(value_type.decode(&datum).unwrap())).unwrap(),
            value
        );
    }

    #[test]
    fn values_are_stored_as_their_text_is_and_come_back() {
        let id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
        assert_stored_as(Type::Uuid, id, id.parse::<uuid::Uuid>().unwrap());
        for day in [
            "0001-01-01",
            "1999-12-31",
            "2000-01-01",
            "2024-02-29",
            "9999-12-31",
        ] {
            assert_stored_as(Type::Date, day, day.parse::<civil::Date>().unwrap());
            let clock = format!("{day} 23:59:59.999999");
            assert_stored_as(
                Type::Timestamp,
                &clock,
                clock.parse::<civil::DateTime>().unwrap(),
            );
        }
        for moment in ["1969-12-31 23:59:59.5+00", "2026-03-29 02:30:00+01"] {
            assert_stored_as(
                Type::TimestampTz,
                moment,
                moment.parse::<jiff::Timestamp>().unwrap(),
            );
        }
    }

    #[test]
    fn dates_that_jiff_cannot_hold_are_refused() {
        for text in ["infinity", "-infinity", "10000-01-01"] {
            let datum = Type::Date.parse(text.as_bytes()).unwrap();
            let error =
                civil::Date::from_value(Some(Type::Date.decode(&datum).unwrap())).unwrap_err();
            assert!(error.to_string().contains(text), "{error}");
        }
    }
}
