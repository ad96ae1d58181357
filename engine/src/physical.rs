//! A database below its rows, for `inspect`: relations' files, and all that the catalogs say of them.
//!
//! It is public only so that `inspect` can reach it, and may change with any release.

mod rebuild;

use std::path::Path;
use std::sync::Arc;

use access_common::{ReadOptions, RelationFile};
use access_heap::{Heap, Toast};
use hashbrown::HashMap;
use pgdata::{
    Column, Described, IndexDefinition, Oid, PreparedTransaction, RelationEntry, ReplicationSlot,
    StorageOptions,
};
use storage_bufmgr::{Writer};
use storage_readstream::{BufferPool, Fork};

pub use rebuild::RebuildCatalog;

use crate::source::{Schema, Source};
use crate::{Database, DirectoryState, Error, Options, ReadTransaction, Relation, Verdict};

/// The way to a relation's pages.
pub trait PhysicalRelation<'db> {
    /// Its row in the catalog.
    fn entry(&self) -> &'db RelationEntry;
    /// Opens its main fork.
    fn main_fork(&self) -> Result<RelationFile, Error>;
    /// Opens one of its maps, if it has that.
    fn map_fork(&self, fork: Fork) -> Result<Option<RelationFile>, Error>;
    /// Its main fork as a heap.
    fn as_heap(&self, main: RelationFile) -> Heap;
    /// Opens it as a TOAST table, with its index.
    fn as_toast(&self) -> Result<Toast, Error>;
    /// Names it in an error, and judges whether that is damage.
    fn blame(&self, cause: access_common::Error) -> Error;
    /// An error that says why it is left out.
    fn refuse(&self, reason: String) -> Error;
    /// The pool that it is read through, and how.
    fn reading(&self) -> (BufferPool, ReadOptions);
}

impl<'db> PhysicalRelation<'db> for Relation<'db> {
    fn entry(&self) -> &'db RelationEntry {
        self.entry
    }

    fn main_fork(&self) -> Result<RelationFile, Error> {
        self.open_main()
    }

    fn map_fork(&self, fork: Fork) -> Result<Option<RelationFile>, Error> {
        self.open_map(fork)
    }

    fn as_heap(&self, main: RelationFile) -> Heap {
        self.heap(main)
    }

    fn as_toast(&self) -> Result<Toast, Error> {
        crate::scan::open_toast(*self)
    }

    fn blame(&self, cause: access_common::Error) -> Error {
        self.failure(cause)
    }

    fn refuse(&self, reason: String) -> Error {
        self.refusal(reason)
    }

    fn reading(&self) -> (BufferPool, ReadOptions) {
        let pool: BufferPool = self.transaction.cluster().pool().clone();
        (pool, self.read_options())
    }
}

/// How to read a file that belongs to no known relation.
pub fn read_options(options: &Options) -> ReadOptions {
    options.for_method(None)
}

/// Judges an error in such a file.
pub fn error_of(cause: access_common::Error, state: DirectoryState) -> Error {
    Error::Storage {
        verdict: Verdict::of(&cause, state),
        cause: Box::new(cause),
    }
}

/// While this lives, nothing in this process changes the database.
#[derive(Debug)]
pub struct Stillness<'db> {
    _writer: Option<Writer<'db>>,
}

/// What work on a whole database needs to know of it.
pub trait PhysicalDatabase {
    /// The database that it is a snapshot of.
    fn database(&self) -> &Database;
    /// The options that the database was opened with.
    fn options(&self) -> &Options;
    /// The relation with this OID.
    fn by_oid(&self, oid: Oid) -> Option<Relation<'_>>;
    /// The cluster's prepared transactions.
    fn prepared_transactions(&self) -> Result<Vec<PreparedTransaction>, Error>;
    /// The cluster's replication slots.
    fn replication_slots(&self) -> Vec<Result<ReplicationSlot, Error>>;
    /// Describes every relation, in a fixed number of passes over the catalogs.
    fn definitions(&self) -> Result<Definitions, Error>;
    /// The data directory, or a Millrace database's folder.
    fn directory(&self) -> &Path;
    /// The file in which a Millrace database records the outcomes of transactions.
    fn outcomes_file(&self) -> Option<&RelationFile>;
    /// Keeps the writer out. `None` if the files of the snapshot's relations need not agree with each
    /// other: the cluster is not shut down, a writer is at work, or one has changed the catalog since.
    fn hold_still(&self) -> Option<Stillness<'_>>;
}

impl PhysicalDatabase for ReadTransaction<'_> {
    fn database(&self) -> &Database {
        self.database
    }

    fn options(&self) -> &Options {
        self.database.options()
    }

    fn by_oid(&self, oid: Oid) -> Option<Relation<'_>> {
        Some(Relation::new(self, self.source.entry(oid)?))
    }

    fn replication_slots(&self) -> Vec<Result<ReplicationSlot, Error>> {
        let Source::Postgres(directory, _) = self.source else {
            return Vec::new();
        };
        (directory.replication_slots().into_iter())
            .map(|slot| slot.map_err(|cause| self.cluster().directory_error(cause)))
            .collect()
    }

    fn prepared_transactions(&self) -> Result<Vec<PreparedTransaction>, Error> {
        match self.source {
            Source::Postgres(_, catalog) => (catalog.prepared_transactions())
                .map_err(|cause| self.cluster().directory_error(cause)),
            Source::Millrace(_) => Ok(Vec::new()),
        }
    }

    fn directory(&self) -> &Path {
        match &self.source {
            Source::Postgres(directory, _) => directory.root(),
            Source::Millrace(snapshot) => snapshot.embedded.path(),
        }
    }

    fn outcomes_file(&self) -> Option<&RelationFile> {
        match &self.source {
            Source::Postgres(..) => None,
            Source::Millrace(snapshot) => Some(&snapshot.embedded.outcomes.file),
        }
    }

    fn hold_still(&self) -> Option<Stillness<'_>> {
        let Source::Millrace(snapshot) = &self.source else {
            let is_consistent: bool = self.cluster().state() == DirectoryState::Consistent;
            return is_consistent.then_some(Stillness { _writer: None });
        };
        let writer: Option<Writer<'_>> = match &snapshot.embedded.writing {
            Some(writing) => Some(writing.store.try_writer()?),
            None => None,
        };
        // An index that has been dropped since no longer follows its table.
        Arc::ptr_eq(&snapshot.catalog, &snapshot.embedded.snapshots.catalog())
            .then_some(Stillness { _writer: writer })
    }

    fn definitions(&self) -> Result<Definitions, Error> {
        Definitions::read(&self.source).map_err(|cause| self.cluster().directory_error(cause))
    }
}

/// The columns, keys, parameters and partitions of a database's relations.
#[derive(Debug)]
pub struct Definitions {
    columns: Described<Vec<Column>>,
    indexes: Described<IndexDefinition>,
    options: HashMap<Oid, StorageOptions>,
    parents: HashMap<Oid, Oid>,
}

impl Definitions {
    fn read(source: &Source<'_>) -> Result<Self, pgdata::Error> {
        let schema: Schema<'_> = source.schema()?;
        let stored = || (source.entries()).filter(|entry: &&RelationEntry| entry.path.is_some());
        let oids: Vec<Oid> = stored().map(|entry: &RelationEntry| entry.oid).collect();
        let columns: Described<Vec<Column>> = schema.columns(&oids)?;
        let indexes: Vec<&RelationEntry> = stored()
            .filter(|entry: &&RelationEntry| entry.indexed_table.is_some())
            .collect();
        let partitions = schema.partitions()?.into_iter();
        Ok(Self {
            indexes: schema.indexes_given(&indexes, &columns)?,
            columns,
            options: schema.storage_options()?,
            parents: partitions.map(|(parent, child)| (child, parent)).collect(),
        })
    }

    /// A heap's columns, dropped ones included.
    pub fn columns(&self, heap: Relation<'_>) -> Result<&[Column], Error> {
        look_up(&self.columns, heap).map(Vec::as_slice)
    }

    /// What an index holds.
    pub fn index(&self, index: Relation<'_>) -> Result<&IndexDefinition, Error> {
        look_up(&self.indexes, index)
    }

    /// A relation's storage parameters.
    pub fn options(&self, relation: Relation<'_>) -> StorageOptions {
        (self.options.get(&relation.entry.oid).copied()).unwrap_or_default()
    }

    /// The partitioned table or index that a relation is a partition of.
    pub fn parent<'db>(&self, partition: Relation<'db>) -> Option<Relation<'db>> {
        (partition.transaction).by_oid(*self.parents.get(&partition.entry.oid)?)
    }
}

fn look_up<'a, T>(described: &'a Described<T>, relation: Relation<'_>) -> Result<&'a T, Error> {
    if let Some(Ok(found)) = described.get(&relation.entry.oid) {
        return Ok(found);
    }
    let what: String = match described.get(&relation.entry.oid) {
        Some(Err(pgdata::Error::MissingEntry { what })) => {
            format!("{what}, of {}", relation.name())
        }
        _ => relation.name(),
    };
    let cause: pgdata::Error = pgdata::Error::MissingEntry { what };
    Err(relation.transaction.cluster().directory_error(cause))
}
