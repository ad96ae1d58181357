//! `scan`.

use std::io::{self, Write};

use engine::{Query, ReadTransaction, Relation, Scan};

use crate::arguments::ScanArguments;
use crate::console::Failure;
use crate::output::{Format, print_rows};
use crate::runner::{Runner, names_of, total_bytes};

pub fn run(runner: &Runner<'_>, arguments: &ScanArguments) -> Result<(), Failure> {
    let mut lookup = runner.look_up(std::slice::from_ref(&arguments.table))?;
    if let Some(error) = lookup.errors.pop() {
        return Err(error.into());
    }
    let snapshot: ReadTransaction<'_> = lookup.databases[0].begin_read();
    let table = snapshot.relation(&arguments.table)?;
    let scan: Scan<'_> = table.scan(&query_of(arguments, runner.flags.allow_inconsistent))?;
    if arguments.sum.is_some() && scan.columns().len() != 1 {
        return Err(Failure::Usage("--sum takes one column".to_owned()));
    }
    let tables: Vec<Relation<'_>> = scan.tables().collect();
    // Rows are printed as they are found, so the warnings have to come first.
    let consistent = runner.warn_of_doubts(&tables, runner.confirm_consistent());
    if let Some(children) = runner.console.or_fail(table.inheritors())
        && !children.is_empty()
    {
        runner.console.warn(format_args!(
            "these are only the rows of {} itself, and not those of the tables that inherit from it: {}",
            table.name(),
            names_of(&children),
        ));
    }
    runner.prewarm(&tables);

    // Only a whole sequential scan knows how far it has to go, and rows on a terminal show progress.
    let prints_rows: bool = !arguments.count && arguments.sum.is_none();
    let reads_all: bool = arguments.index.is_none()
        && arguments.sample.is_none()
        && arguments.limit.is_none()
        && !arguments.backward;
    let shows_bar: bool = reads_all && !(prints_rows && io::IsTerminal::is_terminal(&io::stdout()));
    runner.repeat(|is_last: bool| {
        let mut out: Box<dyn Write> = if is_last {
            Box::new(io::stdout().lock())
        } else {
            Box::new(io::sink())
        };
        let bytes_to_read = || if shows_bar { total_bytes(&tables) } else { 0 };
        let number: Option<String> =
            runner
                .console
                .with_progress(bytes_to_read, || match prints_rows {
                    true => print_rows(
                        &scan,
                        runner.flags.format.unwrap_or(Format::Csv),
                        consistent,
                        &mut out,
                    )
                    .map(|()| None),
                    false if arguments.count => Ok(Some(scan.count()?.to_string())),
                    false => Ok(Some(scan.sum(0)?.unwrap_or_default())),
                })?;
        number
            .iter()
            .try_for_each(|number| writeln!(out, "{number}"))?;
        Ok(out.flush()?)
    })?;

    if consistent && !runner.cluster.state().is_exact() {
        return Err(Failure::Disturbed);
    }
    Ok(())
}

fn query_of(arguments: &ScanArguments, allows_inconsistent: bool) -> Query {
    let mut query: Query = arguments
        .conditions
        .iter()
        .cloned()
        .fold(Query::new(), Query::filter);
    if arguments.count || arguments.sum.is_some() {
        query = query.columns(&arguments.sum);
    } else if !arguments.columns.is_empty() {
        query = query.columns(&arguments.columns);
    }
    query = match (&arguments.index, arguments.sample) {
        (Some(index), _) if arguments.bitmap => query.bitmap(index),
        (Some(index), _) => query.index(index),
        (None, Some(blocks)) => query.sample(blocks, arguments.seed),
        (None, None) => query,
    };
    if arguments.backward {
        query = query.backward();
    }
    if let Some(rows) = arguments.limit {
        query = query.limit(rows);
    }
    if allows_inconsistent {
        query = query.allow_inconsistent();
    }
    query
}
