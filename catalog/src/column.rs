//! Columns.

use std::sync::Arc;

use types::{Attribute, Length, Storage, Type};

use crate::Collation;

/// A column's type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColumnType {
    /// Its name in `pg_type`, with `[]` for an array.
    pub name: String,
    /// How to decode it, if we can. A domain decodes as its base type.
    pub decoded_as: Option<Type>,
    /// Whether its values are rows, for which `IS NULL` looks inside.
    pub is_composite: bool,
}

/// Whether a column's values are computed from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Generation {
    /// They are not.
    Plain,
    /// They are computed on writing, and stored.
    Stored,
    /// They are computed on reading, and so are not in the files.
    Virtual,
}

/// One row of `pg_attribute`.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name, unquoted.
    pub name: String,
    /// Its type; `None` once it has been dropped.
    pub column_type: Option<ColumnType>,
    /// How it is stored.
    pub attribute: Attribute,
    /// How its long values are shortened.
    pub storage: Storage,
    /// Its type's modifier as stored, or its domain's, such as 14 for `varchar(10)`.
    pub type_modifier: Option<i32>,
    /// Whether it refuses NULL.
    pub is_not_null: bool,
    /// Its collation, if its type takes one.
    pub collation: Option<Arc<Collation>>,
    /// Whether it is generated.
    pub generation: Generation,
}

impl Column {
    /// The type that its values decode as, if we can decode them.
    pub fn decoded_as(&self) -> Option<&Type> {
        self.column_type.as_ref()?.decoded_as.as_ref()
    }

    /// Whether it exists, and has its values in the files.
    pub fn is_stored(&self) -> bool {
        self.column_type.is_some() && self.generation != Generation::Virtual
    }

    /// An ordinary column whose text compares bytewise.
    pub fn new(name: String, value_type: Type) -> Self {
        Self {
            name,
            storage: match value_type.layout().length {
                Length::Varlena => Storage::Extended,
                _ => Storage::Plain,
            },
            attribute: Attribute::new(value_type.layout()),
            column_type: Some(ColumnType {
                name: value_type.to_string(),
                decoded_as: Some(value_type),
                is_composite: false,
            }),
            type_modifier: None,
            is_not_null: false,
            collation: None,
            generation: Generation::Plain,
        }
    }
}
