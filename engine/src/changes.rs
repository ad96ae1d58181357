//! Which transaction changed which table of a PostgreSQL cluster.

use catalog::Oid;
use pgdata::{Change, Target};
use query::names::{self, RelationName};

use crate::{Cluster, Error};

/// Which changes to list. By default, all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChangeFilter {
    /// Only those in the database with this name.
    pub database: Option<String>,
    /// Only those to a table that has this name, or had it then, and to its partitions. It is written as in SQL.
    pub table: Option<String>,
    /// Only those after this moment.
    pub since: Option<Target>,
    /// Only those up to this moment.
    pub until: Option<Target>,
}

/// Why listing stopped.
enum Stop<E> {
    Directory(catalog::Error),
    Visitor(E),
}

impl<E> From<catalog::Error> for Stop<E> {
    fn from(error: catalog::Error) -> Self {
        Self::Directory(error)
    }
}

impl Cluster {
    /// Shows `visit` what each committed transaction in the WAL did to each of a user's tables, in the order of the
    /// commits, up to the moment that is being read. See [`pgdata::DataDirectory::changes`] for where it starts.
    pub fn changes<E: From<Error>>(
        &self,
        filter: &ChangeFilter,
        mut visit: impl FnMut(Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let directory = self.postgres().ok_or_else(|| Error::Folder {
            path: self.databases()[0].directory.clone(),
            reason: "a Millrace database keeps no history of its transactions".to_owned(),
        })?;
        let name = filter
            .table
            .as_deref()
            .map(RelationName::parse)
            .transpose()?;
        let database =
            (name.as_ref().and_then(|it| it.database.as_deref())).or(filter.database.as_deref());
        let present = (filter.table.as_ref()).map(|table| self.tables_named(database, table));
        let tables = present
            .as_ref()
            .and_then(|it| it.as_deref().ok())
            .unwrap_or_default();

        let mut has_matched = false;
        let listed = directory.changes(filter.since.as_ref(), filter.until.as_ref(), |change| {
            let is_named = |name: &RelationName<'_>| {
                (change.table.as_ref())
                    .is_some_and(|(schema, table)| name.can_mean(schema.as_deref(), table))
                    || (tables.iter()).any(|(database, oid)| {
                        *database == change.database && Some(*oid) == change.oid
                    })
            };
            if database.is_some_and(|it| it != change.database)
                || !name.as_ref().is_none_or(is_named)
            {
                return Ok(());
            }
            has_matched = true;
            visit(change).map_err(Stop::Visitor)
        });
        // A name that is neither in the catalogs nor in the WAL is a mistake, and not a table without changes.
        match (listed, present, database) {
            (Err(Stop::Directory(cause)), ..) => {
                Err(Error::from_directory(cause, self.state()).into())
            }
            (Err(Stop::Visitor(error)), ..) => Err(error),
            (_, Some(Err(error @ Error::Name(_))), _) if !has_matched => Err(error.into()),
            (_, _, Some(name)) if !has_matched && self.database_names().all(|it| it != name) => {
                Err(names::unknown_database(name, self.database_names(), self.state()).into())
            }
            _ => Ok(()),
        }
    }

    /// The table that has this name now, or its partitions, each with its database.
    fn tables_named(
        &self,
        database: Option<&str>,
        name: &str,
    ) -> Result<Vec<(String, Oid)>, Error> {
        let mut lookup = self.look_up(database, &[name.to_owned()])?;
        if let Some(error) = lookup.errors.pop() {
            return Err(error);
        }
        let database = &lookup.databases[0];
        let snapshot = database.begin_read();
        let leaves = snapshot.relation(name)?.leaves()?;
        Ok((leaves
            .iter()
            .map(|table| (database.name().to_owned(), table.entry().oid)))
        .collect())
    }
}
