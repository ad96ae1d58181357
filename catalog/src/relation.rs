//! What the catalogs say about one relation.

use std::fmt;
use std::path::PathBuf;

use types::{MultiXactId, TransactionId};

use crate::Oid;

/// What sort of thing a relation is: `pg_class.relkind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelationKind {
    /// An ordinary table, or a partition.
    Table,
    /// An index of one.
    Index,
    /// A sequence, stored as a table of one row.
    Sequence,
    /// Where a table keeps its large values.
    ToastTable,
    /// A query's stored result.
    MaterializedView,
    /// A query.
    View,
    /// A table whose rows are all in its partitions.
    PartitionedTable,
    /// An index whose entries are all in its partitions' indexes.
    PartitionedIndex,
    /// A table on another server.
    ForeignTable,
    /// A row type.
    CompositeType,
}

impl RelationKind {
    /// The kind with this letter.
    pub fn from_code(code: u8) -> Option<Self> {
        Some(match code {
            b'r' => Self::Table,
            b'i' => Self::Index,
            b'S' => Self::Sequence,
            b't' => Self::ToastTable,
            b'm' => Self::MaterializedView,
            b'v' => Self::View,
            b'p' => Self::PartitionedTable,
            b'I' => Self::PartitionedIndex,
            b'f' => Self::ForeignTable,
            b'c' => Self::CompositeType,
            _ => return None,
        })
    }

    /// Whether relations of this kind have files.
    pub fn has_storage(self) -> bool {
        self.holds_rows() || matches!(self, Self::Index | Self::Sequence)
    }

    /// Whether relations of this kind stand for their partitions.
    pub fn is_partitioned(self) -> bool {
        matches!(self, Self::PartitionedTable | Self::PartitionedIndex)
    }

    /// Whether relations of this kind keep rows through a table access method.
    pub fn holds_rows(self) -> bool {
        matches!(
            self,
            Self::Table | Self::ToastTable | Self::MaterializedView
        )
    }
}

impl fmt::Display for RelationKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Table => "table",
            Self::Index => "index",
            Self::Sequence => "sequence",
            Self::ToastTable => "toast table",
            Self::MaterializedView => "materialized view",
            Self::View => "view",
            Self::PartitionedTable => "partitioned table",
            Self::PartitionedIndex => "partitioned index",
            Self::ForeignTable => "foreign table",
            Self::CompositeType => "composite type",
        })
    }
}

/// The format of a relation's pages.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccessMethod {
    /// PostgreSQL's own tables.
    Heap,
    /// B-tree indexes.
    Btree,
    /// Hash indexes.
    Hash,
    /// GiST indexes.
    Gist,
    /// GIN indexes.
    Gin,
    /// The `bloom` extension's indexes.
    Bloom,
    /// Any other, by name.
    Other(String),
}

impl AccessMethod {
    /// The method with this name in `pg_am`.
    pub fn named(name: &str) -> Self {
        let known = [
            Self::Heap,
            Self::Btree,
            Self::Hash,
            Self::Gist,
            Self::Gin,
            Self::Bloom,
        ];
        (known.into_iter().find(|method| method.name() == name))
            .unwrap_or_else(|| Self::Other(name.to_owned()))
    }

    /// Its name in `pg_am`.
    pub fn name(&self) -> &str {
        match self {
            Self::Heap => "heap",
            Self::Btree => "btree",
            Self::Hash => "hash",
            Self::Gist => "gist",
            Self::Gin => "gin",
            Self::Bloom => "bloom",
            Self::Other(name) => name,
        }
    }
}

impl fmt::Display for AccessMethod {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}

/// What becomes of a relation when the server stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Persistence {
    /// It survives anything.
    Permanent,
    /// It is emptied after a crash, and left out of base backups.
    Unlogged,
    /// It belongs to one connection, in whose memory much of it lives.
    Temporary,
}

/// One row of `pg_class`, with what it refers to looked up.
#[derive(Clone, Debug)]
pub struct RelationEntry {
    /// Its OID.
    pub oid: Oid,
    /// Its schema's name, unquoted.
    pub schema: String,
    /// Its own name, unquoted.
    pub name: String,
    /// What sort of thing it is.
    pub kind: RelationKind,
    /// The format of its pages. Sequences, and most relations without files, have none.
    pub access_method: Option<AccessMethod>,
    /// What becomes of it when the server stops.
    pub persistence: Persistence,
    /// The first segment of its main fork, relative to the data directory.
    pub path: Option<PathBuf>,
    /// Its TOAST table.
    pub toast: Option<Oid>,
    /// For an index, its table.
    pub indexed_table: Option<Oid>,
    /// False for an index that a failed or unfinished build left behind.
    pub is_valid: bool,
    /// False for a materialized view that was never refreshed.
    pub is_populated: bool,
    /// Whether it has, or once had, partitions or tables that inherit from it.
    pub may_have_children: bool,
    /// Its length in pages when it was last vacuumed or analyzed.
    pub pages: u32,
    /// Its live tuples at that time, or −1.
    pub tuples: f32,
    /// How many columns it has ever had.
    pub column_count: u16,
    /// The tablespace of its files.
    pub tablespace: Oid,
    /// Whether `schema` and `name` convert back to the bytes that are stored.
    pub has_exact_name: bool,
    /// Whether it is unlogged, and reads as recovery would leave it: empty.
    pub is_reset: bool,
    /// No tuple of it names an older transaction, or an older multixact.
    pub frozen_before: Option<(TransactionId, MultiXactId)>,
}

impl RelationEntry {
    /// A permanent, valid relation that has never been vacuumed.
    pub fn new(oid: Oid, schema: String, name: String, kind: RelationKind) -> Self {
        Self {
            oid,
            schema,
            name,
            kind,
            access_method: None,
            persistence: Persistence::Permanent,
            path: None,
            toast: None,
            indexed_table: None,
            is_valid: true,
            is_populated: true,
            may_have_children: false,
            pages: 0,
            tuples: -1.0,
            column_count: 0,
            tablespace: Oid(0),
            has_exact_name: true,
            is_reset: false,
            frozen_before: None,
        }
    }
}
