//! A Rust value that is kept until the type of its column is known.

use std::time::SystemTime;

use crate::to_value::write_text;
use crate::{ConversionError, MalformedValue, ToValue, Type};

/// An owned copy of any [`ToValue`], from [`Literal::of`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Literal(pub(crate) Kind);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Parameter,
    Bool(bool),
    Integer(i64),
    Unsigned(u64),
    /// Floats are kept as their bits, so that every literal equals itself.
    Float4(u32),
    Float8(u64),
    Text(String),
    /// Text in a database's encoding.
    Encoded(Vec<u8>),
    Bytes(Vec<u8>),
    Time(SystemTime),
    List(Vec<Literal>),
    /// A value that was read from a column, in its text form, which loses nothing.
    Read {
        type_name: String,
        text: Result<Vec<u8>, MalformedValue>,
    },
}

impl Literal {
    /// Stands for a value that a prepared query gets later.
    pub const PARAMETER: Self = Self(Kind::Parameter);

    /// Copies `value`.
    pub fn of(value: impl ToValue) -> Self {
        value.to_literal()
    }

    /// An array of these elements.
    pub fn list(elements: impl IntoIterator<Item = impl ToValue>) -> Self {
        Self(Kind::List(elements.into_iter().map(Self::of).collect()))
    }

    /// The same with its text in another encoding, or the text that `encode` refused.
    pub fn encoded(&self, encode: &dyn Fn(&str) -> Option<Vec<u8>>) -> Result<Self, &str> {
        Ok(Self(match &self.0 {
            Kind::Text(text) => Kind::Encoded(encode(text).ok_or(text.as_str())?),
            Kind::List(elements) => {
                let elements = elements.iter().map(|element| element.encoded(encode));
                Kind::List(elements.collect::<Result<_, _>>()?)
            }
            other => other.clone(),
        }))
    }
}

impl ToValue for Literal {
    fn to_literal(&self) -> Literal {
        self.clone()
    }

    fn write_datum(&self, column_type: &Type, out: &mut Vec<u8>) -> Result<bool, ConversionError> {
        match &self.0 {
            Kind::Null => Ok(false),
            Kind::Parameter => Err(ConversionError::mismatch(
                "a parameter that has no value",
                column_type,
            )),
            Kind::Bool(value) => value.write_datum(column_type, out),
            Kind::Integer(value) => value.write_datum(column_type, out),
            Kind::Unsigned(value) => value.write_datum(column_type, out),
            Kind::Float4(bits) => f32::from_bits(*bits).write_datum(column_type, out),
            Kind::Float8(bits) => f64::from_bits(*bits).write_datum(column_type, out),
            Kind::Text(text) => text.write_datum(column_type, out),
            Kind::Encoded(text) => write_text(text, column_type, out),
            Kind::Bytes(bytes) => bytes.write_datum(column_type, out),
            Kind::Time(time) => time.write_datum(column_type, out),
            Kind::List(elements) => elements.write_datum(column_type, out),
            Kind::Read { type_name, text } => {
                let datum = column_type.parse(text.as_ref().map_err(Clone::clone)?)?;
                if column_type.decode(&datum)?.type_name() != *type_name {
                    return Err(ConversionError::mismatch(type_name, column_type));
                }
                out.extend(datum);
                Ok(true)
            }
        }
    }
}
