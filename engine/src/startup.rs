//! Whether a PostgreSQL server would start on a directory. Reading rows needs little of what it does.

use crate::source::Source;
use crate::{Cluster, DirectoryState, Error, ReadTransaction};

/// What keeps a server from starting. For a Millrace database, nothing.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Startup {
    /// What is missing or wrong, which is damage, and what could not be read.
    pub problems: Vec<Error>,
    /// Whether it is a backup that is meant to get its WAL from an archive.
    pub needs_archive: bool,
}

impl Cluster {
    /// Looks for the folders, WAL, status files and replication state without which no server starts.
    pub fn check_startup(&self) -> Startup {
        let Some(found) = self.data_directory().map(|it| it.check_startup()) else {
            return Startup::default();
        };
        // These already allow for whatever a checkpoint or recovery would mend.
        let judge = |cause| Error::from_directory(cause, DirectoryState::Consistent);
        Startup {
            problems: found.problems.into_iter().map(judge).collect(),
            needs_archive: found.needs_archive,
        }
    }
}

impl ReadTransaction<'_> {
    /// Fails if a PostgreSQL server would refuse to connect to this database for lack of a file.
    pub fn check_connection(&self) -> Result<(), Error> {
        match self.source {
            Source::Postgres(_, catalog) => (catalog.require_version_file())
                .map_err(|cause| self.cluster().directory_error(cause)),
            Source::Millrace(_) => Ok(()),
        }
    }
}
