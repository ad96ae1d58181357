//! Where a read transaction's relations come from. The differences between a PostgreSQL directory and a
//! Millrace database end here.

use std::path::PathBuf;

use access_common::{ReadOptions, RelationFile};
use access_heap::Heap;
use hashbrown::HashMap;
use pgdata::{Column, DataDirectory, IndexDefinition, Oid, RelationEntry};
use storage_page::BlockNumber;
use storage_readstream::{Fork, PoolFile};

use crate::embedded::Snapshot;
use crate::embedded::catalog::{self, Definition};

#[derive(Debug)]
pub(crate) enum Source<'db> {
    Postgres(&'db DataDirectory, &'db pgdata::Catalog),
    Millrace(Snapshot<'db>),
}

/// Where one relation's files are.
pub(crate) enum Files<'a> {
    Postgres(&'a pgdata::Catalog, &'a RelationEntry, PathBuf),
    Millrace(&'a Snapshot<'a>, &'a Definition),
}

/// What it takes to read rows.
pub(crate) enum Schema<'a> {
    Postgres(Box<pgdata::Schema<'a>>),
    Millrace(&'a catalog::Catalog),
}

type Entries<'a> = Box<dyn Iterator<Item = &'a RelationEntry> + 'a>;

impl Source<'_> {
    pub fn entries(&self) -> Entries<'_> {
        match self {
            Self::Postgres(_, catalog) => Box::new(catalog.relations().iter()),
            Self::Millrace(snapshot) => {
                Box::new(snapshot.catalog.definitions().map(|found| &found.entry))
            }
        }
    }

    pub fn entry(&self, oid: Oid) -> Option<&RelationEntry> {
        match self {
            Self::Postgres(_, catalog) => catalog.relation(oid),
            Self::Millrace(snapshot) => snapshot.catalog.get(oid).map(|found| &found.entry),
        }
    }

    /// A shortcut to the relation with exactly this name. It may find nothing even so.
    pub fn named(&self, schema: &str, name: &str) -> Option<&RelationEntry> {
        match self {
            Self::Postgres(..) => None,
            Self::Millrace(snapshot) => (snapshot
                .catalog
                .named(&(schema.to_owned(), name.to_owned())))
            .map(|found| &found.entry),
        }
    }

    pub fn indexes_of(&self, table: Oid) -> Entries<'_> {
        match self {
            Self::Postgres(..) => Box::new(
                self.entries()
                    .filter(move |index| index.indexed_table == Some(table)),
            ),
            Self::Millrace(snapshot) => {
                Box::new(snapshot.catalog.indexes_of(table).map(|found| &found.entry))
            }
        }
    }

    /// `None` for a relation that has no files.
    pub fn locate<'a>(
        &'a self,
        entry: &'a RelationEntry,
    ) -> Result<Option<Files<'a>>, pgdata::Error> {
        Ok(match self {
            Self::Postgres(_, catalog) => catalog
                .locate(entry)?
                .map(|path| Files::Postgres(catalog, entry, path)),
            Self::Millrace(snapshot) => {
                (snapshot.catalog.get(entry.oid)).map(|found| Files::Millrace(snapshot, found))
            }
        })
    }

    pub fn heap(&self, main: RelationFile) -> Heap {
        match self {
            Self::Postgres(directory, _) => directory.heap(main),
            Self::Millrace(snapshot) => Heap::new(main, snapshot.status.clone()),
        }
    }

    pub fn schema(&self) -> Result<Schema<'_>, pgdata::Error> {
        Ok(match self {
            Self::Postgres(_, catalog) => Schema::Postgres(Box::new(catalog.schema()?)),
            Self::Millrace(snapshot) => Schema::Millrace(&snapshot.catalog),
        })
    }
}

impl Files<'_> {
    pub fn open_main(&self, options: ReadOptions) -> Result<RelationFile, access_common::Error> {
        match self {
            Self::Postgres(catalog, entry, path) => catalog.open_main(entry, path, &options),
            Self::Millrace(snapshot, definition) => {
                snapshot.embedded.open_main(definition, options)
            }
        }
    }

    pub fn open_map(
        &self,
        fork: Fork,
        options: ReadOptions,
    ) -> Result<Option<RelationFile>, access_common::Error> {
        match self {
            Self::Postgres(catalog, _, path) => catalog.open_map(path, fork, &options),
            Self::Millrace(Snapshot { embedded, .. }, definition) => {
                let file: PoolFile = embedded.file(definition, fork);
                (file.has_segment_for(BlockNumber(0))?)
                    .then(|| RelationFile::open(&embedded.pool, file, options))
                    .transpose()
            }
        }
    }
}

impl Schema<'_> {
    pub fn leaf_partitions(&self, root: Oid) -> Result<Vec<Oid>, pgdata::Error> {
        match self {
            Self::Postgres(schema) => schema.leaf_partitions(root),
            Self::Millrace(_) => Ok(vec![root]),
        }
    }

    pub fn columns(&self, tables: &[Oid]) -> Result<HashMap<Oid, Vec<Column>>, pgdata::Error> {
        let catalog: &catalog::Catalog = match self {
            Self::Postgres(schema) => return schema.columns(tables),
            Self::Millrace(catalog) => catalog,
        };
        let describe =
            |column: &catalog::Column| Column::new(column.name.clone(), column.value_type.clone());
        let tables = tables.iter().filter_map(|&oid| catalog.get(oid));
        Ok(tables
            .map(|table| (table.oid(), table.columns.iter().map(describe).collect()))
            .collect())
    }

    pub fn index(
        &self,
        index: &RelationEntry,
        table_columns: &[Column],
    ) -> Result<IndexDefinition, pgdata::Error> {
        match self {
            Self::Postgres(schema) => schema.index(index, table_columns),
            Self::Millrace(catalog) => Ok(IndexDefinition::new(
                catalog.get(index.oid).into_iter().flat_map(|index| {
                    index
                        .columns
                        .iter()
                        .map(|column| column.position)
                        .zip(index.key_types())
                }),
            )),
        }
    }
}
