//! The system catalogs, which are ordinary tables that describe all tables, themselves included.
//!
//! The circle is broken by the relation maps, which say where the first few catalogs lie:
//!
//! 1. The map in `global` locates `pg_database`, which gives a database's default directory.
//! 2. The map there locates `pg_class`, which locates everything else.
//!
//! Catalogs are found by OID, never by name, and only committed rows count: aborted and prepared
//! DDL leaves convincing ones behind.

mod databases;
mod entry;
mod oid;
mod relation_map;
mod relations;
mod rows;

use std::path::{Path, PathBuf};

use access_common::write::FreeSpaceMap;
use access_common::{ReadOptions, RelationFile};
use hashbrown::HashMap;
use storage_page::BlockNumber;
use storage_readstream::{BufferPool, FileError, Fork, PoolFile};

pub use databases::DatabaseEntry;
pub(crate) use databases::PG_DATABASE;
pub use entry::{AccessMethod, Persistence, RelationEntry, RelationKind};
pub use oid::Oid;
pub(crate) use relations::{PG_CLASS, PG_INDEX, missing};
pub(crate) use rows::{CatalogId, CatalogReader, FixedRow};

use crate::{DataDirectory, Error};

/// The relations of one database, as they were when it was read.
#[derive(Debug)]
pub struct Catalog {
    directory: DataDirectory,
    pool: BufferPool,
    options: ReadOptions,
    pub(crate) database: DatabaseEntry,
    relations: Vec<RelationEntry>,
    positions: HashMap<Oid, usize>,
    /// The positions of each table's indexes.
    indexes: HashMap<Oid, Vec<usize>>,
}

impl Catalog {
    /// Every relation, ordered by schema and name.
    pub fn relations(&self) -> &[RelationEntry] {
        &self.relations
    }

    /// The relation with this OID.
    pub fn relation(&self, oid: Oid) -> Option<&RelationEntry> {
        Some(&self.relations[*self.positions.get(&oid)?])
    }

    /// A table's indexes, ordered by name.
    pub fn indexes_of(&self, table: Oid) -> impl Iterator<Item = &RelationEntry> {
        let positions = self.indexes.get(&table).into_iter().flatten();
        positions.map(|&position: &usize| &self.relations[position])
    }

    /// Opens a relation's main fork, with the pool and options that the catalog was read with. `None`
    /// for relations without files, and for temporary ones. One that [is reset](Self::is_reset) opens as
    /// recovery would leave it.
    pub fn open(&self, relation: &RelationEntry) -> Result<Option<RelationFile>, Error> {
        let Some(path) = self.locate(relation)? else {
            return Ok(None);
        };
        let blame = |cause: access_common::Error| Error::Relation {
            name: format!("{}.{}", relation.schema, relation.name),
            cause,
        };
        (self.open_main(relation, path, &self.options).map(Some)).map_err(blame)
    }

    /// Whether `relation` is unlogged, and recovery would replace it with its empty init fork. Backups and
    /// standbys have only that fork.
    pub fn is_reset(&self, relation: &RelationEntry) -> bool {
        let has = |fork: Fork| {
            (relation.path.as_deref()).is_some_and(|path| fork.path(&self.resolve(path)).exists())
        };
        relation.persistence == Persistence::Unlogged
            && !self.directory.was_consistent()
            && has(Fork::Init)
            && (self.directory.awaits_recovery() || !has(Fork::Main))
    }

    /// The full path of a [relation's file](RelationEntry::path).
    pub fn resolve(&self, path: &Path) -> PathBuf {
        self.directory.places().resolve(path)
    }

    /// Where a relation's files start, relative to the root, or an error if its tablespace is not there.
    /// `None` for relations without files, and for temporary ones.
    pub fn locate<'a>(&self, relation: &'a RelationEntry) -> Result<Option<&'a Path>, Error> {
        if relation.path.is_some() {
            self.directory.require_tablespace(relation.tablespace)?;
        }
        Ok(relation.path.as_deref())
    }

    /// Opens and measures the main fork of `relation`, which [`Self::locate`] found at `path`.
    pub fn open_main(
        &self,
        relation: &RelationEntry,
        path: &Path,
        options: &ReadOptions,
    ) -> Result<RelationFile, access_common::Error> {
        let fork = match self.is_reset(relation) {
            true => Fork::Init,
            false => Fork::Main,
        };
        let file = (self.directory).fork(&self.pool, path, fork, relation.persistence);
        let main = RelationFile::measure(&self.pool, file, options.clone())?;

        // A fork that ends exactly with a segment may have lost the next one. Truncation would have
        // left that in place, so any record of blocks further on gives the loss away.
        let end: BlockNumber = BlockNumber(main.block_count());
        if !main.file().has_segment_for(end)? {
            let map = self.open_map(relation, path, Fork::FreeSpace, options)?;
            let map_reaches_further: bool =
                map.is_some_and(|map| map.block_count() > FreeSpaceMap::locate(end).0.plus(1).0);
            if relation.pages > end.0 || map_reaches_further {
                let path: PathBuf = main.file().path_of(end);
                return Err(storage_readstream::Error::from(FileError::Missing { path }).into());
            }
        }
        Ok(main.settled(self.directory.was_consistent()))
    }

    /// Opens and measures a fork that a relation need not have.
    pub fn open_map(
        &self,
        relation: &RelationEntry,
        path: &Path,
        fork: Fork,
        options: &ReadOptions,
    ) -> Result<Option<RelationFile>, access_common::Error> {
        let file: PoolFile = (self.directory).fork(&self.pool, path, fork, relation.persistence);
        if !file.has_segment_for(BlockNumber(0))? || (fork != Fork::Init && self.is_reset(relation))
        {
            return Ok(None);
        }
        RelationFile::measure(&self.pool, file, options.clone()).map(Some)
    }

    pub(crate) fn reader(&self) -> CatalogReader<'_> {
        CatalogReader {
            directory: &self.directory,
            pool: &self.pool,
            options: &self.options,
        }
    }

    /// Where a catalog lies, relative to the root.
    pub(crate) fn path_of(&self, catalog: CatalogId) -> Result<&Path, Error> {
        (self
            .relation(catalog.0)
            .and_then(|entry| entry.path.as_deref()))
        .ok_or_else(|| missing(catalog.1, catalog.0))
    }
}
