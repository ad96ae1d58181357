//! What only a PostgreSQL cluster has: the state that its server keeps beside the relations.

use std::path::PathBuf;

use access_common::TransactionId;
use access_common::wal::LogPosition;

use crate::{CatalogRow, Error, Oid, RelationEntry};

/// How to decode the type with an OID, if we can.
pub type TypeResolver<'a> = Box<dyn Fn(Oid) -> Option<types::Type> + 'a>;

/// What a server would find on starting, as one database sees it.
pub trait Server {
    /// The replication slots, ordered by name, without the invalidated ones. One that cannot be read does not
    /// hide the others.
    fn replication_slots(&self) -> Vec<Result<ReplicationSlot, Error>>;

    /// The prepared transactions of the whole cluster, ordered by name.
    fn prepared_transactions(&self) -> Result<Vec<PreparedTransaction>, Error>;

    /// What is wrong with the WAL, if the directory needs some that it lacks.
    fn lost_wal(&self) -> Option<Error>;

    /// Whether replay has changed a relation. It may then lack empty pages at its end, which are not logged.
    fn has_replayed(&self, relation: &RelationEntry) -> bool;

    /// Looks for the folders, WAL, status files and replication state without which no server starts.
    fn check_startup(&self) -> Startup;

    /// Fails if a server would refuse to connect to this database for lack of a file.
    fn check_connection(&self) -> Result<(), Error>;

    /// The end of the WAL, if the cluster is read as it was shut down. No page may be newer.
    fn shutdown_position(&self) -> Option<LogPosition>;

    /// Shows `visit` some columns of each row of the table in `pg_catalog` with this name, if this version has one.
    fn read_catalog(
        &self,
        name: &'static str,
        columns: &[&str],
        visit: &mut dyn FnMut(&CatalogRow),
    ) -> Result<(), Error>;

    /// The means to decode types by their OIDs. The `reg*` family prints as under `search_path`.
    fn types(&self, search_path: &'static [&'static str]) -> Result<TypeResolver<'_>, Error>;

    /// The database's files that no relation owns, ordered by path, and with `includes_shared` those of no database.
    /// There are none while a server runs, or where WAL is lost.
    fn orphan_files(&self, includes_shared: bool) -> Result<Vec<OrphanFile>, Error>;
}

/// A file that is named like a relation's, and that none owns.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OrphanFile {
    /// Relative to the data directory.
    pub path: PathBuf,
    /// Its length.
    pub size_bytes: u64,
}

/// A replication slot that a server on this directory honours.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicationSlot {
    /// Its name.
    pub name: String,
    /// Vacuum keeps the rows that this transaction or a later one deleted.
    pub xmin: Option<TransactionId>,
    /// The same, for the catalogs alone.
    pub catalog_xmin: Option<TransactionId>,
}

/// A transaction that awaits `COMMIT PREPARED`, as one database sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PreparedTransaction {
    /// The name that it was prepared under.
    pub name: String,
    /// Its ID.
    pub id: TransactionId,
    /// The relations of the database that it has locked, in any mode.
    pub locked: Vec<Oid>,
}

/// What keeps a server from starting on a directory.
#[derive(Debug, Default)]
pub struct Startup {
    /// [`Error::DamagedFile`] for each thing that is missing or wrong, and other errors for what could not
    /// be read.
    pub problems: Vec<Error>,
}
