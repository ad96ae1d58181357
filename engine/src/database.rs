//! One database: opening it, and beginning transactions.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use catalog::Catalog;
use pgdata::{DataDirectory, PostgresCatalog};
use storage_readstream::ResourceOwner;

use crate::cluster::{Directory, retry_if_changed};
use crate::embedded::Embedded;
use crate::embedded::folder::{self, Folder};
use crate::{Cluster, Error, Options, ReadTransaction, WriteTransaction};

/// An open database, Millrace's own or one in a PostgreSQL data directory. Threads can share it.
///
/// A PostgreSQL database is only ever read. Its catalogs are read once and its pages are cached, so one
/// that is opened on a running cluster does not follow later changes: open it again.
#[derive(Debug)]
pub struct Database {
    cluster: Cluster,
    /// A Millrace database's catalog changes, and comes with each snapshot.
    postgres_catalog: Option<Arc<PostgresCatalog>>,
}

impl Database {
    /// Opens a Millrace database, recovering it if need be, or the database that `options` name in a
    /// PostgreSQL data directory.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let name = options.database.as_deref();
        retry_if_changed(|| Cluster::open(path.as_ref(), options.clone())?.database(name))
    }

    /// Makes an empty Millrace database in a folder that is absent or empty, and opens it.
    pub fn create(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let folder: Folder = Folder::create(&options.pool.storage, path.as_ref())?;
        Embedded::create(&folder, &options)?;
        Cluster::of_folder(folder, options)?.database(None)
    }

    /// Opens the Millrace database at `path`, or makes one if there is none.
    pub fn open_or_create(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        match folder::is_complete(&*options.pool.storage.file_system, path.as_ref())? {
            true => Self::open(path, options),
            false => Self::create(path, options),
        }
    }

    pub(crate) fn new(cluster: Cluster, postgres_catalog: Option<Arc<PostgresCatalog>>) -> Self {
        Self {
            cluster,
            postgres_catalog,
        }
    }

    /// Takes a snapshot to read from.
    pub fn begin_read(&self) -> ReadTransaction<'_> {
        self.read(match (&self.cluster.0.directory, &self.postgres_catalog) {
            (Directory::Millrace(embedded), _) => Arc::new(embedded.snapshot()),
            (Directory::Postgres(..), catalog) => catalog.clone().expect("it is read on opening"),
        })
    }

    pub(crate) fn read<'db>(&'db self, catalog: Arc<dyn Catalog + 'db>) -> ReadTransaction<'db> {
        ReadTransaction::new(catalog, &self.cluster.0.settings)
    }

    /// Begins the one write transaction, after waiting for another thread's to end.
    pub fn begin_write(&self) -> Result<WriteTransaction<'_>, Error> {
        self.begin_write_within(Duration::MAX)
    }

    /// The same, but fails with [`Error::Busy`] if the other has not ended after `patience`.
    pub fn begin_write_within(&self, patience: Duration) -> Result<WriteTransaction<'_>, Error> {
        let mut transaction = WriteTransaction::begin_within(self, patience)?;
        if transaction.is_freeze_due() {
            drop(transaction);
            self.freeze()?;
            transaction = WriteTransaction::begin_within(self, patience)?;
        }
        transaction.vacuum_a_little();
        Ok(transaction)
    }

    /// The number that [`WriteTransaction::set_schema_version`] has last committed, or 0.
    pub fn schema_version(&self) -> Result<u64, Error> {
        Ok(self.embedded()?.snapshot().catalog.schema_version)
    }

    /// Brings the relation files up to date and closes the database. Dropping it does the same, but
    /// cannot report a failure. Nothing that has committed depends on either.
    pub fn close(self) -> Result<(), Error> {
        match Arc::into_inner(self.cluster.0)
            .as_ref()
            .map(|shared| &shared.directory)
        {
            Some(Directory::Millrace(embedded)) => embedded.close(),
            _ => Ok(()),
        }
    }

    /// Its name. That of a Millrace database is `millrace`.
    pub fn name(&self) -> &str {
        match &self.postgres_catalog {
            Some(catalog) => &catalog.database().name,
            None => &self.cluster.databases()[0].name,
        }
    }

    /// The directory that it is in.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// A resource owner, which a thread needs in order to read [`Rows`](crate::Rows).
    pub fn owner(&self) -> ResourceOwner {
        ResourceOwner::new(self.cluster.pool(), "rows")
    }

    pub(crate) fn options(&self) -> &Options {
        &self.cluster.0.options
    }

    pub(crate) fn embedded(&self) -> Result<&Embedded, Error> {
        match &self.cluster.0.directory {
            Directory::Millrace(embedded) => Ok(embedded),
            Directory::Postgres(directory, _) => Err(Error::PostgresIsReadOnly {
                path: DataDirectory::root(directory).to_owned(),
            }),
        }
    }
}
