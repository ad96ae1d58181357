//! A data directory, with the one pool that all its databases share.

use std::path::Path;
use std::sync::Arc;

use pgdata::{DataDirectory, DatabaseEntry, DirectoryState};
use storage_readstream::BufferPool;

use crate::{Database, Error, Options, names};

/// The database that `initdb` makes for connecting to.
const MAINTENANCE_DATABASE: &str = "postgres";

#[derive(Debug)]
pub(crate) struct Shared {
    pub directory: DataDirectory,
    pub pool: BufferPool,
    pub options: Options,
    databases: Vec<DatabaseEntry>,
}

/// All the databases of one data directory. For just one, [`Database::open`] is shorter.
#[derive(Clone, Debug)]
pub struct Cluster(pub(crate) Arc<Shared>);

impl Cluster {
    /// Opens a PostgreSQL data directory, read-only.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        // No checkpoint would mend what keeps a directory from opening at all.
        let directory: DataDirectory = DataDirectory::open(path.as_ref())
            .map_err(|cause| Error::from_directory(cause, DirectoryState::Consistent))?;
        let pool: BufferPool = BufferPool::new(directory.adapt(options.pool.clone()))?;
        let databases: Vec<DatabaseEntry> =
            directory
                .databases(&pool, &options.for_method(None))
                .map_err(|cause| Error::from_directory(cause, directory.state()))?;
        Ok(Self(Arc::new(Shared {
            directory,
            pool,
            options,
            databases,
        })))
    }

    /// The names of its databases, in order, templates included.
    pub fn database_names(&self) -> impl Iterator<Item = &str> {
        self.0
            .databases
            .iter()
            .map(|database| database.name.as_str())
    }

    /// Opens the database with exactly this name. Without one, it takes the only database that a user
    /// made, or else `postgres`.
    pub fn database(&self, name: Option<&str>) -> Result<Database, Error> {
        let name: &str = name.unwrap_or_else(|| self.default_database_name());
        match self
            .0
            .databases
            .iter()
            .find(|database| database.name == name)
        {
            Some(entry) => Database::load(self.clone(), entry.clone()),
            None => Err(names::unknown_database(
                name,
                self.database_names(),
                self.state(),
            )),
        }
    }

    /// The names of the databases that users made.
    pub(crate) fn user_database_names(&self) -> impl Iterator<Item = &str> {
        let is_users = |database: &&DatabaseEntry| {
            !database.is_template && database.name != MAINTENANCE_DATABASE
        };
        self.0
            .databases
            .iter()
            .filter(is_users)
            .map(|database| database.name.as_str())
    }

    fn default_database_name(&self) -> &str {
        let mut made_by_users = self.user_database_names();
        match (made_by_users.next(), made_by_users.next()) {
            (Some(only), None) => only,
            _ => MAINTENANCE_DATABASE,
        }
    }

    /// Whether the files hold everything. Answers are exact only if this says so after the work.
    pub fn state(&self) -> DirectoryState {
        self.0.directory.state()
    }

    /// The pool, for resource owners and counters.
    pub fn pool(&self) -> &BufferPool {
        &self.0.pool
    }

    pub(crate) fn directory_error(&self, cause: pgdata::Error) -> Error {
        Error::from_directory(cause, self.state())
    }
}
