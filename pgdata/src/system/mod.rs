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
mod forks;
mod orphans;
mod relation_map;
mod relations;
mod rows;

use std::sync::OnceLock;

use access_common::ReadOptions;
use catalog::{
    Catalog, Constraint, DatabaseEntry, Descriptions, Entries, Error, Oid, RelationEntry,
};
use hashbrown::HashMap;
use storage_readstream::BufferPool;

pub(crate) use databases::{ENCODING, PG_DATABASE};
pub(crate) use relation_map::parse as parse_relation_map;
pub(crate) use relations::{PG_CLASS, PG_INDEX, PG_NAMESPACE, name_of};
pub(crate) use rows::{CatalogId, CatalogReader, FixedRow};

use crate::DataDirectory;
use crate::schema::{self, BuiltinColumns, NamedRows};

/// The relations of one database, as they were when it was read.
#[derive(Debug)]
pub struct PostgresCatalog {
    directory: DataDirectory,
    pool: BufferPool,
    options: ReadOptions,
    database: DatabaseEntry,
    relations: Vec<RelationEntry>,
    positions: HashMap<Oid, usize>,
    /// The positions of each table's indexes.
    indexes: HashMap<Oid, Vec<usize>>,
    builtin_columns: OnceLock<BuiltinColumns>,
}

impl Catalog for PostgresCatalog {
    fn database(&self) -> &DatabaseEntry {
        &self.database
    }

    fn relations(&self) -> Entries<'_> {
        Box::new(self.relations.iter())
    }

    fn relation(&self, oid: Oid) -> Option<&RelationEntry> {
        Some(&self.relations[*self.positions.get(&oid)?])
    }

    fn relation_named(&self, schema: &str, name: &str) -> Option<&RelationEntry> {
        let position = (self.relations)
            .binary_search_by_key(&(schema, name), |entry| (&entry.schema, &entry.name));
        Some(&self.relations[position.ok()?])
    }

    fn indexes_of(&self, table: Oid) -> Entries<'_> {
        let positions = self.indexes.get(&table).into_iter().flatten();
        Box::new(positions.map(|&position| &self.relations[position]))
    }

    fn describe(&self, relations: &[&RelationEntry]) -> Result<Descriptions, Error> {
        schema::describe(self.named_rows()?, relations)
    }

    fn inheritance(&self) -> Result<Vec<(Oid, Oid)>, Error> {
        schema::inheritance(&self.named_rows()?)
    }

    fn constraints(&self) -> Result<Vec<Constraint>, Error> {
        schema::constraints(&self.named_rows()?)
    }
}

impl PostgresCatalog {
    fn reader(&self) -> CatalogReader<'_> {
        CatalogReader {
            directory: &self.directory,
            pool: &self.pool,
            options: &self.options,
        }
    }

    fn named_rows(&self) -> Result<NamedRows<'_>, Error> {
        let columns = match self.builtin_columns.get() {
            Some(columns) => columns,
            None => {
                let columns = NamedRows::bootstrap(self, self.reader())?;
                self.builtin_columns.get_or_init(|| columns)
            }
        };
        Ok(NamedRows::new(self, self.reader(), columns))
    }
}
