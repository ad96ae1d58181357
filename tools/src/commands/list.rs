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
    let names = runner.database_names(arguments.all_databases);
    let (rows, errors) = runner.repeat(|_| {
        let mut rows: Vec<Vec<Cell>> = Vec::new();
        let mut errors: Vec<Failure> = Vec::new();
        for &name in &names {
            let mut fail = |cause| {
                let place = match names.len() {
                    1 => String::new(),
                    _ => format!("database {name:?}: "),
                };
                errors.push(Failure::Placed { place, cause });
            };
            match runner.cluster.database(Some(name)) {
                Ok(database) => {
                    let snapshot: ReadTransaction<'_> = database.begin_read();
                    let listed = snapshot
                        .relations()
                        .filter(|relation| arguments.system || !relation.is_system());
                    rows.extend(listed.map(|relation| describe(&database, &relation, &mut fail)));
                }
                Err(error) if names.len() > 1 => fail(error),
                Err(error) => return Err(error.into()),
            }
        }
        Ok((rows, errors))
    })?;
    for error in errors {
        runner.console.fail(&error);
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
    fail: &mut impl FnMut(engine::Error),
) -> Vec<Cell> {
    let size: Option<u64> = relation.size_bytes().unwrap_or_else(|error| {
        fail(error);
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
