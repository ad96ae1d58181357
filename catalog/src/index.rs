//! What an index is on.

use std::sync::Arc;

use access_common::KeyColumn;
use access_common::check::KeyOrder;
use types::Type;

use crate::{Collation, Expression, Oid};

/// What tells an index how to compare and hash a column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OperatorClass {
    /// Its name, unquoted.
    pub name: String,
    /// The type that it is for.
    pub input_type: Oid,
    /// Whether PostgreSQL ships it.
    pub is_builtin: bool,
    /// Whether that is the column's type. A class can be used on any type of the same representation, as
    /// `oid_ops` on an integer, and then gives it another order.
    pub fits_column: bool,
    /// Whether a build can sort by it.
    pub has_sort_support: bool,
}

/// One key column of an index.
#[derive(Clone, Debug)]
pub struct IndexKey {
    /// The table's column, counted from 0; `None` for an expression.
    pub table_column: Option<usize>,
    /// That expression, if it can be evaluated.
    pub expression: Option<Expression>,
    /// The type of the column or expression, if that is what its operator class is for.
    pub value_type: Option<Type>,
    /// How the index stores and sorts it.
    pub column: KeyColumn,
    /// Its collation in the index, which need not be that in the table.
    pub collation: Option<Arc<Collation>>,
    /// Its operator class.
    pub operator_class: OperatorClass,
    /// The type whose order its stored values have, if we know that order. An expression can have one too.
    pub ordered_as: Option<Type>,
    /// Whether that order is only [presumed](crate::TextOrder::PresumedBytewise).
    pub presumes_order: bool,
    /// Its order, if its class sorts by OIDs whatever the column's type, as in some of the catalogs' indexes.
    pub oid_order: Option<KeyOrder>,
}

impl IndexKey {
    /// The collation that it sorts by, if only a library knows that order.
    pub fn linguistic_collation(&self) -> Option<&Collation> {
        let is_sorted_so = self.operator_class.is_builtin
            && self.value_type.as_ref().is_some_and(Type::has_order)
            && !self.operator_class.name.ends_with("_pattern_ops");
        self.collation
            .as_deref()
            .filter(|it| is_sorted_so && it.needs_library())
    }

    /// Its type in that order, if the locale is installed.
    pub fn collated_as(&self) -> Option<Type> {
        self.linguistic_collation()?
            .order_of(self.value_type.as_ref()?)
    }
}

/// What an index holds.
#[derive(Clone, Debug)]
pub struct IndexDefinition {
    /// Its key columns, without those of `INCLUDE`.
    pub keys: Vec<IndexKey>,
    /// The table's columns that it carries along under `INCLUDE`, counted from 0.
    pub included: Vec<usize>,
    /// Whether it holds only the rows that pass a `WHERE`.
    pub is_partial: bool,
    /// That `WHERE`, if it can be evaluated.
    pub predicate: Option<Expression>,
    /// Whether it is unique `NULLS NOT DISTINCT`.
    pub has_equal_nulls: bool,
    /// Whether no two live rows may have the same key.
    pub is_unique: bool,
    /// Whether it enforces an exclusion constraint.
    pub is_exclusion: bool,
    /// Whether its equal keys have equal bytes, if its operator classes say so.
    pub is_equal_image: Option<bool>,
}

impl IndexDefinition {
    /// An index of all rows, on pairs of a table's column and the type of its keys, under the default
    /// operator classes.
    pub fn new(keys: impl IntoIterator<Item = (usize, Type)>, is_unique: bool) -> Self {
        let describe = |(table_column, key_type): (usize, Type)| IndexKey {
            table_column: Some(table_column),
            column: KeyColumn::ascending(&key_type),
            expression: None,
            value_type: Some(key_type.clone()),
            collation: None,
            operator_class: OperatorClass {
                name: "default".to_owned(),
                input_type: Oid(0),
                is_builtin: true,
                fits_column: true,
                has_sort_support: false,
            },
            presumes_order: false,
            oid_order: None,
            ordered_as: Some(key_type).filter(Type::has_order),
        };
        Self {
            keys: keys.into_iter().map(describe).collect(),
            included: Vec::new(),
            is_partial: false,
            predicate: None,
            has_equal_nulls: false,
            is_unique,
            is_exclusion: false,
            is_equal_image: None,
        }
    }
}
