//! From Rust's own types to datums.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::array::Dimension;
use crate::array_writer::ArrayWriter;
use crate::datetime::{EPOCH_AFTER_UNIX, TIMESTAMPS};
use crate::literal::{Kind, Literal};
use crate::{Array, ConversionError, Type, Value, Varlena, float};

/// A Rust value that can be stored in a column, or compared with one. One that the column would change is
/// refused.
///
/// | Rust | Columns |
/// |---|---|
/// | `bool` | `bool` |
/// | Integers up to 64 bits, except `u8` | Any integer, `oid`, `xid`, float or `numeric` that holds it exactly |
/// | `f32`, `f64` | A float that holds it exactly; `numeric`, by its shortest decimal |
/// | `str`, `String` | Any, as that type's text form: `"2024-01-31"`, `"19.90"`, `"{1,2}"` |
/// | `[u8]`, `Vec<u8>`, `[u8; N]` | `bytea`; `uuid` for 16 bytes |
/// | `SystemTime` | `timestamptz`, rounded down to a microsecond |
/// | `[T]`, `Vec<T>`, `[T; N]` | An array of what `T` goes into |
/// | `uuid::Uuid`; `jiff::Timestamp`, `civil::DateTime` and `civil::Date` | `uuid`; `timestamptz`, `timestamp` and `date`. With the features `uuid` and `jiff` |
/// | `Option<T>` | The same as `T`, with `None` for NULL |
/// | [`Value`] | Its own type |
///
/// A type of your own needs only [`Self::to_literal`]:
///
/// ```
/// use types::{Literal, ToValue};
///
/// struct Cents(i64);
///
/// impl ToValue for Cents {
///     fn to_literal(&self) -> Literal {
///         Literal::of(self.0)
///     }
/// }
/// ```
pub trait ToValue {
    /// The same value as one of the types above.
    fn to_literal(&self) -> Literal;

    /// Appends the datum for a column of this type and returns true, or returns false for NULL.
    /// On failure `out` is left as it was. The datum is stored unchecked, so leave this as it is provided.
    fn write_datum(&self, column_type: &Type, out: &mut Vec<u8>) -> Result<bool, ConversionError> {
        self.to_literal().write_datum(column_type, out)
    }
}

type Written = Result<bool, ConversionError>;

/// Implements the traits for a type by a function of the value, the column's type and the buffer, and by
/// the value as a literal.
macro_rules! to_value {
    ($(
        [$($generics:tt)*] $rust:ty => |$value:ident, $column:ident, $out:ident| $write:expr, $kind:expr;
    )*) => {$(
        impl<$($generics)*> ToValue for $rust {
            fn to_literal(&self) -> Literal {
                let $value: &Self = self;
                Literal($kind)
            }

            #[inline]
            fn write_datum(
                &self,
                $column: &Type,
                $out: &mut Vec<u8>,
            ) -> Result<bool, ConversionError> {
                let $value: &Self = self;
                $write
            }
        }
    )*};
}

macro_rules! integers {
    ($write:ident, $kind:ident, $wide:ty: $($rust:ty),*) => {
        to_value! {$(
            [] $rust => |value, column, out| $write(*value as $wide, column, out), Kind::$kind(*value as $wide);
        )*}
    };
}

integers!(write_integer, Integer, i64: i8, i16, i32, i64, isize, u16, u32);
integers!(write_unsigned, Unsigned, u64: u64, usize);

to_value! {
    [] bool => |value, column, out| write_bool(*value, column, out), Kind::Bool(*value);
    [] f32 => |value, column, out| write_float(*value, column, out), Kind::Float4(value.to_bits());
    [] f64 => |value, column, out| write_float(*value, column, out), Kind::Float8(value.to_bits());
    [] str => |text, column, out| write_text(text.as_bytes(), column, out), Kind::Text(text.into());
    [] String => |text, column, out| write_text(text.as_bytes(), column, out), Kind::Text(text.into());
    [] [u8] => |bytes, column, out| write_bytes(bytes, column, out), Kind::Bytes(bytes.into());
    [] Vec<u8> => |bytes, column, out| write_bytes(bytes, column, out), Kind::Bytes(bytes.clone());
    [const N: usize] [u8; N] =>
        |bytes, column, out| write_bytes(bytes, column, out), Kind::Bytes(bytes.into());
    [] SystemTime => |time, column, out| write_time(*time, column, out), Kind::Time(*time);
    [T: ToValue] [T] => |list, column, out| write_list(list, column, out), kind_of_list(list);
    [T: ToValue] Vec<T> => |list, column, out| write_list(list, column, out), kind_of_list(list);
    [T: ToValue, const N: usize] [T; N] =>
        |list, column, out| write_list(list, column, out), kind_of_list(list);
    [] Value<'_> => |value, column, out| write_value(value, column, out), kind_of_value(value);
    [T: ToValue + ?Sized] &T =>
        |value, column, out| T::write_datum(value, column, out), T::to_literal(value).0;
    [T: ToValue + ?Sized] Box<T> =>
        |value, column, out| T::write_datum(value, column, out), T::to_literal(value).0;
    [T: ToValue] Option<T> =>
        |value, column, out| value.as_ref().map_or(Ok(false), |value| value.write_datum(column, out)),
        value.as_ref().map_or(Kind::Null, |value| value.to_literal().0);
}

fn kind_of_list<T: ToValue>(items: &[T]) -> Kind {
    Kind::List(items.iter().map(T::to_literal).collect())
}

fn kind_of_value(value: &Value<'_>) -> Kind {
    let mut text = Vec::new();
    Kind::Read {
        type_name: value.type_name(),
        text: value.write_text(&mut text).map(|()| text),
    }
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
        Type::Oid | Type::Xid if let Ok(narrow) = u32::try_from(value) => {
            put(out, &narrow.to_le_bytes())
        }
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
        Type::Int2 | Type::Int4 | Type::Oid | Type::Xid | Type::Float4 | Type::Float8 => {
            Err(ConversionError::inexact(value, column_type))
        }
        _ => Err(ConversionError::mismatch("a Rust integer", column_type)),
    }
}

fn write_unsigned(value: u64, column_type: &Type, out: &mut Vec<u8>) -> Written {
    match (i64::try_from(value), column_type) {
        (Ok(signed), _) => write_integer(signed, column_type, out),
        (_, Type::Numeric) => itoa::Buffer::new()
            .format(value)
            .write_datum(column_type, out),
        (_, Type::Float4 | Type::Float8) if value as f64 as u128 == value.into() => {
            write_float(value as f64, column_type, out)
        }
        _ => Err(ConversionError::inexact(value, column_type)),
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
pub(crate) fn write_text(text: &[u8], column_type: &Type, out: &mut Vec<u8>) -> Written {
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
