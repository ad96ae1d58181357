//! Where a read transaction's relations come from. The differences between a PostgreSQL directory and a
//! Millrace database end here.

use std::path::Path;

use access_common::{ReadOptions, RelationFile};
use access_heap::Heap;
use hashbrown::HashMap;
use pgdata::{
    Column, DataDirectory, Described, IndexDefinition, Oid, RelationEntry, StorageOptions,
};
use storage_page::BlockNumber;
use storage_readstream::{Fork, PoolFile};

use crate::embedded::Snapshot;
use crate::embedded::catalog::{self, Definition, Settings};

#[derive(Debug)]
pub(crate) enum Source<'db> {
    Postgres(&'db DataDirectory, &'db pgdata::Catalog),
    Millrace(Snapshot<'db>),
}

/// Where one relation's files are.
pub(crate) enum Files<'a> {
    Postgres(&'a pgdata::Catalog, &'a RelationEntry, &'a Path),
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
            Self::Postgres(_, catalog) => Box::new(catalog.indexes_of(table)),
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
            Self::Postgres(catalog, entry, path) => catalog.open_map(entry, path, fork, &options),
            Self::Millrace(Snapshot { embedded, .. }, definition) => {
                let file: PoolFile = embedded.file(definition, fork);
                (file.has_segment_for(BlockNumber(0))?)
                    .then(|| RelationFile::measure(&embedded.pool, file, options))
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

    pub fn descendants(&self, root: Oid) -> Result<Vec<Oid>, pgdata::Error> {
        match self {
            Self::Postgres(schema) => Ok(schema.descendants(root)?.into_iter().collect()),
            Self::Millrace(_) => Ok(Vec::new()),
        }
    }

    pub fn columns(&self, tables: &[Oid]) -> Result<Described<Vec<Column>>, pgdata::Error> {
        let catalog: &catalog::Catalog = match self {
            Self::Postgres(schema) => return schema.columns(tables),
            Self::Millrace(catalog) => catalog,
        };
        let describe =
            |column: &catalog::Column| Column::new(column.name.clone(), column.value_type.clone());
        let tables = tables.iter().filter_map(|&oid| catalog.get(oid));
        Ok(tables
            .map(|table| {
                (
                    table.oid(),
                    Ok(table.columns.iter().map(describe).collect()),
                )
            })
            .collect())
    }

    pub fn indexes(
        &self,
        indexes: &[&RelationEntry],
    ) -> Result<Described<IndexDefinition>, pgdata::Error> {
        let catalog: &catalog::Catalog = match self {
            Self::Postgres(schema) => return schema.indexes(indexes),
            Self::Millrace(catalog) => catalog,
        };
        let describe = |index: &Definition| {
            let positions = index.columns.iter().map(|column| column.position);
            let is_unique: bool = matches!(index.settings, Settings::Btree { is_unique: true });
            IndexDefinition::new(positions.zip(index.key_types()), is_unique)
        };
        let indexes = indexes.iter().filter_map(|index| catalog.get(index.oid));
        Ok(indexes
            .map(|index| (index.oid(), Ok(describe(index))))
            .collect())
    }

    /// Spares PostgreSQL's catalogs a second pass for `columns`.
    pub fn indexes_given(
        &self,
        indexes: &[&RelationEntry],
        columns: &Described<Vec<Column>>,
    ) -> Result<Described<IndexDefinition>, pgdata::Error> {
        match self {
            Self::Postgres(schema) => schema.indexes_given(indexes, columns),
            Self::Millrace(_) => self.indexes(indexes),
        }
    }

    pub fn partitions(&self) -> Result<Vec<(Oid, Oid)>, pgdata::Error> {
        match self {
            Self::Postgres(schema) => schema.partitions(),
            Self::Millrace(_) => Ok(Vec::new()),
        }
    }

    pub fn storage_options(&self) -> Result<HashMap<Oid, StorageOptions>, pgdata::Error> {
        let catalog: &catalog::Catalog = match self {
            Self::Postgres(schema) => return schema.storage_options(),
            Self::Millrace(catalog) => catalog,
        };
        let describe = |settings: &Settings| {
            let mut options: StorageOptions = StorageOptions::default();
            match settings {
                Settings::Heap { fillfactor } => options.fillfactor = Some(*fillfactor),
                Settings::Bloom(shape) => options.length = Some(shape.signature_bits),
                _ => {}
            }
            options
        };
        Ok((catalog.definitions())
            .map(|found| (found.oid(), describe(&found.settings)))
            .collect())
    }
}

/// All the answers, or the first error among them.
pub(crate) fn all_of<T>(described: Described<T>) -> Result<HashMap<Oid, T>, pgdata::Error> {
    (described.into_iter())
        .map(|(oid, answer)| Ok((oid, answer?)))
        .collect()
}
