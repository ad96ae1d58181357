//! The types whose values we print, but neither compare nor parse. The catalogs describe each.

mod acl;
mod fixed;
mod geometry;
mod jsonpath;
mod keys;
mod nested;
mod postgis;
mod reader;
mod search;
mod statistics;
mod vector;
mod xml;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::bytes::{fixed, write_integer};
use crate::{Layout, MalformedValue, Type, binary};
pub use nested::{CompositeField, FieldDatum};
use reader::Reader;

type Written = Result<(), MalformedValue>;

/// The names of some objects by their OIDs, in the database's encoding.
pub type OidNames = Arc<BTreeMap<u32, Vec<u8>>>;

/// Appends the text of a datum.
pub type Printer = fn(&[u8], &mut Vec<u8>) -> Written;

/// How a type's values turn into text.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Form {
    /// They are stored as their text.
    Text,
    /// By their bytes alone.
    Plain(Printer),
    /// A row of these columns, dropped ones included.
    Composite(Vec<CompositeField>),
    /// A range of this type.
    Range(Type),
    /// Several ranges of this type.
    Multirange(Type),
    /// One of the `reg*` family: an OID that prints as its object's name, or else as a number.
    Named(OidNames),
    /// `aclitem`, with the names of the roles.
    Privileges(OidNames),
}

impl Form {
    /// That of the built-in type with this OID, if it needs nothing from the catalogs.
    pub fn builtin(oid: u32, major_version: u32) -> Option<Self> {
        Some(Self::Plain(match oid {
            194 | 1790 => return Some(Self::Text),
            22 => |datum, out| fixed::vector(&Type::Int2, datum, out),
            30 => |datum, out| fixed::vector(&Type::Oid, datum, out),
            27 => fixed::tid,
            29 => |datum, out| Type::Oid.write_text(datum, out),
            142 => xml::write,
            600 => geometry::point,
            601 => geometry::segment,
            602 => geometry::path,
            603 => geometry::rectangle,
            604 => geometry::polygon,
            628 => geometry::line,
            718 => geometry::circle,
            774 | 829 => fixed::mac_address,
            790 => fixed::money,
            1266 => fixed::time_with_zone,
            1560 | 1562 => fixed::bits,
            2970 | 5038 => fixed::snapshot,
            3220 => fixed::log_position,
            3361 => statistics::distinct_counts,
            3402 => statistics::dependencies,
            3614 => search::vector,
            3615 => search::query,
            4072 if major_version < 15 => |datum, out| jsonpath::write(datum, false, out),
            4072 => |datum, out| jsonpath::write(datum, true, out),
            5017 => |datum, out| {
                binary::write_bytea(out, datum);
                Ok(())
            },
            5069 => fixed::full_transaction,
            _ => return None,
        }))
    }

    /// That of an extension's type, by the name of its output function.
    pub fn of_extension(output_function: &str) -> Option<Self> {
        Some(Self::Plain(match output_function {
            "citextout" => return Some(Self::Text),
            "hstore_out" => keys::hstore,
            "ltree_out" => keys::ltree,
            "vector_out" => vector::dense,
            "halfvec_out" => vector::half,
            "sparsevec_out" => vector::sparse,
            "geometry_out" | "geography_out" => postgis::write,
            _ => return None,
        }))
    }
}

/// A type that can only be printed. See [`Type::Printed`].
#[derive(Debug)]
pub struct Printed {
    /// Its name in `pg_type`.
    pub name: String,
    /// How its values lie in a tuple.
    pub layout: Layout,
    /// What separates them in an array's text.
    pub delimiter: u8,
    /// How they turn into text.
    pub form: Form,
}

impl PartialEq for Printed {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.layout) == (&other.name, other.layout)
    }
}

impl Eq for Printed {}

impl From<Printed> for Type {
    fn from(printed: Printed) -> Self {
        Self::Printed(Arc::new(printed))
    }
}

impl Printed {
    pub(crate) fn write_text(&self, datum: &[u8], out: &mut Vec<u8>) -> Written {
        match &self.form {
            Form::Text => out.extend_from_slice(datum),
            Form::Plain(write) => write(datum, out)?,
            Form::Composite(fields) => nested::composite(fields, datum, out)?,
            Form::Range(element) => nested::range(element, datum, out)?,
            Form::Multirange(element) => nested::multirange(element, datum, out)?,
            Form::Named(names) => write_name(names, u32::from_le_bytes(fixed(datum)?), out),
            Form::Privileges(roles) => acl::write(roles, datum, out)?,
        }
        Ok(())
    }
}

fn write_name(names: &OidNames, oid: u32, out: &mut Vec<u8>) {
    match names.get(&oid) {
        Some(name) => out.extend_from_slice(name),
        None => write_integer(out, oid),
    }
}

/// Writes `count` items with `separator` between them.
fn write_list(
    out: &mut Vec<u8>,
    count: usize,
    separator: &str,
    mut write_item: impl FnMut(&mut Vec<u8>) -> Written,
) -> Written {
    (0..count).try_for_each(|position| {
        if position > 0 {
            put(out, separator);
        }
        write_item(out)
    })
}

fn put(out: &mut Vec<u8>, text: impl AsRef<[u8]>) {
    out.extend_from_slice(text.as_ref());
}

/// Writes `text` between quotes, with what `escape` gives before each quote and backslash.
fn write_quoted(out: &mut Vec<u8>, text: &[u8], quote: u8, escape: fn(u8) -> u8) {
    out.push(quote);
    for &byte in text {
        if byte == quote || byte == b'\\' {
            out.push(escape(byte));
        }
        out.push(byte);
    }
    out.push(quote);
}
