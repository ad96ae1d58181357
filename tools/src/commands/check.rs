//! `check`: runs the library over the chosen databases or relations.

mod outcome;

use engine::backup::Coverage;
use engine::{
    Database, DirectoryState, ErrorClass, Options, ReadTransaction, Relation, RelationKind,
};
use inspect::{Check, GapKind, Omission, Scope};

use crate::arguments::{CheckArguments, Common};
use crate::console::{Console, Failure};
use crate::runner::{Runner, shortfalls, total_bytes, with_members};
use outcome::{Checked, Outcome};

pub fn run(flags: &Common, console: &Console, arguments: &CheckArguments) -> Result<(), Failure> {
    let coverage = if arguments.relations.is_empty() {
        Coverage::All
    } else {
        Coverage::Opened
    };
    let opened = Runner::open_with(flags, console, |options| {
        for_checking(options);
        options.recovery.backup.will_verify = true;
        options.recovery.backup.will_read_all = coverage == Coverage::All;
    });
    let outcome = match opened {
        Ok(runner) => Outcome {
            checks: match arguments.relations.as_slice() {
                [] => check_databases(&runner, &runner.database_names(arguments.all_databases))?,
                names => check_relations(&runner, names)?,
            },
            backup: (runner.cluster.backup()).map(|backup| inspect::check_backup(backup, coverage)),
            state: runner.cluster.state(),
            outside: runner.cluster.outside_places(),
        },
        Err(Failure::Engine(error)) => {
            let mut options = flags.engine_options();
            options.recovery.backup.will_read_all = true;
            let checked = check_unopened(flags, None, error)?;
            Outcome {
                backup: inspect::check_unopened_backup(&flags.directory()?, &options),
                state: match checked.check.unverified.is_empty() {
                    true => DirectoryState::Consistent,
                    false => DirectoryState::Unrecovered,
                },
                checks: vec![checked],
                outside: Vec::new(),
            }
        }
        Err(failure) => return Err(failure),
    };
    outcome.print(flags.format.unwrap_or_default(), console)
}

/// Lost WAL is a finding, and no reason to leave the rest unchecked.
fn for_checking(options: &mut Options) {
    (options.read_only, options.recovery.allow_inconsistent) = (true, true);
}

/// Opens one database at a time, since a cluster can have thousands.
fn check_databases(runner: &Runner<'_>, names: &[&str]) -> Result<Vec<Checked>, Failure> {
    let open = |name| runner.cluster.database(Some(name));
    if runner.flags.prewarm {
        for database in names.iter().flat_map(|name| open(name)) {
            let snapshot = database.begin_read();
            let tables = (snapshot.relations()).filter(|one| one.kind() != RelationKind::Index);
            runner.prewarm(&tables.collect::<Vec<_>>());
        }
    }
    runner.repeat(|_| {
        // What the databases share is checked with the first that opens.
        let mut scope = Scope::Database;
        let check = |&name| {
            let mut opened = open(name);
            // A running server may have dropped it, or rewritten its catalogs, while the others were checked.
            if opened
                .as_ref()
                .is_err_and(|error| error.class() == ErrorClass::Changed)
            {
                let later = Runner::open_with(runner.flags, runner.console, for_checking)?.cluster;
                if later.database_names().any(|it| it == name) {
                    opened = later.database(Some(name));
                }
            }
            match opened {
                Ok(database) => {
                    let scope = std::mem::replace(&mut scope, Scope::Unshared);
                    Ok(check_one(runner, &database, &database.begin_read(), scope))
                }
                Err(error) if error.class() == ErrorClass::Changed => Ok(Checked {
                    database: Some(name.to_owned()),
                    check: Check::default(),
                    warnings: vec![format!("not verified: {error}")],
                }),
                Err(error) => check_unopened(runner.flags, Some(name.to_owned()), error),
            }
        };
        names.iter().map(check).collect()
    })
}

fn check_relations(runner: &Runner<'_>, names: &[String]) -> Result<Vec<Checked>, Failure> {
    let mut lookup = match runner.look_up(names) {
        Ok(lookup) => lookup,
        Err(engine::Error::Lookup {
            database, cause, ..
        }) => {
            runner.console.fail(&Failure::Unchecked(format!(
                "the named relations were not looked for beyond database {database:?}, which cannot be \
                 read; to pass it over, choose another (-d)"
            )));
            return Ok(vec![check_unopened(runner.flags, Some(database), *cause)?]);
        }
        Err(error) => {
            let database = runner.flags.database().map(str::to_owned);
            return Ok(vec![check_unopened(runner.flags, database, error)?]);
        }
    };
    for error in lookup.errors.drain(..) {
        runner.console.fail(&error.into());
    }
    let mut targets = Vec::new();
    let snapshots: Vec<_> = lookup.databases.iter().map(Database::begin_read).collect();
    for (position, (database, snapshot)) in lookup.databases.iter().zip(&snapshots).enumerate() {
        let named: Vec<_> = (lookup.names_in(position))
            .map(|name| snapshot.relation(name))
            .collect::<Result<_, _>>()?;
        for relation in &named {
            if !relation.kind().has_storage() && !relation.kind().is_partitioned() {
                let reason = format!("{} has no files to check", relation.name());
                runner.console.fail(&Failure::Unchecked(reason));
            }
        }
        runner.prewarm(&named);
        targets.push((database, snapshot, named));
    }
    runner.repeat(|_| {
        let checks = (targets.iter()).map(|(database, snapshot, named)| {
            check_one(runner, database, snapshot, Scope::Relations(named))
        });
        Ok(checks.collect())
    })
}

fn check_one(
    runner: &Runner<'_>,
    database: &Database,
    snapshot: &ReadTransaction<'_>,
    scope: Scope<'_>,
) -> Checked {
    let in_scope = || match scope {
        Scope::Relations(named) => with_members(named),
        _ => snapshot.relations().collect(),
    };
    let check = (runner.console).with_progress(
        || total_bytes(&in_scope()),
        || inspect::check(snapshot, scope),
    );
    Checked {
        database: Some(database.name().to_owned()),
        warnings: suspect_lengths(&check, in_scope()),
        check,
    }
}

/// A file that is shorter than the catalog says is no proof of damage. But it is the only sign of a lost
/// end that nothing points to, or whose links we cannot follow.
fn suspect_lengths(check: &Check, relations: Vec<Relation<'_>>) -> Vec<String> {
    if !check.findings.is_empty() || check.omissions.contains(&Omission::AcrossPages) {
        return Vec::new();
    }
    let unlinked: Vec<_> = (check.gaps.iter())
        .filter(|gap| gap.kind == GapKind::UnknownMethod)
        .map(|gap| &gap.relation)
        .collect();
    let is_suspect = |it: &Relation<'_>| it.kind().holds_rows() || unlinked.contains(&&it.name());
    shortfalls(
        (relations.into_iter().filter(is_suspect))
            .filter(|it| !it.is_reset() && !it.is_in_server_memory()),
    )
}

fn check_unopened(
    flags: &Common,
    database: Option<String>,
    error: engine::Error,
) -> Result<Checked, Failure> {
    let mut options = flags.engine_options();
    for_checking(&mut options);
    Ok(Checked {
        database,
        check: inspect::check_unopened(&flags.directory()?, &options, error),
        warnings: Vec::new(),
    })
}
