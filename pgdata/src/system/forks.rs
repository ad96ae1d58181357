//! Opening the files of a database's relations, and the rest of what its server keeps.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use access_common::write::FreeSpaceMap;
use access_common::{ReadOptions, RelationFile, TransactionStatus};
use catalog::{
    Catalog, CatalogRow, DirectoryState, Drift, Error, Oid, OrphanFile, Persistence,
    PreparedTransaction, RelationEntry, RelationFiles, ReplicationSlot, Server, Startup,
    TypeResolver, WritePause,
};
use storage_page::{BlockNumber, LogPosition};
use storage_readstream::{FileError, Fork};

use super::{CatalogId, PostgresCatalog};
use crate::schema::Types;
use crate::transactions::prepared::Prepared;

impl RelationFiles for PostgresCatalog {
    fn open(
        &self,
        relation: &RelationEntry,
        fork: Fork,
        options: ReadOptions,
    ) -> Result<Option<RelationFile>, Error> {
        let Some(path) = &relation.path else {
            return Ok(None);
        };
        let opened = match fork {
            Fork::Main => self.open_main(relation, path, &options).map(Some),
            _ => self.open_map(relation, path, fork, &options),
        };
        if matches!(opened, Ok(None)) {
            // Most small relations lack their maps, and the pool would remember each.
            self.pool
                .forget(&self.directory.places().resolve(path), fork);
        }
        if opened.is_err()
            || (matches!(opened, Ok(None)) && relation.persistence == Persistence::Unlogged)
        {
            self.directory.require_tablespace(relation.tablespace)?;
        }
        opened.map_err(|cause| Error::Relation {
            name: format!("{}.{}", relation.schema, relation.name),
            cause,
        })
    }

    fn release(&self, relation: &RelationEntry) {
        if let Some(path) = relation
            .path
            .as_ref()
            .map(|it| self.directory.places().resolve(it))
        {
            Fork::ALL
                .into_iter()
                .for_each(|fork| self.pool.forget(&path, fork));
        }
    }

    fn transactions(&self) -> Arc<dyn TransactionStatus> {
        self.directory.transactions().clone()
    }

    fn state(&self) -> DirectoryState {
        self.directory.state()
    }

    fn drift(&self, relation: &RelationEntry) -> Drift {
        let drift = (relation.path.as_ref()).map_or(Drift::None, |path| self.directory.drift(path));
        // An unlogged relation's latest changes are only in the server's memory.
        let is_in_memory = self.directory.recovered().follower().is_some()
            && relation.persistence == Persistence::Unlogged
            && !relation.is_reset;
        drift.max(if is_in_memory {
            Drift::Rows
        } else {
            Drift::None
        })
    }

    fn drift_signal(&self) -> Option<&AtomicBool> {
        Some(&self.directory.recovered().follower()?.has_lost_rows)
    }

    fn pause_writes(&self) -> Option<WritePause<'_>> {
        self.state().is_exact().then_some(WritePause(None))
    }

    fn server(&self) -> Option<&dyn Server> {
        Some(self)
    }
}

impl PostgresCatalog {
    fn open_main(
        &self,
        relation: &RelationEntry,
        path: &Path,
        options: &ReadOptions,
    ) -> Result<RelationFile, access_common::Error> {
        let fork = if relation.is_reset {
            Fork::Init
        } else {
            Fork::Main
        };
        let file = (self.directory).fork(&self.pool, path, fork, relation.persistence);
        let main = RelationFile::measure(&self.pool, file, options.clone())?;

        // A fork that ends exactly with a segment may have lost the next one. Truncation would have
        // left that in place, so any record of blocks further on gives the loss away.
        let end = BlockNumber(main.block_count());
        if !main.file().has_segment_for(end)? {
            let map = self.open_map(relation, path, Fork::FreeSpace, options)?;
            let map_reaches_further =
                map.is_some_and(|map| map.block_count() > FreeSpaceMap::locate(end).0.plus(1).0);
            if relation.pages > end.0 || map_reaches_further {
                if options.takes_remains {
                    return Ok(main.reaching(end.plus(1).0));
                }
                let path = main.file().path_of(end);
                return Err(storage_readstream::Error::from(FileError::Missing { path }).into());
            }
        }
        Ok(main.settled(self.directory.is_settled()))
    }

    fn open_map(
        &self,
        relation: &RelationEntry,
        path: &Path,
        fork: Fork,
        options: &ReadOptions,
    ) -> Result<Option<RelationFile>, access_common::Error> {
        let file = (self.directory).fork(&self.pool, path, fork, relation.persistence);
        if !file.has_segment_for(BlockNumber(0))? || (fork != Fork::Init && relation.is_reset) {
            return Ok(None);
        }
        RelationFile::measure(&self.pool, file, options.clone()).map(Some)
    }
}

impl Server for PostgresCatalog {
    fn replication_slots(&self) -> Vec<Result<ReplicationSlot, Error>> {
        self.directory.replication_slots()
    }

    fn prepared_transactions(&self) -> Result<Vec<PreparedTransaction>, Error> {
        let is_here = |(database, _): &(Oid, Oid)| [Oid(0), self.database.oid].contains(database);
        let describe = |prepared: &Prepared| PreparedTransaction {
            name: prepared.name.clone(),
            id: prepared.ids[0],
            locked: (prepared.locked.iter().copied().filter(is_here))
                .map(|(_, relation)| relation)
                .collect(),
        };
        Ok(self
            .directory
            .transactions()
            .prepared()
            .map(describe)
            .collect())
    }

    fn lost_wal(&self) -> Option<Error> {
        self.directory.lost_wal()
    }

    fn has_replayed(&self, relation: &RelationEntry) -> bool {
        let locator = || self.directory.locator(relation.path.as_ref()?);
        (self.directory.recovered().view.as_ref())
            .is_some_and(|view| locator().is_some_and(|it| view.has_changed(it)))
    }

    fn check_startup(&self) -> Startup {
        self.directory.check_startup()
    }

    fn check_connection(&self) -> Result<(), Error> {
        self.directory.require_version_file(&self.database)
    }

    fn shutdown_position(&self) -> Option<LogPosition> {
        (self.directory.recovered().view.is_none() && self.directory.is_settled())
            .then(|| self.directory.moment().position)
    }

    fn read_catalog(
        &self,
        name: &'static str,
        columns: &[&str],
        visit: &mut dyn FnMut(&CatalogRow),
    ) -> Result<(), Error> {
        match self.relation_named("pg_catalog", name) {
            Some(entry) => self
                .named_rows()?
                .read_rows(CatalogId(entry.oid, name), columns, visit),
            None => Ok(()),
        }
    }

    fn types(&self, search_path: &'static [&'static str]) -> Result<TypeResolver<'_>, Error> {
        let types = Types::read(self.named_rows()?, search_path)?;
        Ok(Box::new(move |oid| types.resolve(oid).ok()?.decoded_as))
    }

    fn orphan_files(&self, includes_shared: bool) -> Result<Vec<OrphanFile>, Error> {
        self.find_orphans(includes_shared)
    }
}
