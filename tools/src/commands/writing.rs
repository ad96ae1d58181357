//! The commands that change a Millrace database. Each is one transaction, followed by a checkpoint.

use std::path::Path;

use engine::value::ToValue;
use engine::{Database, NewIndex, NewTable, Query, Table, Vacuum, Vacuumed, WriteTransaction};

use crate::arguments::{
    Assignment, ChosenRows, Common, CreateIndexArguments, Method, VacuumArguments, WritingCommand,
};
use crate::console::{Console, Failure};
use crate::destination::create_folder;
use crate::load;
use crate::output::{Cell, Listing};
use crate::runner::Runner;

pub fn init(flags: &Common) -> Result<(), Failure> {
    Ok(Database::create(flags.directory()?, flags.engine_options())?.close()?)
}

pub fn backup(runner: &Runner<'_>, to: &Path) -> Result<(), Failure> {
    if runner.cluster.is_postgres() {
        return Err(Failure::Usage(
            "backup is for Millrace databases; for PostgreSQL's, use dump or pg_basebackup"
                .to_owned(),
        ));
    }
    let folder = create_folder(to, &runner.flags.directory()?).map_err(|cause| Failure::Copy {
        path: to.to_owned(),
        cause,
    })?;
    Ok(runner.database()?.backup(folder)?)
}

pub fn run(flags: &Common, console: &Console, command: &WritingCommand) -> Result<(), Failure> {
    if flags.repeat.get() > 1 {
        return Err(Failure::Usage(
            "--repeat is for commands that only read".to_owned(),
        ));
    }
    let runner: Runner<'_> = Runner::open_writable(flags, console)?;
    let database: Database = runner.database()?;
    if let Some(name) = table_read_by(command) {
        // The command itself says what is wrong with the name.
        runner.prewarm(database.begin_read().relation(name).ok().as_slice());
    }
    let listing: Option<Listing> = runner.repeat(|_| change(&database, &runner, command))?;
    drop(runner);
    database.close().map_err(Failure::Unclosed)?;
    listing.map_or(Ok(()), |listing| {
        (listing.print(flags.format.unwrap_or_default())).map_err(Failure::Unreported)
    })
}

fn table_read_by(command: &WritingCommand) -> Option<&str> {
    match command {
        WritingCommand::CreateIndex(index) => Some(&index.on),
        WritingCommand::Update { rows, .. } | WritingCommand::Delete(rows) => Some(&rows.table),
        WritingCommand::Vacuum(vacuum) => vacuum.table.as_deref(),
        _ => None,
    }
}

fn change(
    database: &Database,
    runner: &Runner<'_>,
    command: &WritingCommand,
) -> Result<Option<Listing>, Failure> {
    let define = |work: &dyn Fn(&WriteTransaction<'_>) -> Result<(), engine::Error>| {
        let transaction: WriteTransaction<'_> = database.begin_write()?;
        work(&transaction)?;
        transaction.commit()?;
        Ok(None)
    };
    match command {
        WritingCommand::CreateTable(table) => define(&|transaction| {
            let new: NewTable = NewTable::new(&table.columns).fillfactor(table.fillfactor);
            transaction.create_table(&table.name, new).map(drop)
        }),
        WritingCommand::CreateIndex(index) => define(&|transaction| {
            transaction.create_index(&index.name, &index.on, new_index(index))
        }),
        WritingCommand::Alter { relation, change } => define(&|transaction| {
            change
                .add_column
                .iter()
                .try_for_each(|it| transaction.add_column(relation, it))?;
            change
                .drop_column
                .iter()
                .try_for_each(|it| transaction.drop_column(relation, it))?;
            change
                .rename_column
                .chunks(2)
                .try_for_each(|it| transaction.rename_column(relation, &it[0], &it[1]))?;
            change
                .rename_to
                .iter()
                .try_for_each(|it| transaction.rename_relation(relation, it))
        }),
        WritingCommand::Drop { relation } => {
            define(&|transaction| transaction.drop_relation(relation))
        }
        WritingCommand::Load(arguments) => {
            change_rows(database, &arguments.table, |table: &Table<'_>| {
                load::run(
                    table,
                    arguments,
                    runner.flags.engine_options().jobs,
                    runner.console,
                )
            })
        }
        WritingCommand::Update { rows, assignments } => {
            change_rows(database, &rows.table, |table: &Table<'_>| {
                let values: Vec<(&str, &dyn ToValue)> = (assignments
                    .iter()
                    .map(|Assignment { column, value }| (column.as_str(), value as _)))
                .collect();
                Ok(table.update(&query_of(rows), &values)?)
            })
        }
        WritingCommand::Delete(rows) => change_rows(database, &rows.table, |table| {
            Ok(table.delete(&query_of(rows))?)
        }),
        WritingCommand::Vacuum(arguments) => Ok(Some(vacuum_listing(
            database.vacuum(&vacuum_of(arguments))?,
        ))),
    }
}

fn change_rows(
    database: &Database,
    table: &str,
    work: impl FnOnce(&Table<'_>) -> Result<u64, Failure>,
) -> Result<Option<Listing>, Failure> {
    let transaction: WriteTransaction<'_> = database.begin_write()?;
    let table: Table<'_> = transaction.table(table)?;
    let row: Vec<Cell> = vec![table.name().into(), work(&table)?.into()];
    transaction.commit()?;
    Ok(Some(Listing::exact(&["relation", "rows"], vec![row])))
}

fn new_index(arguments: &CreateIndexArguments) -> NewIndex {
    let columns: String = arguments.columns.join(",");
    let mut index: NewIndex = match arguments.using {
        Method::Btree => NewIndex::btree(&columns),
        Method::Hash => NewIndex::hash(&columns),
        Method::Bloom => NewIndex::bloom(&columns),
        Method::Gin => NewIndex::gin(&columns),
    };
    if arguments.unique {
        index = index.unique();
    }
    if let Some(bits) = arguments.length {
        index = index.signature_bits(bits);
    }
    index.column_bits(&arguments.bits)
}

fn query_of(rows: &ChosenRows) -> Query {
    let query: Query = rows
        .conditions
        .iter()
        .cloned()
        .fold(Query::new().sequential(), Query::filter);
    // Through a bitmap, each of the table's pages is visited once.
    rows.index.iter().fold(query, Query::bitmap)
}

fn vacuum_of(arguments: &VacuumArguments) -> Vacuum {
    let mut vacuum: Vacuum = arguments.table.iter().fold(Vacuum::new(), Vacuum::table);
    if arguments.freeze {
        vacuum = vacuum.freeze();
    }
    if arguments.full {
        vacuum = vacuum.full();
    }
    vacuum
}

pub fn vacuum_listing(reports: Vec<Vacuumed>) -> Listing {
    let describe = |report: Vacuumed| {
        vec![
            report.relation.into(),
            report.kind.to_string().into(),
            report.removed.into(),
            report.size_before_bytes.into(),
            report.size_bytes.into(),
            report.free_pages.into(),
        ]
    };
    let columns: [&str; 6] = [
        "relation",
        "kind",
        "removed",
        "size_before_bytes",
        "size_bytes",
        "free_pages",
    ];
    Listing::exact(&columns, reports.into_iter().map(describe).collect())
}
