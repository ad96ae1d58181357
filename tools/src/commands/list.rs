//! `list`.

use engine::{Database, ReadTransaction, Relation};

use crate::arguments::ListArguments;
use crate::console::Failure;
use crate::output::{Cell, Listing};
use crate::runner::Runner;

const COLUMNS: [&str; 6] = [
    "database",
    "relation",
    "kind",
    "access_method",
    "size_bytes",
    "path",
];

pub fn run(runner: &Runner<'_>, arguments: &ListArguments) -> Result<(), Failure> {
    let names: Vec<Option<&str>> = match arguments.all_databases {
        true => runner.cluster.database_names().map(Some).collect(),
        false => vec![runner.flags.database()],
    };
    let (rows, errors) = runner.repeat(|_| {
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        let mut errors: Vec<engine::Error> = Vec::new();
        for &name in &names {
            match runner.cluster.database(name) {
                Ok(database) => {
                    let snapshot: ReadTransaction<'_> = database.begin_read();
                    let listed = snapshot
                        .relations()
                        .filter(|relation| arguments.system || !relation.is_system());
                    rows.extend(listed.map(|relation| describe(&database, &relation, &mut errors)));
                }
                Err(error) if arguments.all_databases => errors.push(error),
                Err(error) => return Err(error.into()),
            }
        }
        Ok((rows, errors))
    })?;
    for error in errors {
        runner.console.fail(&error.into());
    }
    let listing: Listing = Listing {
        columns: COLUMNS.to_vec(),
        rows,
        consistent: runner.confirm_consistent(),
        is_report: false,
    };
    Ok(listing.print(runner.flags.format.unwrap_or_default())?)
}

/// A relation that cannot be measured is still listed, without a size.
fn describe(
    database: &Database,
    relation: &Relation<'_>,
    errors: &mut Vec<engine::Error>,
) -> Vec<Cell> {
    let size: Option<u64> = relation.size_bytes().unwrap_or_else(|error| {
        errors.push(error);
        None
    });
    vec![
        database.name().to_owned().into(),
        relation.name().into(),
        relation.kind().to_string().into(),
        relation.access_method().map(ToString::to_string).into(),
        size.into(),
        relation
            .path()
            .map(|path| path.display().to_string())
            .into(),
    ]
}
