//! What can go wrong with a value, split by whom the caller should blame: the disk, the user's
//! text, or neither.

use std::fmt::Display;

use thiserror::Error;

use crate::MalformedValue;
use crate::Type;

/// Text that does not spell a value of the wanted type.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("cannot read {text:?} as {type_name}: expected {expected}")]
pub struct ParseError {
    pub(crate) text: String,
    pub(crate) type_name: String,
    pub(crate) expected: &'static str,
}

impl ParseError {
    /// The start of the text at fault, which in an array may be one element.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The type that it was read as.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// What that type takes, as in "true or false".
    pub fn expected(&self) -> &'static str {
        self.expected
    }
}

/// A name that is not that of a type which a Millrace database can store.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeNameError {
    /// No such type.
    #[error(
        "unknown type {0:?}: the types are bool, int2, int4, int8, float4, float8, numeric, text, \
         bytea, date, timestamp, timestamptz, uuid, and arrays of these such as int4[]"
    )]
    Unknown(String),
    /// A type that promises a limit which nothing would enforce.
    #[error(
        "type {name:?} is refused, as lengths and precisions are not enforced: write {instead}"
    )]
    Modifier {
        /// What was written.
        name: String,
        /// The type that holds the same values.
        instead: Type,
    },
}

/// A Rust value that a column cannot hold, or a column's value that a Rust type cannot.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConversionError {
    /// No value of the one type converts to the other.
    #[error("cannot convert {from} to {to}")]
    Mismatch {
        /// The type at hand.
        from: String,
        /// The type wanted.
        to: String,
    },
    /// This value is out of the other type's range, or would be rounded.
    #[error("{value} has no exact equivalent in {to}")]
    Inexact {
        /// The value at hand.
        value: String,
        /// The type wanted.
        to: String,
    },
    /// NULL, for a Rust type that has no place for it.
    #[error("the value is NULL: read it as Option<{0}>")]
    Null(&'static str),
    /// Text in another encoding.
    #[error("the text is not UTF-8: read it as bytes")]
    NotUtf8,
    /// More than any column can hold.
    #[error("the value is larger than a gigabyte")]
    TooLarge,
    /// Text that does not spell a value of the column's type.
    #[error(transparent)]
    Parse(#[from] ParseError),
    /// An array with damaged elements.
    #[error(transparent)]
    Malformed(#[from] MalformedValue),
}

impl ConversionError {
    #[cold]
    pub(crate) fn mismatch(from: impl Display, to: impl Display) -> Self {
        let (from, to): (String, String) = (from.to_string(), to.to_string());
        Self::Mismatch { from, to }
    }

    #[cold]
    pub(crate) fn inexact(value: impl Display, to: impl Display) -> Self {
        let (value, to): (String, String) = (value.to_string(), to.to_string());
        Self::Inexact { value, to }
    }
}

/// A sum too large for its type, which is an error on the server too.
#[derive(Clone, Copy, Debug, Error, PartialEq, Eq)]
#[error("the sum is out of range for the column's type")]
pub struct SumOverflow;
