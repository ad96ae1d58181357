//! The text of the commands that are advised.

use engine::physical::RebuildCatalog;
use engine::{AccessMethod, Relation};

use super::{AdviceKind, Context, Obstacle, quoting};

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

    /// Its SQL statements, or the one shell command for a Millrace database.
    pub fn statements(
        self,
        context: Context<'_>,
        table: Relation<'_>,
    ) -> Result<Vec<String>, Obstacle> {
        if !context.is_postgres {
            let flag = if matches!(self, Self::VacuumFull) {
                " --full"
            } else {
                ""
            };
            return Ok(vec![format!(
                "tools vacuum{flag} {}",
                quoting::for_shell(table)
            )]);
        }
        let catalog: &RebuildCatalog = context.catalog.ok_or(Obstacle::Unreadable)?;
        if !catalog.allows_connections {
            return Err(Obstacle::NoConnections);
        }
        let name = |relation| quoting::for_sql(relation, catalog).ok_or(Obstacle::InexactName);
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
                match index.access_method() {
                    // It takes its number of buckets from the table's statistics.
                    Some(AccessMethod::Hash) => vec![format!("ANALYZE {};", name(table)?), reindex],
                    _ => vec![reindex],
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
