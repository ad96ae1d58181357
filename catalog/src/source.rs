//! The two traits of whatever holds relations: what they are, and where their pages lie.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use access_common::method::StorageOptions;
use access_common::write::Writer;
use access_common::{Fork, ReadOptions, RelationFile, TransactionStatus};
use hashbrown::HashMap;

use crate::{
    Column, Constraint, DatabaseEntry, DirectoryState, Drift, Error, IndexDefinition, Memo, Oid,
    RelationEntry, Server,
};

/// Some relations.
pub type Entries<'a> = Box<dyn Iterator<Item = &'a RelationEntry> + 'a>;

/// An answer for each relation asked about. One that the catalogs get wrong does not spoil the others.
pub type Descriptions = HashMap<Oid, Result<Box<Description>, Error>>;

/// What it takes to read one relation's tuples.
#[derive(Clone, Debug, Default)]
pub struct Description {
    /// A table's columns in order, dropped ones included.
    pub columns: Vec<Column>,
    /// What an index is on.
    pub index: Option<IndexDefinition>,
    /// Its storage parameters.
    pub options: StorageOptions,
    /// In a Millrace database, the position of a table's identity column, and the value that it gives next.
    pub identity: Option<(usize, i64)>,
}

/// The relations of one database, at one moment.
pub trait Catalog: RelationFiles {
    /// The database.
    fn database(&self) -> &DatabaseEntry;

    /// Every relation, ordered by schema and name.
    fn relations(&self) -> Entries<'_>;

    /// The relation with this OID.
    fn relation(&self, oid: Oid) -> Option<&RelationEntry>;

    /// The relation with exactly this name.
    fn relation_named(&self, schema: &str, name: &str) -> Option<&RelationEntry>;

    /// A table's indexes.
    fn indexes_of(&self, table: Oid) -> Entries<'_>;

    /// Describes any number of relations, in a fixed number of passes over the catalogs.
    fn describe(&self, relations: &[&RelationEntry]) -> Result<Descriptions, Error>;

    /// Pairs of a relation and one of its partitions, or a table that inherits from it.
    fn inheritance(&self) -> Result<Vec<(Oid, Oid)>, Error> {
        Ok(Vec::new())
    }

    /// Where queries may keep what they work out. A catalog that has one also lets them choose their indexes.
    fn memo(&self) -> Option<&Memo> {
        None
    }

    /// What keeps a relation's file from being truncated, for a reader that does not [open](RelationFiles::open) it anew.
    fn lease(&self, _relation: Oid) -> Option<Arc<()>> {
        None
    }

    /// The constraints of all tables, ordered by table and name.
    fn constraints(&self) -> Result<Vec<Constraint>, Error> {
        Ok(Vec::new())
    }
}

/// The files of a [`Catalog`]'s relations, and what it takes to believe their tuples.
pub trait RelationFiles: Debug + Send + Sync {
    /// Opens and measures one fork of a relation. `None` if the relation has no files, or need not have that
    /// fork and lacks it.
    fn open(
        &self,
        relation: &RelationEntry,
        fork: Fork,
        options: ReadOptions,
    ) -> Result<Option<RelationFile>, Error>;

    /// Says that a relation will not be read again soon. What is remembered of its files may go.
    fn release(&self, _relation: &RelationEntry) {}

    /// What became of the transactions that tuples name.
    fn transactions(&self) -> Arc<dyn TransactionStatus>;

    /// The pages that record that, if they go through the pool.
    fn transaction_pages(&self) -> Option<&RelationFile> {
        None
    }

    /// Whether the files hold everything, as of now.
    fn state(&self) -> DirectoryState;

    /// How far what has been read of a relation so far departs from one moment.
    fn drift(&self, _relation: &RelationEntry) -> Drift {
        Drift::None
    }

    /// On a running server, a flag that is raised once any relation's drift may change its rows.
    fn drift_signal(&self) -> Option<&AtomicBool> {
        None
    }

    /// Keeps writers out. `None` if the files need not agree with each other: the cluster lacks WAL, a writer is at
    /// work, or one has changed the catalog since.
    fn pause_writes(&self) -> Option<WritePause<'_>>;

    /// The state of the PostgreSQL server that the files belong to, if they do.
    fn server(&self) -> Option<&dyn Server> {
        None
    }
}

/// While this lives, nothing in this process changes the database. It holds the writer's turn, if there is one.
#[derive(Debug)]
pub struct WritePause<'a>(pub Option<Writer<'a>>);
