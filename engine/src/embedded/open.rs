//! Opening a Millrace folder as a cluster: the lock, recovery, and the catalog.

use std::path::Path;
use std::sync::Arc;

use storage_bufmgr::Store;
use storage_smgr::{LockMode, ReadFiles};

use super::Embedded;
use super::folder::Folder;
use super::relations::Relations;
use crate::cluster::{Directory, Shared};
use crate::{Cluster, Database, Error, Options};

impl Cluster {
    pub(crate) fn open_embedded(path: &Path, options: Options) -> Result<Self, Error> {
        let folder = if options.read_only {
            Self::lock_recovered(path, &options)?
        } else {
            Folder::open(&options.pool.storage.file_system, path, LockMode::Exclusive)?
        };
        Self::of_folder(folder, options)
    }

    /// Locks a Millrace folder for reading, once its files hold everything.
    fn lock_recovered(path: &Path, options: &Options) -> Result<Folder, Error> {
        let file_system: &Arc<dyn ReadFiles> = &options.pool.storage.file_system;
        let mut has_yielded: bool = false;
        loop {
            let folder: Folder = Folder::open(file_system, path, LockMode::Shared)?;
            if !Store::needs_recovery(&**file_system, path)? {
                return Ok(folder);
            }
            drop(folder);
            let folder = match Folder::open(file_system, path, LockMode::Exclusive) {
                // Another reader may have recovered it, and be reading now.
                Err(Error::InUse { .. }) if !std::mem::replace(&mut has_yielded, true) => continue,
                Err(error @ Error::InUse { .. }) => return Err(error),
                folder => folder,
            };
            let recover = || {
                Self::of_folder(folder?, options.clone())?
                    .database(None)?
                    .close()
            };
            recover().map_err(|cause| match cause.is_damage() {
                true => cause,
                false => Error::Recovery {
                    path: path.to_owned(),
                    cause: Box::new(cause),
                },
            })?;
        }
    }

    pub(crate) fn of_folder(folder: Folder, options: Options) -> Result<Self, Error> {
        let embedded: Embedded = Embedded::open(folder, &options)?;
        let cluster: Self = Self(Arc::new(Shared {
            settings: options.read_settings(embedded.pool.clone()),
            directory: Directory::Millrace(Box::new(embedded)),
            options,
        }));
        let database: Database = cluster.database(None)?;
        let counters = database.embedded()?.outcomes.read_counters()?;
        let catalog: Relations = Relations::read(&database.begin_read(), &counters)?;
        database.embedded()?.start(catalog)?;
        Ok(cluster)
    }
}
