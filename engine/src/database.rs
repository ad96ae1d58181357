//! One database, and finding its relations.

use std::path::Path;

use pgdata::{Catalog, DatabaseEntry, Oid, RelationEntry};
use storage_readstream::ResourceOwner;

use crate::{Cluster, Error, Options, Relation, names};

/// An open database. It can be shared between threads.
///
/// The catalogs are read once and pages are cached, so a database opened on a running cluster does
/// not follow later changes: open it again.
#[derive(Debug)]
pub struct Database {
    cluster: Cluster,
    pub(crate) entry: DatabaseEntry,
    pub(crate) catalog: Catalog,
}

impl Database {
    /// Opens the database that `options` name in a PostgreSQL data directory, read-only.
    pub fn open(path: impl AsRef<Path>, options: Options) -> Result<Self, Error> {
        let name: Option<String> = options.database.clone();
        Cluster::open(path, options)?.database(name.as_deref())
    }

    pub(crate) fn load(cluster: Cluster, entry: DatabaseEntry) -> Result<Self, Error> {
        let catalog: Catalog = (cluster.0.directory)
            .catalog(cluster.pool(), &cluster.0.options.for_method(None), &entry)
            .map_err(|cause| cluster.directory_error(cause))?;
        Ok(Self {
            cluster,
            entry,
            catalog,
        })
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// The data directory that it is in.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Every relation, catalogs included, ordered by schema and name.
    pub fn relations(&self) -> impl Iterator<Item = Relation<'_>> {
        self.catalog
            .relations()
            .iter()
            .map(|entry: &RelationEntry| Relation::new(self, entry))
    }

    /// Finds a relation by its name as SQL writes it: `orders`, `sales.orders` or `"Mixed.Case"`.
    ///
    /// A name without a schema means the relation in `public`, or else the only one of that name.
    pub fn relation(&self, name: &str) -> Result<Relation<'_>, Error> {
        names::resolve(self, name)
    }

    /// A resource owner, which a thread needs in order to read [`Rows`](crate::Rows).
    pub fn owner(&self) -> ResourceOwner {
        ResourceOwner::new(self.cluster.pool(), "rows")
    }

    pub(crate) fn relation_by_oid(&self, oid: Oid) -> Result<Relation<'_>, Error> {
        let missing = || pgdata::Error::MissingEntry {
            what: format!("relation {oid}"),
        };
        let entry: Option<&RelationEntry> = self.catalog.relation(oid);
        Ok(Relation::new(
            self,
            entry.ok_or_else(|| self.cluster.directory_error(missing()))?,
        ))
    }
}
