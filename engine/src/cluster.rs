//! A directory of either kind, with the one pool that all its databases share.

use std::path::Path;
use std::sync::Arc;

use catalog::{DatabaseEntry, DirectoryState};
use pgbackup::Backup;
use pgdata::{DataDirectory, Moment, OutsidePlace};
use query::ReadSettings;
use storage_readstream::BufferPool;
use storage_smgr::ReadFiles;

use crate::embedded::{Embedded, folder};
use crate::{Database, Error, ErrorClass, Options, names};

/// The database that `initdb` makes for connecting to.
const MAINTENANCE_DATABASE: &str = "postgres";

#[derive(Debug)]
pub(crate) struct Shared {
    pub directory: Directory,
    pub settings: ReadSettings,
    pub options: Options,
}

#[derive(Debug)]
pub(crate) enum Directory {
    Postgres(DataDirectory, Vec<DatabaseEntry>),
    Millrace(Box<Embedded>),
}

/// All the databases of one directory. For just one, [`Database::open`] is shorter.
#[derive(Clone, Debug)]
pub struct Cluster(pub(crate) Arc<Shared>);

impl Cluster {
    /// Opens a PostgreSQL data directory or backup, read-only, or the folder of a Millrace database.
    pub fn open(path: impl AsRef<Path>, mut options: Options) -> Result<Self, Error> {
        options.jobs = options.jobs.min(options.pool.storage.readers_max());
        let path: &Path = path.as_ref();
        let file_system: &Arc<dyn ReadFiles> = &options.pool.storage.file_system;
        match folder::is_marked(&**file_system, path) {
            Ok(true) if !options.tablespaces.is_empty() => Err(Error::Folder {
                path: path.to_owned(),
                reason: "a Millrace database has no tablespaces to map".to_owned(),
            }),
            Ok(true) if options.recovery.chooses_moment() => Err(Error::Folder {
                path: path.to_owned(),
                reason: "a Millrace database has no archive of WAL, and is read only as it is now"
                    .to_owned(),
            }),
            Ok(true) if options.recovery.backup.chooses_backup() => Err(Error::Folder {
                path: path.to_owned(),
                reason: "a Millrace database has no prior backups, stanzas or sets".to_owned(),
            }),
            Ok(true) => Self::open_embedded(path, options),
            Ok(false) => Self::open_postgres(path, options),
            // A failing disk must not pass for a folder with no database in it.
            Err(unknown) => Self::open_postgres(path, options).map_err(|error| match error {
                Error::NotDatabase { .. } => unknown,
                error => error,
            }),
        }
    }

    fn open_postgres(path: &Path, options: Options) -> Result<Self, Error> {
        retry_if_changed(|| Self::open_postgres_once(path, options.clone()))
    }

    fn open_postgres_once(path: &Path, options: Options) -> Result<Self, Error> {
        let opened = DataDirectory::open_with(
            Arc::clone(&options.pool.storage.file_system),
            path,
            &options.tablespaces,
            &options.recovery,
        );
        let directory: DataDirectory = opened.map_err(|cause| match cause {
            pgdata::Error::NotDataDirectory { path, reason } => Error::NotDatabase { path, reason },
            // No checkpoint would mend what keeps a directory from opening at all.
            cause => Error::from_directory(cause, DirectoryState::Consistent),
        })?;
        let pool: BufferPool = BufferPool::new(directory.adapt(options.pool.clone()))?;
        let settings = options.read_settings(pool);
        let databases = (directory.databases(&settings.pool, &settings.for_method(None)))
            .map_err(|cause| Error::from_directory(cause, directory.state()))?;
        let directory: Directory = Directory::Postgres(directory, databases);
        Ok(Self(Arc::new(Shared {
            directory,
            settings,
            options,
        })))
    }

    /// The names of its databases, in order, templates included.
    pub fn database_names(&self) -> impl Iterator<Item = &str> {
        self.databases()
            .iter()
            .map(|database| database.name.as_str())
    }

    /// Its databases, ordered by name.
    pub fn databases(&self) -> &[DatabaseEntry] {
        match &self.0.directory {
            Directory::Postgres(_, databases) => databases,
            Directory::Millrace(embedded) => std::slice::from_ref(&embedded.entry),
        }
    }

    /// Opens the database with exactly this name. Without one, it takes the only database that a user
    /// made, or else `postgres`. A Millrace folder has just one, whatever name is given.
    pub fn database(&self, name: Option<&str>) -> Result<Database, Error> {
        let Directory::Postgres(directory, databases) = &self.0.directory else {
            return Ok(Database::new(self.clone(), None));
        };
        let name: &str = name.unwrap_or_else(|| self.default_database_name());
        let entry: &DatabaseEntry = (databases.iter().find(|database| database.name == name))
            .ok_or_else(|| names::unknown_database(name, self.database_names(), self.state()))?;
        let catalog = (directory.catalog(self.pool(), &self.0.settings.for_method(None), entry))
            .map_err(|cause| Error::from_directory(cause, self.state()))?;
        Ok(Database::new(self.clone(), Some(Arc::new(catalog))))
    }

    /// The names of the databases that users made.
    pub(crate) fn user_database_names(&self) -> impl Iterator<Item = &str> {
        let is_users = |database: &&DatabaseEntry| {
            !database.is_template && database.name != MAINTENANCE_DATABASE
        };
        (self.databases().iter().filter(is_users)).map(|database| database.name.as_str())
    }

    pub(crate) fn default_database_name(&self) -> &str {
        let mut made_by_users = self.user_database_names();
        match (made_by_users.next(), made_by_users.next()) {
            (Some(only), None) => only,
            _ => MAINTENANCE_DATABASE,
        }
    }

    /// Whether it is a PostgreSQL data directory, and not a Millrace database.
    pub fn is_postgres(&self) -> bool {
        matches!(self.0.directory, Directory::Postgres(..))
    }

    /// How far it can be trusted. Answers are exact only if this says so after the work, as it
    /// always does of a Millrace database.
    pub fn state(&self) -> DirectoryState {
        match &self.0.directory {
            Directory::Postgres(directory, _) => directory.state(),
            Directory::Millrace(_) => DirectoryState::Consistent,
        }
    }

    /// What a PostgreSQL directory is, and which moment of it is being read.
    pub fn moment(&self) -> Option<&Moment> {
        self.postgres().map(DataDirectory::moment)
    }

    /// The backup that it is read from, if it is one.
    pub fn backup(&self) -> Option<&Backup> {
        self.postgres()?.backup()
    }

    /// What is wrong with its WAL, if it is [unrecovered](DirectoryState::Unrecovered).
    pub fn lost_wal(&self) -> Option<Error> {
        Some(Error::from_directory(
            self.postgres()?.lost_wal()?,
            self.state(),
        ))
    }

    pub(crate) fn postgres(&self) -> Option<&DataDirectory> {
        match &self.0.directory {
            Directory::Postgres(directory, _) => Some(directory),
            Directory::Millrace(_) => None,
        }
    }

    /// The places outside the directory from which something has been read so far, such as tablespaces.
    pub fn outside_places(&self) -> Vec<OutsidePlace> {
        match &self.0.directory {
            Directory::Postgres(directory, _) => directory.outside_places().into_iter().collect(),
            Directory::Millrace(_) => Vec::new(),
        }
    }

    /// The pool, for resource owners and counters.
    pub fn pool(&self) -> &BufferPool {
        &self.0.settings.pool
    }
}

/// A running server may rewrite its catalogs between the moment and their reading. A later moment does as well.
pub(crate) fn retry_if_changed<T>(open: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
    open().or_else(|error| match error.class() {
        ErrorClass::Changed => open(),
        _ => Err(error),
    })
}
