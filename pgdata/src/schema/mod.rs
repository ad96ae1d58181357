//! What it takes to read a table's rows: its columns, their types, and its indexes' definitions.

mod collations;
mod columns;
mod indexes;
mod named_rows;
mod options;
mod partitions;
mod types;

use hashbrown::HashMap;
use storage_page::PageFault;

pub use collations::Collation;
pub use columns::{Column, Generation};
pub use indexes::{IndexDefinition, IndexKey};
pub use options::StorageOptions;
pub use types::ColumnType;

use crate::catalog::CatalogId;
use crate::{Catalog, Error, Oid};
use named_rows::{Cell, NamedRows};
use types::Types;

const PG_ATTRIBUTE: CatalogId = CatalogId(Oid(1249), "pg_attribute");

const BAD_LAYOUT: PageFault =
    PageFault::Content("a catalog row has an impossible length or alignment");

/// An answer for each relation asked about. One that the catalogs get wrong does not spoil the others.
pub type Described<T> = HashMap<Oid, Result<T, Error>>;

/// The types and collations of a database, and the means to describe its tables.
#[derive(Debug)]
pub struct Schema<'a> {
    rows: NamedRows<'a>,
    types: Types,
    collations: HashMap<Oid, Collation>,
}

impl Catalog {
    /// Reads the database's types and collations.
    pub fn schema(&self) -> Result<Schema<'_>, Error> {
        let rows: NamedRows<'_> = NamedRows::bootstrap(self)?;
        Ok(Schema {
            types: Types::read(&rows)?,
            collations: collations::read_all(&rows)?,
            rows,
        })
    }
}
