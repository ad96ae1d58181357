//! Constraints on tables, other than a column's `NOT NULL`.

use crate::Oid;

/// One row of `pg_constraint`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    /// Its name, unquoted.
    pub name: String,
    /// Its table.
    pub table: Oid,
    /// The columns that it is about, counted from 0. An expression is none of them.
    pub columns: Vec<usize>,
    /// What it requires.
    pub kind: ConstraintKind,
    /// False if the rows from before it was added may break it.
    pub is_validated: bool,
}

/// What a constraint requires.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConstraintKind {
    /// A key that is unique and never NULL, by this index.
    PrimaryKey(Oid),
    /// A unique key, by this index.
    Unique(Oid),
    /// That no two rows conflict, by this index.
    Exclusion(Oid),
    /// A row in another table.
    ForeignKey {
        /// That table.
        table: Oid,
        /// Its columns, counted from 0.
        columns: Vec<usize>,
    },
    /// That an expression is not false.
    Check,
}
