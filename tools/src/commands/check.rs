//! `check`.

use std::io::{self, Write};

use bytesize::ByteSize;
use engine::{Database, DirectoryState, Options, ReadTransaction, Relation};
use inspect::{Check, Finding, Omission, Scope};

use crate::arguments::{CheckArguments, Common};
use crate::console::{Console, Failure};
use crate::output::{Cell, Format, Listing, counted, escape_controls};
use crate::runner::{Runner, total_bytes, with_members};

const COLUMNS: [&str; 5] = ["database", "relation", "file", "block", "problem"];

/// The most indexes that the summary names.
const NAMES_MAX: usize = 5;

/// The check of one database, which has no name if the list of them cannot be read.
type Checked = (Option<String>, Check);

pub fn run(flags: &Common, console: &Console, arguments: &CheckArguments) -> Result<(), Failure> {
    let runner: Runner<'_> = match Runner::open(flags, console) {
        Ok(runner) => runner,
        Err(Failure::Engine(error)) => {
            let check: Check = check_unopened(flags, error)?;
            let is_consistent: bool = check.unverified.is_empty();
            return print(flags, console, vec![(None, check)], is_consistent);
        }
        Err(failure) => return Err(failure),
    };
    let names: Vec<Option<&str>> = match arguments.all_databases {
        true => runner.cluster.database_names().map(Some).collect(),
        false => vec![flags.database()],
    };
    if flags.prewarm {
        prewarm(&runner, &names, arguments);
    }
    let checks: Vec<Checked> = runner.repeat(|is_last: bool| {
        let mut checks: Vec<Checked> = Vec::new();
        let mut scope: Scope<'_> = Scope::Database;
        for &name in &names {
            checks.push(match runner.cluster.database(name) {
                Ok(database) => {
                    let scope: Scope<'_> = std::mem::replace(&mut scope, Scope::Unshared);
                    let check: Check =
                        check_database(&runner, &database, scope, arguments, is_last);
                    (Some(database.name().to_owned()), check)
                }
                Err(error) => (name.map(str::to_owned), check_unopened(flags, error)?),
            });
        }
        Ok(checks)
    })?;
    let state: DirectoryState = runner.cluster.state();
    warn_of_omissions(console, &checks, state);
    print(flags, console, checks, state == DirectoryState::Consistent)
}

fn check_unopened(flags: &Common, error: engine::Error) -> Result<Check, Failure> {
    let options: Options = flags.engine_options();
    Ok(inspect::check_unopened(
        &flags.directory()?,
        &options,
        error,
    ))
}

fn prewarm(runner: &Runner<'_>, databases: &[Option<&str>], arguments: &CheckArguments) {
    for database in databases
        .iter()
        .flat_map(|&name| runner.cluster.database(name))
    {
        let snapshot: ReadTransaction<'_> = database.begin_read();
        let relations: Vec<Relation<'_>> = match arguments.relations.as_slice() {
            [] => snapshot
                .relations()
                .filter(|one| one.kind() != engine::RelationKind::Index)
                .collect(),
            names => names
                .iter()
                .flat_map(|name| snapshot.relation(name))
                .collect(),
        };
        runner.prewarm(&relations);
    }
}

/// Only the last run of several speaks.
fn check_database(
    runner: &Runner<'_>,
    database: &Database,
    whole: Scope<'_>,
    arguments: &CheckArguments,
    is_last: bool,
) -> Check {
    let snapshot: ReadTransaction<'_> = database.begin_read();
    let find = |name: &String| match snapshot.relation(name) {
        found if is_last => runner.console.or_fail(found),
        found => found.ok(),
    };
    let named: Vec<Relation<'_>> = arguments.relations.iter().filter_map(find).collect();
    let scope: Scope<'_> = match arguments.relations.is_empty() {
        true => whole,
        false => Scope::Relations(&named),
    };
    let to_read = || match scope {
        Scope::Relations(named) => total_bytes(&with_members(named)),
        _ => total_bytes(&snapshot.relations().collect::<Vec<Relation<'_>>>()),
    };
    let check: Check = runner
        .console
        .with_progress(to_read, || inspect::check(&snapshot, scope));
    if is_last {
        for relation in &named {
            if relation.path().is_none() && !relation.kind().is_partitioned() {
                let reason: String = format!("{} has no files to check", relation.name());
                runner.console.fail(&Failure::Unchecked(reason));
            }
        }
        // That is no proof, but the only sign of a lost end that nothing points to.
        if check.findings.is_empty() && !check.omissions.contains(&Omission::AcrossPages) {
            let is_suspect = |table: &Relation<'_>| {
                table.kind().holds_rows()
                    && (arguments.relations.is_empty() || named.contains(table))
            };
            runner.warn_of_short(snapshot.relations().filter(is_suspect));
        }
    }
    check
}

fn warn_of_omissions(console: &Console, checks: &[Checked], state: DirectoryState) {
    let situation: &str = match state {
        DirectoryState::Running => "the server is running",
        _ => "the cluster was not shut down cleanly, or is a backup or standby",
    };
    if checks
        .iter()
        .any(|(_, check)| check.omissions.contains(&Omission::AcrossPages))
    {
        console.warn(format_args!(
            "{situation}, so these cross-page checks were left out: {}; \
             for all checks, use a copy that has been recovered and stopped cleanly",
            Omission::AcrossPages
        ));
    }
}

fn print(
    flags: &Common,
    console: &Console,
    checks: Vec<Checked>,
    consistent: bool,
) -> Result<(), Failure> {
    let summary: String = summarize(&checks);
    let (mut damage, mut unverified): (Vec<Vec<Cell>>, Vec<Vec<Cell>>) = Default::default();
    let mut has_result: bool = false;
    for (database, check) in checks {
        has_result |=
            check.relations > 0 || !check.findings.is_empty() || !check.unverified.is_empty();
        let describe = |prefix: &str, finding: Finding| {
            vec![
                database.clone().into(),
                finding.relation.into(),
                finding.file.map(|file| file.display().to_string()).into(),
                finding.block.into(),
                format!("{prefix}{}", finding.problem).into(),
            ]
        };
        for omission in &check.omissions {
            if matches!(omission, Omission::Definitions | Omission::Relations) {
                console.warn(format_args!(
                    "a catalog cannot be read, so these checks were left out: {omission}"
                ));
            }
        }
        damage.extend(check.findings.into_iter().map(|found| describe("", found)));
        unverified.extend(
            check
                .unverified
                .into_iter()
                .map(|found| describe("unverified: ", found)),
        );
        for failure in check.failures {
            console.fail(&failure.into());
        }
    }

    let counts: (usize, usize) = (damage.len(), unverified.len());
    damage.append(&mut unverified);
    let listing: Listing = Listing {
        columns: COLUMNS.to_vec(),
        rows: damage,
        consistent,
        is_report: false,
    };
    let printed: io::Result<()> = match flags.format.unwrap_or_default() {
        Format::Table if !has_result => Ok(()),
        Format::Table if listing.rows.is_empty() => {
            write!(io::stdout(), "No damage found. {summary}")
        }
        Format::Table => {
            (listing.print(Format::Table)).and_then(|()| write!(io::stdout(), "\n{summary}"))
        }
        format => listing.print(format),
    };
    if counts.0 > 0 {
        console.fail(&Failure::Damage(format!(
            "damage found: {}",
            counted(counts.0, "finding")
        )));
    }
    if counts.1 > 0 {
        console.fail(&Failure::Unchecked(format!(
            "{} unverified: such a page may be half written, or one that recovery would replace from WAL",
            counted(counts.1, "finding")
        )));
    }
    Ok(printed?)
}

/// What was read, and what was not judged, for a person.
fn summarize(checks: &[Checked]) -> String {
    let all = || checks.iter().map(|(_, check)| check);
    let relations: u64 = all().map(|check: &Check| check.relations).sum();
    let size: ByteSize = ByteSize(all().map(|check: &Check| check.size_bytes).sum());
    let mut text: String = format!(
        "Checked {}, {size}.\n",
        counted(relations as usize, "relation")
    );
    let omissions = || all().flat_map(|check: &Check| &check.omissions);
    if omissions().any(|omission| *omission == Omission::Checksums) {
        text += "The cluster has no checksums, so a changed byte inside a value can pass unseen.\n";
    }

    let mut unordered: Vec<(bool, &str)> = Vec::new();
    for omission in omissions() {
        if let Omission::KeyOrder {
            index, is_system, ..
        } = omission
        {
            unordered.push((*is_system, index));
        }
    }
    let users = unordered.iter().filter(|(is_system, _)| !is_system);
    let mut names: Vec<String> = users
        .clone()
        .take(NAMES_MAX)
        .map(|(_, name)| escape_controls(name).into_owned())
        .collect();
    let user_count: usize = users.count();
    if user_count > NAMES_MAX {
        names.push(format!("{} more", user_count - NAMES_MAX));
    }
    if unordered.len() > user_count {
        names.push(format!(
            "{} of the catalogs' B-trees",
            unordered.len() - user_count
        ));
    }
    if !names.is_empty() {
        text += &format!(
            "Key order was not checked where only the server knows it: {}.\n",
            names.join(", ")
        );
    }
    text
}
