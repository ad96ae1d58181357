//! Column values: from the bytes in a tuple to text, order and hashes, and back from text.
//!
//! A *datum* is a value's stored form: its fixed-width bytes or, for a variable-length type, the
//! payload without its header, already fetched from TOAST and decompressed. Datums are plain byte
//! slices at any alignment, so a scan can filter rows where they lie on the page and decode only
//! what it prints.
//!
//! * [`Type`] gives the bytes meaning: it decodes, compares, hashes and parses them.
//! * [`Value`] is a decoded datum, borrowed from the page, that prints as the server does.
//! * [`ToValue`] and [`FromValue`] convert between columns and Rust's own types.
//! * [`Layout`] says where a datum ends, which is all it takes to step over a column.
//!
//! Datums come from disk and are not trusted: bad bytes give [`MalformedValue`], never a panic.
//! Text stays in the database's encoding and is ordered bytewise. It is for the caller to convert
//! it, and to refuse collations that order it differently.

mod array;
mod array_parse;
mod array_text;
mod array_writer;
mod binary;
mod bytes;
mod calendar;
mod compare;
mod compression;
mod datetime;
mod decode;
mod enum_type;
mod error;
mod float;
mod from_value;
mod hash;
mod inet;
mod interval;
mod jsonb;
mod layout;
mod literal;
mod numeric;
mod parse;
mod pglz;
mod scanner;
mod sum;
#[cfg(test)]
mod tests;
mod to_value;
mod type_name;
mod types;
mod varlena;

pub use array::Array;
pub use datetime::{Date, Time, Timestamp};
pub use decode::Value;
pub use enum_type::EnumType;
pub use error::{ConversionError, MalformedValue, ParseError, TypeNameError};
pub use from_value::FromValue;
pub use inet::Inet;
pub use interval::Interval;
pub use jsonb::Jsonb;
pub use layout::{Layout, Length};
pub use numeric::Numeric;
pub use to_value::ToValue;
pub use types::Type;

// For Millrace's other crates. These may change with any release.
#[doc(hidden)]
pub use {
    array::array_elements,
    compression::Compressed,
    error::SumOverflow,
    layout::Storage,
    literal::Literal,
    sum::Sum,
    varlena::{ToastPointer, Varlena},
};
