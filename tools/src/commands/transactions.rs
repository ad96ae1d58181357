//! `transactions`.

use engine::{Change, ChangeEvent, ChangeFilter, Target};

use crate::arguments::{Common, TransactionsArguments};
use crate::console::{Console, Failure};
use crate::output::{Printer, counted};
use crate::runner::Runner;

const COLUMNS: [&str; 9] = [
    "xid", "time", "lsn", "database", "relation", "inserted", "updated", "deleted", "event",
];

pub fn run(
    flags: &Common,
    console: &Console,
    arguments: &TransactionsArguments,
) -> Result<(), Failure> {
    let runner = Runner::open_with(flags, console, |options| {
        options.read_only = true;
        options.recovery.since = arguments.since.clone();
        // Nothing happens between a backup's end and itself, so its repository's archive is read to the end.
        options.recovery.target.get_or_insert(Target::Latest);
    })?;
    let mut filter = ChangeFilter::default();
    filter.database = runner.flags.database().map(str::to_owned);
    filter.table = arguments.table.clone();
    (filter.since, filter.until) = (arguments.since.clone(), arguments.until.clone());

    let mut printer = Printer::new(
        runner.flags.format.unwrap_or_default(),
        &COLUMNS,
        runner.confirm_consistent(),
    );
    let version = runner.cluster.databases().first().map(|it| it.version);
    let quote =
        |name: &String| version.map_or_else(|| name.clone(), |it| it.quote_identifier(name));
    let mut partial = Vec::new();
    runner.cluster.changes(&filter, |change: Change| {
        partial.extend(change.is_partial.then(|| change.transaction.0.to_string()));
        let relation = change.table.map(|(schema, name)| match schema {
            Some(schema) => format!("{}.{}", quote(&schema), quote(&name)),
            None => name,
        });
        let event = change.event.map(|event| match event {
            ChangeEvent::Truncated => "truncated",
            ChangeEvent::Dropped => "dropped",
        });
        let row = vec![
            change.transaction.0.into(),
            change.time.to_string().into(),
            change.position.to_string().into(),
            change.database.into(),
            relation.into(),
            change.inserted.into(),
            change.updated.into(),
            change.deleted.into(),
            event.into(),
        ];
        printer.push(row).map_err(Failure::from)
    })?;
    partial.dedup();
    if !partial.is_empty() {
        runner.console.warn(format_args!(
            "{} began before the WAL that was read, and may have changed more: {}",
            counted(partial.len(), "transaction"),
            partial.join(", "),
        ));
    }
    Ok(printer.finish()?)
}
