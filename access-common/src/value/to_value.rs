//! From Rust's own types to datums.

use std::time::{SystemTime, UNIX_EPOCH};

use super::array::Dimension;
use super::array_writer::ArrayWriter;
use super::datetime::{EPOCH_AFTER_UNIX, TIMESTAMPS};
use super::{Array, ConversionError, Type, Value, Varlena, float};

/// A Rust value that can be stored in a column. One that the column would change is refused.
///
/// | Rust | Columns |
/// |---|---|
/// | `bool` | `bool` |
/// | `i16`, `i32`, `i64`, `u32` | Any integer, float or `numeric` that holds it exactly |
/// | `f32`, `f64` | A float that holds it exactly; `numeric`, by its shortest decimal |
/// | `str`, `String` | Any, as that type's text form: `"2024-01-31"`, `"19.90"`, `"{1,2}"` |
/// | `[u8]`, `Vec<u8>`, `[u8; N]` | `bytea`; `uuid` for 16 bytes |
/// | `SystemTime` | `timestamptz`, rounded down to a microsecond |
/// | `[T]`, `Vec<T>`, `[T; N]` | An array of what `T` goes into |
/// | `Option<T>` | The same as `T`, with `None` for NULL |
/// | [`Value`] | Its own type |
pub trait ToValue: Sealed {
    /// Appends the datum for a column of this type and returns true, or returns false for NULL.
    /// On failure `out` is left as it was.
    fn write_datum(&self, column_type: &Type, out: &mut Vec<u8>) -> Result<bool, ConversionError>;
}

/// Keeps other crates from implementing [`ToValue`], since its datums are stored unchecked.
pub trait Sealed {}

type Written = Result<bool, ConversionError>;

/// Implements the trait for a type by a function of the value, the column's type and the buffer.
macro_rules! to_value {
    ($([$($generics:tt)*] $rust:ty => |$value:ident, $column:ident, $out:ident| $body:expr;)*) => {$(
        impl<$($generics)*> Sealed for $rust {}

        impl<$($generics)*> ToValue for $rust {
            #[inline]
            fn write_datum(
                &self,
                $column: &Type,
                $out: &mut Vec<u8>,
            ) -> Result<bool, ConversionError> {
                let $value: &Self = self;
                $body
            }
        }
    )*};
}

to_value! {
    [] bool => |value, column, out| write_bool(*value, column, out);
    [] i16 => |value, column, out| write_integer((*value).into(), column, out);
    [] i32 => |value, column, out| write_integer((*value).into(), column, out);
    [] i64 => |value, column, out| write_integer(*value, column, out);
    [] u32 => |value, column, out| write_integer((*value).into(), column, out);
    [] f32 => |value, column, out| write_float(*value, column, out);
    [] f64 => |value, column, out| write_float(*value, column, out);
    [] str => |value, column, out| write_text(value.as_bytes(), column, out);
    [] String => |value, column, out| write_text(value.as_bytes(), column, out);
    [] [u8] => |value, column, out| write_bytes(value, column, out);
    [] Vec<u8> => |value, column, out| write_bytes(value, column, out);
    [const N: usize] [u8; N] => |value, column, out| write_bytes(value, column, out);
    [] SystemTime => |value, column, out| write_time(*value, column, out);
    [T: ToValue] [T] => |value, column, out| write_list(value, column, out);
    [T: ToValue] Vec<T> => |value, column, out| write_list(value, column, out);
    [T: ToValue, const N: usize] [T; N] => |value, column, out| write_list(value, column, out);
    [] Value<'_> => |value, column, out| write_value(value, column, out);
    [T: ToValue + ?Sized] &T => |value, column, out| T::write_datum(value, column, out);
    [T: ToValue + ?Sized] Box<T> => |value, column, out| T::write_datum(value, column, out);
    [T: ToValue] Option<T> => |value, column, out| match value {
        Some(value) => value.write_datum(column, out),
        None => Ok(false),
    };
}

#[inline]
fn put(out: &mut Vec<u8>, datum: &[u8]) -> Written {
    out.extend_from_slice(datum);
    Ok(true)
}

fn write_bool(value: bool, column_type: &Type, out: &mut Vec<u8>) -> Written {
    match column_type {
        Type::Bool => put(out, &[value.into()]),
        _ => Err(ConversionError::mismatch("bool", column_type)),
    }
}

#[inline]
fn write_integer(value: i64, column_type: &Type, out: &mut Vec<u8>) -> Written {
    match column_type {
        Type::Int2 if let Ok(narrow) = i16::try_from(value) => put(out, &narrow.to_le_bytes()),
        Type::Int4 if let Ok(narrow) = i32::try_from(value) => put(out, &narrow.to_le_bytes()),
        Type::Int8 => put(out, &value.to_le_bytes()),
        // Going back through a wider integer keeps the cast from saturating.
        Type::Float4 if value as f32 as i128 == value.into() => {
            put(out, &(value as f32).to_le_bytes())
        }
        Type::Float8 if value as f64 as i128 == value.into() => {
            put(out, &(value as f64).to_le_bytes())
        }
        Type::Numeric => write_text(
            itoa::Buffer::new().format(value).as_bytes(),
            column_type,
            out,
        ),
        Type::Int2 | Type::Int4 | Type::Float4 | Type::Float8 => {
            Err(ConversionError::inexact(value, column_type))
        }
        _ => Err(ConversionError::mismatch("a Rust integer", column_type)),
    }
}

fn write_float(value: impl float::Float, column_type: &Type, out: &mut Vec<u8>) -> Written {
    let wide: f64 = value.into();
    match column_type {
        Type::Float8 => put(out, &wide.to_le_bytes()),
        Type::Float4 if wide.is_nan() || f64::from(wide as f32) == wide => {
            put(out, &(wide as f32).to_le_bytes())
        }
        Type::Float4 => Err(ConversionError::inexact(wide, "real, which is an f32")),
        Type::Numeric => {
            let mut buffer: ryu::Buffer = ryu::Buffer::new();
            let text: &str = buffer.format(value);
            write_text(
                text.strip_suffix(".0").unwrap_or(text).as_bytes(),
                column_type,
                out,
            )
        }
        _ => Err(ConversionError::mismatch("a Rust float", column_type)),
    }
}

#[inline]
fn write_text(text: &[u8], column_type: &Type, out: &mut Vec<u8>) -> Written {
    let start: usize = out.len();
    column_type.parse_into(text, out)?;
    if out.len() - start > Varlena::DATUM_LENGTH_MAX {
        out.truncate(start);
        return Err(ConversionError::TooLarge);
    }
    Ok(true)
}

fn write_bytes(bytes: &[u8], column_type: &Type, out: &mut Vec<u8>) -> Written {
    match (column_type, bytes.len()) {
        (Type::Bytea, ..=Varlena::DATUM_LENGTH_MAX) | (Type::Uuid, 16) => put(out, bytes),
        (Type::Bytea, _) => Err(ConversionError::TooLarge),
        (_, length) => Err(ConversionError::mismatch(
            format!("{length} bytes"),
            column_type,
        )),
    }
}

fn write_time(time: SystemTime, column_type: &Type, out: &mut Vec<u8>) -> Written {
    if *column_type != Type::TimestampTz {
        return Err(ConversionError::mismatch("SystemTime", column_type));
    }
    let nanoseconds: i128 = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    };
    match i64::try_from(nanoseconds.div_euclid(1000) - i128::from(EPOCH_AFTER_UNIX)) {
        Ok(stored) if TIMESTAMPS.contains(&stored) => put(out, &stored.to_le_bytes()),
        _ => Err(ConversionError::inexact(format!("{time:?}"), column_type)),
    }
}

fn write_list<T: ToValue>(items: &[T], column_type: &Type, out: &mut Vec<u8>) -> Written {
    let Type::Array(element_type) = column_type else {
        return Err(ConversionError::mismatch("a list", column_type));
    };
    write_array(element_type, out, |writer| {
        for item in items {
            writer.push(|element_type, out| item.write_datum(element_type, out))?;
        }
        Ok(writer.finish_list())
    })
}

/// Copies an array element by element, as they have not been checked yet.
fn copy_array(array: &Array<'_>, element_type: &Type, out: &mut Vec<u8>) -> Written {
    write_array(element_type, out, |writer| {
        for element in array.elements() {
            let decode = |datum| array.element_type().decode(datum);
            let value: Option<Value<'_>> = element?.map(decode).transpose()?;
            writer.push(|element_type, out| value.write_datum(element_type, out))?;
        }
        let dimensions: Vec<Dimension> = array.dimensions().collect();
        Ok(writer.finish(&dimensions))
    })
}

/// Runs `fill`, which returns the outcome of finishing the array, and undoes it if it fails.
fn write_array(
    element_type: &Type,
    out: &mut Vec<u8>,
    fill: impl FnOnce(&mut ArrayWriter<'_>) -> Result<Option<()>, ConversionError>,
) -> Written {
    let start: usize = out.len();
    let finished: Result<Option<()>, ConversionError> =
        fill(&mut ArrayWriter::new(element_type, out));
    finished
        .and_then(|finished| finished.map(|()| true).ok_or(ConversionError::TooLarge))
        .inspect_err(|_| out.truncate(start))
}

fn write_value(value: &Value<'_>, column_type: &Type, out: &mut Vec<u8>) -> Written {
    match (value, column_type) {
        (Value::Bool(value), Type::Bool) => put(out, &[(*value).into()]),
        (Value::Int2(value), Type::Int2) => put(out, &value.to_le_bytes()),
        (Value::Int4(value), Type::Int4) => put(out, &value.to_le_bytes()),
        (Value::Int8(value), Type::Int8) => put(out, &value.to_le_bytes()),
        (Value::Float4(value), Type::Float4) => put(out, &value.to_le_bytes()),
        (Value::Float8(value), Type::Float8) => put(out, &value.to_le_bytes()),
        (Value::Numeric(value), Type::Numeric) => {
            value.write_datum(out).ok_or(ConversionError::TooLarge)?;
            Ok(true)
        }
        (Value::Text(text), Type::Text) => {
            str::from_utf8(text).map_err(|_| ConversionError::NotUtf8)?;
            write_text(text, column_type, out)
        }
        (Value::Bytea(bytes), Type::Bytea) => write_bytes(bytes, column_type, out),
        (Value::Date(value), Type::Date) => put(out, &value.days().to_le_bytes()),
        (Value::Timestamp(value), Type::Timestamp)
        | (Value::TimestampTz(value), Type::TimestampTz) => {
            put(out, &value.microseconds().to_le_bytes())
        }
        (Value::Uuid(bytes), Type::Uuid) => put(out, bytes),
        (Value::Array(array), Type::Array(element_type))
            if *array.element_type() == **element_type
                || (array.element_type().is_text() && element_type.is_text()) =>
        {
            copy_array(array, element_type, out)
        }
        _ => Err(ConversionError::mismatch(value.type_name(), column_type)),
    }
}
