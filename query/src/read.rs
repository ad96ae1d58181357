//! Read transactions, and finding relations.

use std::sync::Arc;
use std::sync::OnceLock;

use catalog::{Catalog, Oid};
use storage_readstream::ResourceOwner;

use crate::scan::FirstKeyed;
use crate::{Error, FromRow, Query, ReadSettings, Relation, Scan, names};

/// A database as it was at one moment, for as long as this lives. Threads can share it.
///
/// It never waits for a writer. It does keep vacuum from removing what it can see.
#[derive(Debug)]
pub struct ReadTransaction<'db> {
    catalog: Arc<dyn Catalog + 'db>,
    settings: &'db ReadSettings,
    /// The first table that a row was sought in by its key. Most transactions have no other.
    pub(crate) first_keyed: OnceLock<FirstKeyed>,
}

impl<'db> ReadTransaction<'db> {
    /// Reads the relations of `catalog`.
    pub fn new(catalog: Arc<dyn Catalog + 'db>, settings: &'db ReadSettings) -> Self {
        Self {
            catalog,
            settings,
            first_keyed: OnceLock::new(),
        }
    }

    /// Every relation, catalogs included, ordered by schema and name.
    pub fn relations(&self) -> impl Iterator<Item = Relation<'_>> {
        (self.catalog.relations()).map(|entry| Relation::new(self, entry))
    }

    /// Finds a relation by its name as SQL writes it: `orders`, `sales.orders` or `"Mixed.Case"`.
    ///
    /// A name without a schema means the relation in `public`, or else the only one of that name.
    pub fn relation(&self, name: &str) -> Result<Relation<'_>, Error> {
        names::resolve(self, name)
    }

    /// The relation with this OID, which the catalogs should have.
    pub fn relation_by_oid(&self, oid: Oid) -> Result<Relation<'_>, Error> {
        let missing = || self.failure(catalog::Error::missing("relation", oid));
        Ok(Relation::new(
            self,
            self.catalog.relation(oid).ok_or_else(missing)?,
        ))
    }

    /// Prepares a scan of the table with this name. See [`Relation::scan`].
    pub fn scan(&self, table: &str, query: &Query) -> Result<Scan<'_>, Error> {
        self.relation(table)?.scan(query)
    }

    /// All the rows of such a scan, as tuples. To take one at a time, use [`Self::scan`].
    pub fn select<T: FromRow>(&self, table: &str, query: &Query) -> Result<Vec<T>, Error> {
        self.relation(table)?.select(query)
    }

    /// A resource owner, which a thread needs in order to read [`Rows`](crate::Rows).
    pub fn owner(&self) -> ResourceOwner {
        ResourceOwner::new(&self.settings.pool, "rows")
    }

    /// What it reads.
    #[inline]
    pub fn catalog(&self) -> &(dyn Catalog + 'db) {
        &*self.catalog
    }

    /// How it reads.
    pub fn settings(&self) -> &'db ReadSettings {
        self.settings
    }

    /// What an error of its catalog means.
    pub fn failure(&self, cause: catalog::Error) -> Error {
        Error::from_directory(cause, self.catalog.state())
    }
}
