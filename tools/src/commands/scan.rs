//! `scan`.

use std::io::{self, IsTerminal, Write};

use engine::backup::BackupKind;
use engine::{OnLoss, Query, ReadTransaction, Relation, Target};

use crate::arguments::{RowChoice, ScanArguments};
use crate::console::Failure;
use crate::output::{Format, print_rows};
use crate::runner::{Runner, names_of, total_bytes};

pub fn run(runner: &Runner<'_>, arguments: &ScanArguments) -> Result<(), Failure> {
    let format = runner.flags.format.unwrap_or(Format::Csv);
    let prints_rows = !arguments.count && arguments.sum.is_none();
    if prints_rows
        && matches!(format, Format::Parquet | Format::Arrow)
        && io::stdout().is_terminal()
    {
        return Err(Failure::Usage(
            "Parquet and Arrow are not for a terminal: send them to a file or a pipe".to_owned(),
        ));
    }
    let query = query_of(
        arguments,
        chosen_rows(runner, &arguments.choice)?.exclude(&arguments.choice.exclude),
    );
    let on_loss = |loss| runner.console.lose(loss);
    let mut lookup = runner.look_up(std::slice::from_ref(&arguments.table))?;
    if let Some(error) = lookup.errors.pop() {
        return Err(error.into());
    }
    let snapshot: ReadTransaction<'_> = lookup.databases[0].begin_read();
    let table = snapshot.relation(&arguments.table)?;
    let scan = table.scan(&query)?.reporting(OnLoss(&on_loss));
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
    let reads_all: bool = arguments.index.is_none()
        && arguments.sample.is_none()
        && arguments.limit.is_none()
        && arguments.choice.part.is_none()
        && !arguments.backward;
    let shows_bar: bool = reads_all && !(prints_rows && io::stdout().is_terminal());
    runner.repeat(|is_last: bool| {
        let mut out: Box<dyn Write + Send> = if is_last {
            Box::new(io::stdout())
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
                        format,
                        &arguments.choice.as_text,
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

    runner.require_undisturbed(consistent)
}

/// A query that heeds the flags which `scan` and `export` share, other than those that name columns.
pub fn chosen_rows(runner: &Runner<'_>, choice: &RowChoice) -> Result<Query, Failure> {
    let (flags, mut query) = (runner.flags, Query::new().sequential());
    if let Some(share) = choice.part {
        let is_repository = runner
            .cluster
            .backup()
            .is_some_and(|it| matches!(it.kind(), BackupKind::PgBackRest(_)));
        let may_move = match &flags.at {
            Some(Target::Latest) => is_repository || !flags.archives.is_empty(),
            Some(_) => false,
            None => !flags.archives.is_empty() || (is_repository && flags.set.is_none()),
        };
        if may_move {
            let message = "--part needs a fixed --at, or a repository's --set: an archive grows, and so each part could read another moment";
            return Err(Failure::Usage(message.to_owned()));
        }
        query = query.share(share);
    }
    if choice.salvage {
        query = query.salvage();
    }
    Ok(if flags.allow_inconsistent {
        query.allow_inconsistent()
    } else {
        query
    })
}

fn query_of(arguments: &ScanArguments, query: Query) -> Query {
    let mut query = arguments
        .conditions
        .iter()
        .cloned()
        .fold(query, Query::filter);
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
    if arguments.deleted {
        query = query.deleted();
    }
    query
}
