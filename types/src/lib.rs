//! PostgreSQL's data types: from the bytes in a tuple to text, order and hashes, and back from text.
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
//! ```
//! use types::{FromValue, Type};
//!
//! let mut text = Vec::new();
//! Type::Date.write_text(&[60, 0, 0, 0], &mut text)?;
//! assert_eq!(text, b"2000-03-01");
//!
//! let numbers = Type::Array(Box::new(Type::Int4));
//! let datum = numbers.parse(b"{1,NULL,3}")?;
//! let elements = Vec::<Option<i32>>::from_value(Some(numbers.decode(&datum)?))?;
//! assert_eq!(elements, [Some(1), None, Some(3)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Datums come from disk and are not trusted: bad bytes give [`MalformedValue`], never a panic.
//! Text stays in the database's encoding and is ordered bytewise, unless its type is [collated](Type::collated).

mod array;
mod array_parse;
mod array_text;
mod array_writer;
mod binary;
mod bytes;
mod calendar;
mod collated;
mod column_type;
mod compare;
mod compression;
mod datetime;
mod decode;
mod enum_type;
mod error;
mod float;
mod from_value;
mod hash;
mod identifiers;
mod inet;
mod interval;
mod jsonb;
mod layout;
mod literal;
mod lookup3;
mod malformed;
mod numeric;
#[cfg(any(feature = "uuid", feature = "jiff"))]
mod other_crates;
mod parse;
mod pglz;
mod printed;
mod scanner;
mod sum;
#[cfg(test)]
mod tests;
mod to_value;
mod type_name;
mod varlena;
mod zone;

pub use array::{Array, array_elements};
pub use collated::{Collate, Collated};
pub use column_type::Type;
pub use compression::Compressed;
pub use datetime::{Date, Time, Timestamp};
pub use decode::Value;
pub use enum_type::EnumType;
pub use error::{ConversionError, ParseError, SumOverflow, TypeNameError};
pub use from_value::FromValue;
pub use identifiers::{FullTransactionId, MultiXactId, Oid, Outcome, TransactionId};
pub use inet::Inet;
pub use interval::Interval;
pub use jsonb::Jsonb;
pub use layout::{Attribute, Layout, Length, Storage};
pub use literal::Literal;
pub use malformed::MalformedValue;
pub use numeric::Numeric;
pub use pglz::decompress as decompress_pglz;
pub use printed::{CompositeField, FieldDatum, Form, OidNames, Printed, Printer};
pub use sum::Sum;
pub use to_value::ToValue;
pub use varlena::{ToastPointer, Varlena};
