//! From decoded values to Rust's own types.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::datetime::EPOCH_AFTER_UNIX;
use crate::{ConversionError, Value};

/// A Rust type that a column's value can be read as. A value that it would change is refused.
///
/// | Rust | Columns |
/// |---|---|
/// | `bool` | `bool` |
/// | `i16`, `i32`, `i64` | Any integer that it holds |
/// | `f32`, `f64` | Any float or integer that it holds exactly |
/// | `&str` | `text` |
/// | `String` | Any, in its text form. This is how to read `numeric`, `date` and `timestamp` |
/// | `&[u8]`, `Vec<u8>` | `bytea`, `text` |
/// | `[u8; 16]` | `uuid` |
/// | `SystemTime` | A finite `timestamptz` |
/// | `Vec<T>` | An array of one dimension, whatever its lower bound |
/// | `Option<T>` | The same as `T`, with `None` for NULL |
/// | [`Value`] | Any |
pub trait FromValue<'a>: Sized {
    /// Converts a value, which is `None` for NULL.
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError>;
}

/// Implements the trait for a type without NULL, from match arms for the values that convert.
macro_rules! from_value {
    ($rust:ty, |$value:ident| { $($pattern:pat => $outcome:expr,)* }) => {
        impl<'a> FromValue<'a> for $rust {
            #[inline(always)]
            fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
                let name: &str = stringify!($rust);
                let Some($value) = value else {
                    return Err(ConversionError::Null(name));
                };
                let converted: Option<Self> = match $value {
                    $($pattern => $outcome,)*
                    _ => return Err(ConversionError::mismatch($value.type_name(), name)),
                };
                converted.ok_or_else(|| inexact($value, name))
            }
        }
    };
}

macro_rules! integer_from_value {
    ($($rust:ty),*) => {$(
        from_value!($rust, |value| {
            Value::Int2(number) => narrow(number.into()),
            Value::Int4(number) => narrow(number.into()),
            Value::Int8(number) => narrow(number),
            Value::Oid(number) | Value::Xid(number) => narrow(number.into()),
        });
    )*};
}

integer_from_value!(i16, i32, i64);

from_value!(bool, |value| {
    Value::Bool(truth) => Some(truth),
});

from_value!(f32, |value| {
    Value::Float4(number) => Some(number),
    Value::Float8(number) => to_single(number),
    Value::Int2(number) => Some(number.into()),
    Value::Int4(number) => to_single(number.into()),
    Value::Int8(number) => to_double(number).and_then(to_single),
});

from_value!(f64, |value| {
    Value::Float4(number) => Some(number.into()),
    Value::Float8(number) => Some(number),
    Value::Int2(number) => Some(number.into()),
    Value::Int4(number) => Some(number.into()),
    Value::Int8(number) => to_double(number),
});

from_value!(&'a str, |value| {
    Value::Text(text) | Value::Json(text) | Value::Enum(text) => {
        Some(str::from_utf8(text).map_err(|_| ConversionError::NotUtf8)?)
    },
});

from_value!(&'a [u8], |value| {
    Value::Bytea(bytes) | Value::Text(bytes) => Some(bytes),
});

from_value!(Vec<u8>, |value| {
    Value::Bytea(bytes) | Value::Text(bytes) => Some(bytes.to_vec()),
});

from_value!([u8; 16], |value| {
    Value::Uuid(bytes) => Some(bytes),
});

from_value!(SystemTime, |value| {
    Value::TimestampTz(timestamp) => to_system_time(timestamp.microseconds()),
});

impl<'a> FromValue<'a> for String {
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
        let mut text: Vec<u8> = Vec::new();
        (value.ok_or(ConversionError::Null("String"))?).write_text(&mut text)?;
        String::from_utf8(text).map_err(|_| ConversionError::NotUtf8)
    }
}

impl<'a> FromValue<'a> for Value<'a> {
    #[inline]
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
        value.ok_or(ConversionError::Null("Value"))
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    #[inline]
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
        value.map(|value| T::from_value(Some(value))).transpose()
    }
}

impl<'a, T: FromValue<'a>> FromValue<'a> for Vec<T> {
    fn from_value(value: Option<Value<'a>>) -> Result<Self, ConversionError> {
        match value.ok_or(ConversionError::Null("Vec<_>"))? {
            Value::Array(array) if array.dimensions().count() > 1 => Err(
                ConversionError::mismatch("an array of several dimensions", "Vec"),
            ),
            Value::Array(array) => (array.elements())
                .map(|element| {
                    let decode = |datum| array.element_type().decode(datum);
                    T::from_value(element?.map(decode).transpose()?)
                })
                .collect(),
            other => Err(ConversionError::mismatch(other.type_name(), "Vec")),
        }
    }
}

#[cold]
pub(crate) fn inexact(value: Value<'_>, rust_type: &str) -> ConversionError {
    match String::from_value(Some(value)) {
        Ok(text) => ConversionError::inexact(text, rust_type),
        Err(error) => error,
    }
}

fn narrow<T: TryFrom<i64>>(number: i64) -> Option<T> {
    number.try_into().ok()
}

fn to_single(number: f64) -> Option<f32> {
    (number.is_nan() || f64::from(number as f32) == number).then_some(number as f32)
}

fn to_double(number: i64) -> Option<f64> {
    (number as f64 as i128 == number.into()).then_some(number as f64)
}

fn to_system_time(microseconds: i64) -> Option<SystemTime> {
    let epoch: SystemTime = UNIX_EPOCH + Duration::from_micros(EPOCH_AFTER_UNIX.unsigned_abs());
    let distance: Duration = Duration::from_micros(microseconds.unsigned_abs());
    match microseconds {
        i64::MIN | i64::MAX => None,
        0.. => epoch.checked_add(distance),
        _ => epoch.checked_sub(distance),
    }
}
