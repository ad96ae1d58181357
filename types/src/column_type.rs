//! The column types that we understand, and what the catalogs would say about each.
//!
//! Domains do not appear: a domain is stored exactly as its base type, so the caller resolves it.
//! Nor do modifiers such as the 10 of `varchar(10)`, which only restrict what gets stored.

use std::fmt;
use std::mem::discriminant;
use std::sync::Arc;

use crate::{Collated, EnumType, Layout, Length, Printed};

/// Bytes in a `name`, with its padding of at least one NUL.
pub(crate) const NAME_LENGTH: u16 = 64;

/// A column type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// `boolean`.
    Bool,
    /// `smallint`.
    Int2,
    /// `integer`.
    Int4,
    /// `bigint`.
    Int8,
    /// `oid`, an unsigned 32-bit identifier.
    Oid,
    /// `xid`, a transaction ID. These wrap around, so they have no order.
    Xid,
    /// `real`.
    Float4,
    /// `double precision`.
    Float8,
    /// `numeric`.
    Numeric,
    /// `text`.
    Text,
    /// `character varying`.
    Varchar,
    /// `character(n)`, whose trailing spaces are printed but not compared.
    Bpchar,
    /// `"char"`, a single byte, printed in octal above 127.
    Char,
    /// `"char"` before PostgreSQL 15, which prints any byte as it is. See [`Type::as_of`].
    RawChar,
    /// `name`. B-trees store it without its padding, so datums of any length are accepted.
    Name,
    /// `bytea`.
    Bytea,
    /// `date`.
    Date,
    /// `time without time zone`.
    Time,
    /// `timestamp without time zone`.
    Timestamp,
    /// `timestamp with time zone`, printed in UTC.
    TimestampTz,
    /// `interval`, whose least and greatest values stand for the infinities.
    Interval,
    /// `interval` before PostgreSQL 17, which has no infinities. See [`Type::as_of`].
    FiniteInterval,
    /// `uuid`.
    Uuid,
    /// `json`, stored as its text.
    Json,
    /// `jsonb`.
    Jsonb,
    /// `inet`.
    Inet,
    /// `cidr`.
    Cidr,
    /// A user-defined enum.
    Enum(Arc<EnumType>),
    /// An array of any number of dimensions. The element is itself an array only in an array of
    /// a domain over an array.
    Array(Box<Type>),
    /// Text that compares under a collation. No column has this type: see [`Type::collated`].
    Collated(Arc<Collated>),
    /// A composite, a range, an extension's type, or a rarer built-in one. These are only printed.
    Printed(Arc<Printed>),
}

/// The scalar built-ins by their `pg_type` OID, which is the same in every version.
static BUILTINS: [(u32, Type); 25] = [
    (16, Type::Bool),
    (17, Type::Bytea),
    (18, Type::Char),
    (19, Type::Name),
    (20, Type::Int8),
    (21, Type::Int2),
    (23, Type::Int4),
    (25, Type::Text),
    (26, Type::Oid),
    (28, Type::Xid),
    (114, Type::Json),
    (650, Type::Cidr),
    (700, Type::Float4),
    (701, Type::Float8),
    (869, Type::Inet),
    (1042, Type::Bpchar),
    (1043, Type::Varchar),
    (1082, Type::Date),
    (1083, Type::Time),
    (1114, Type::Timestamp),
    (1184, Type::TimestampTz),
    (1186, Type::Interval),
    (1700, Type::Numeric),
    (2950, Type::Uuid),
    (3802, Type::Jsonb),
];

impl Type {
    /// The built-in scalar type with this OID, as the newest server treats it.
    pub fn builtin(oid: u32) -> Option<Type> {
        let (_, found) = BUILTINS.iter().find(|(known, _)| *known == oid)?;
        Some(found.clone())
    }

    /// This type as a server of the given major version prints and parses it.
    #[must_use]
    pub fn as_of(self, major_version: u32) -> Type {
        match self {
            Type::Char if major_version < 15 => Type::RawChar,
            Type::Interval if major_version < 17 => Type::FiniteInterval,
            Type::Array(element) => Type::Array(Box::new(element.as_of(major_version))),
            unchanged => unchanged,
        }
    }

    /// The OID of a built-in scalar type.
    #[inline]
    pub(crate) fn oid(&self) -> Option<u32> {
        let current: &Type = match self {
            Type::RawChar => &Type::Char,
            Type::FiniteInterval => &Type::Interval,
            other => other,
        };
        let is_current = |known: &Type| discriminant(known) == discriminant(current);
        let (oid, _) = BUILTINS.iter().find(|(_, known)| is_current(known))?;
        Some(*oid)
    }

    /// How values of this type lie in a tuple.
    #[inline]
    pub fn layout(&self) -> Layout {
        let (length, alignment) = match self {
            Type::Bool | Type::Char | Type::RawChar => (Length::Fixed(1), 1),
            Type::Int2 => (Length::Fixed(2), 2),
            Type::Int4 | Type::Oid | Type::Xid | Type::Float4 | Type::Date | Type::Enum(_) => {
                (Length::Fixed(4), 4)
            }
            Type::Int8 | Type::Float8 | Type::Time | Type::Timestamp | Type::TimestampTz => {
                (Length::Fixed(8), 8)
            }
            Type::Interval | Type::FiniteInterval => (Length::Fixed(16), 8),
            Type::Uuid => (Length::Fixed(16), 1),
            Type::Name => (Length::Fixed(NAME_LENGTH), 1),
            Type::Numeric
            | Type::Text
            | Type::Varchar
            | Type::Bpchar
            | Type::Bytea
            | Type::Json
            | Type::Jsonb
            | Type::Inet
            | Type::Cidr => (Length::Varlena, 4),
            Type::Collated(text) => return text.base.layout(),
            Type::Printed(printed) => return printed.layout,
            Type::Array(element) => (Length::Varlena, element.layout().alignment.max(4)),
        };
        Layout { length, alignment }
    }

    /// What separates its values in an array's text.
    pub(crate) fn delimiter(&self) -> u8 {
        match self {
            Type::Printed(printed) => printed.delimiter,
            Type::Array(element) => element.delimiter(),
            _ => b',',
        }
    }

    /// Whether this is a scalar whose order depends on a collation. An array of such scalars
    /// depends on one too, but is not itself text.
    pub fn is_text(&self) -> bool {
        matches!(
            self,
            Type::Text | Type::Varchar | Type::Bpchar | Type::Name | Type::Collated(_)
        )
    }

    /// Whether [`Type::compare`] can tell equal values from unequal ones.
    pub fn has_equality(&self) -> bool {
        match self {
            Type::Json | Type::Printed(_) => false,
            Type::Array(element) => element.has_equality(),
            _ => true,
        }
    }

    /// Whether [`Type::compare`] can tell which of two values is the greater.
    pub fn has_order(&self) -> bool {
        match self {
            Type::Json | Type::Jsonb | Type::Xid | Type::Printed(_) => false,
            Type::Array(element) => element.has_order(),
            _ => true,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Type::Bool => "boolean",
            Type::Int2 => "smallint",
            Type::Int4 => "integer",
            Type::Int8 => "bigint",
            Type::Oid => "oid",
            Type::Xid => "xid",
            Type::Float4 => "real",
            Type::Float8 => "double precision",
            Type::Numeric => "numeric",
            Type::Text => "text",
            Type::Varchar => "character varying",
            Type::Bpchar => "character",
            Type::Char | Type::RawChar => "\"char\"",
            Type::Name => "name",
            Type::Bytea => "bytea",
            Type::Date => "date",
            Type::Time => "time without time zone",
            Type::Timestamp => "timestamp without time zone",
            Type::TimestampTz => "timestamp with time zone",
            Type::Interval | Type::FiniteInterval => "interval",
            Type::Uuid => "uuid",
            Type::Json => "json",
            Type::Jsonb => "jsonb",
            Type::Inet => "inet",
            Type::Cidr => "cidr",
            Type::Enum(definition) => definition.name(),
            Type::Printed(printed) => &printed.name,
            Type::Collated(text) => return text.base.fmt(formatter),
            Type::Array(element) => return write!(formatter, "{element}[]"),
        })
    }
}
