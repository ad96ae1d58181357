//! The text of the commands that are advised.

use query::Relation;

use super::context::Context;
use super::{AdviceKind, Obstacle, quoting};

/// Something to run on a table or one of its indexes.
#[derive(Clone, Copy)]
pub(super) enum Command<'db> {
    /// `forces_truncation` is for a table whose `vacuum_truncate` is off.
    Vacuum {
        forces_truncation: bool,
    },
    VacuumFull,
    Reindex(Relation<'db>),
}

impl Command<'_> {
    pub fn kind(self, context: Context<'_>, table: Relation<'_>) -> AdviceKind {
        match self {
            Self::Vacuum { .. } => AdviceKind::Vacuum,
            Self::VacuumFull => AdviceKind::VacuumFull,
            Self::Reindex(index) if reindexes_concurrently(context, table, index) => {
                AdviceKind::ReindexConcurrently
            }
            Self::Reindex(_) => AdviceKind::Reindex,
        }
    }

    /// Its SQL statements.
    pub fn statements(
        self,
        context: Context<'_>,
        table: Relation<'_>,
    ) -> Result<Vec<String>, Obstacle> {
        if !context.database.allows_connections {
            return Err(Obstacle::NoConnections);
        }
        let name =
            |relation| quoting::for_sql(relation, context.database).ok_or(Obstacle::InexactName);
        Ok(match self {
            // With few dead rows a vacuum would skip the indexes, and so could not remove the line pointers
            // that keep it from truncating.
            Self::Vacuum { forces_truncation } => {
                let truncate = if forces_truncation {
                    ", TRUNCATE ON"
                } else {
                    ""
                };
                vec![format!(
                    "VACUUM (INDEX_CLEANUP ON{truncate}) {};",
                    name(table)?
                )]
            }
            Self::VacuumFull => vec![format!("VACUUM FULL {};", name(table)?)],
            Self::Reindex(index) => {
                let is_concurrent = reindexes_concurrently(context, table, index);
                let manner = if is_concurrent { " CONCURRENTLY" } else { "" };
                let reindex = format!("REINDEX INDEX{manner} {};", name(index)?);
                match (index.index_method())
                    .is_some_and(|it| it.properties().is_sized_by_statistics)
                {
                    true => vec![format!("ANALYZE {};", name(table)?), reindex],
                    false => vec![reindex],
                }
            }
        })
    }
}

/// A server cannot do that for a catalog, or for an exclusion constraint.
pub(super) fn reindexes_concurrently(
    context: Context<'_>,
    table: Relation<'_>,
    index: Relation<'_>,
) -> bool {
    let definition = context.definitions.and_then(|all| all.index(index).ok());
    context.is_postgres && !table.is_system() && definition.is_some_and(|index| !index.is_exclusion)
}
