//! `export`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use engine::{Definitions, OnLoss, Query, Relation, RelationKind, Share, names};
use formats::PrintError;
use formats::arrow::Batches;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::scan::chosen_rows;
use crate::arguments::ExportArguments;
use crate::console::Failure;
use crate::destination::create_folder;
use crate::output::Printer;
use crate::runner::{Runner, total_bytes};

/// All that a path, a glob or a reader of data sets could take for more than a name.
const UNSAFE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

pub fn run(runner: &Runner<'_>, arguments: &ExportArguments) -> Result<(), Failure> {
    keep_freed_memory();
    let query = chosen_rows(runner, &arguments.choice)?;
    let database = runner.database_of(&arguments.tables)?;
    let snapshot = database.begin_read();
    let mut tables = (arguments.tables.iter().map(|name| snapshot.relation(name)))
        .collect::<Result<Vec<_>, _>>()?;
    if tables.is_empty() {
        // A partition's rows go with its table's.
        let partitions = snapshot.partition_parents()?;
        let is_table = |it: &Relation<'_>| {
            matches!(
                it.kind(),
                RelationKind::Table | RelationKind::PartitionedTable
            )
        };
        let is_users = |it: &Relation<'_>| {
            !it.is_system() && !it.is_temporary() && !partitions.contains_key(&it.entry().oid)
        };
        tables.extend(snapshot.relations().filter(is_table).filter(is_users));
    }
    let heaps = tables
        .iter()
        .map(Relation::leaves)
        .collect::<Result<Vec<_>, _>>()?
        .concat();
    let definitions = snapshot.describe(tables.iter().chain(&heaps).copied())?;
    let export = Export {
        runner,
        arguments,
        query,
        excluded: columns_in(&arguments.choice.exclude, &tables, &definitions)?,
        as_text: columns_in(&arguments.choice.as_text, &tables, &definitions)?,
        definitions,
        consistent: runner.warn_of_doubts(&heaps, runner.confirm_consistent()),
    };
    let root = create_folder(&arguments.to, &runner.flags.directory()?)
        .map_err(|cause| failure(&arguments.to, cause))?;

    let mut printer = Printer::new(
        runner.flags.format.unwrap_or_default(),
        &["relation", "rows", "size_bytes", "path"],
        export.consistent,
    );
    let parts = arguments.choice.part.map_or(1, |share| share.position().1);
    let written = runner.repeat(|_| {
        let write = |(position, &table)| {
            export
                .write(position, table, &root)
                .map_err(|it| runner.console.fail(&it))
                .ok()
                .map(|it| (table, it))
        };
        Ok(runner.console.with_progress(
            || total_bytes(&heaps) / u64::from(parts),
            || Vec::from_iter(tables.iter().enumerate().filter_map(write)),
        ))
    })?;
    for (table, (path, rows, size_bytes)) in written {
        printer.push(vec![
            table.name().into(),
            rows.into(),
            size_bytes.into(),
            path.display().to_string().into(),
        ])?;
    }
    Ok(printer.finish()?)
}

/// glibc gives freed memory back to the kernel until a block of this size has been freed. Getting it again for each row
/// group would take a third of the time.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(30 << 20)));
}

/// For each table, those of the columns in `lists` that it has, quoted. Some table must have each.
fn columns_in(
    lists: &[String],
    tables: &[Relation<'_>],
    definitions: &Definitions,
) -> Result<Vec<Vec<String>>, Failure> {
    let mut found = vec![Vec::new(); tables.len()];
    for name in lists
        .iter()
        .map(|list| names::split_columns(list))
        .collect::<Result<Vec<_>, _>>()?
        .concat()
    {
        let has_it = |table: &Relation<'_>| {
            definitions
                .columns(*table)
                .is_ok_and(|all| all.iter().any(|it| names::matches(&name, &it.name)))
        };
        if !tables.iter().any(has_it) {
            return Err(Failure::Unchecked(format!(
                "none of the tables has a column {name:?}"
            )));
        }
        for (own, _) in found
            .iter_mut()
            .zip(tables)
            .filter(|(_, table)| has_it(table))
        {
            own.push(format!("\"{}\"", name.replace('"', "\"\"")));
        }
    }
    Ok(found)
}

fn failure(path: &Path, cause: io::Error) -> Failure {
    Failure::Copy {
        path: path.to_owned(),
        cause,
    }
}

struct Export<'a> {
    runner: &'a Runner<'a>,
    arguments: &'a ExportArguments,
    query: Query,
    excluded: Vec<Vec<String>>,
    as_text: Vec<Vec<String>>,
    definitions: Definitions,
    consistent: bool,
}

impl Export<'_> {
    /// Returns the file, its rows and its size. It appears only once it is whole.
    fn write(
        &self,
        position: usize,
        table: Relation<'_>,
        root: &Path,
    ) -> Result<(PathBuf, u64, u64), Failure> {
        // A reader of the files cannot work out a stored generated column, so it gets those too.
        let stored = self
            .definitions
            .columns(table)?
            .iter()
            .filter(|it| it.is_stored());
        let query = self
            .query
            .clone()
            .columns(stored.map(|it| format!("\"{}\"", it.name.replace('"', "\"\""))))
            .exclude(&self.excluded[position]);
        let on_loss = |loss| self.runner.console.lose(loss);
        let scan = table
            .scan_described(&query, Some(&self.definitions))?
            .reporting(OnLoss(&on_loss));
        let batches = Batches::new(&scan, &self.as_text[position])?;

        let folder = root.join(folder_name(table));
        let failed = |cause| failure(&folder, cause);
        let path = self
            .claim(&create_folder(&folder, &self.runner.flags.directory()?).map_err(failed)?)
            .map_err(failed)?;
        // Readers pass over a name that starts with a dot.
        let file = tempfile::Builder::new()
            .prefix(".")
            .tempfile_in(&folder)
            .map_err(failed)?;
        let rows = batches
            .write_parquet_file(file.as_file())
            .map_err(|error| match error {
                PrintError::Scan(error) => error.into(),
                PrintError::Output(cause) => failed(cause),
            })?;
        self.runner.require_undisturbed(self.consistent)?;
        let finish = || {
            file.as_file().sync_all()?;
            Ok(file.persist(&path)?.metadata()?.len())
        };
        let size_bytes = finish().map_err(failed)?;
        Ok((path, rows, size_bytes))
    }

    /// This part's file. Those of another split, or of another moment, would put rows in the data set twice.
    fn claim(&self, folder: &Path) -> io::Result<PathBuf> {
        let (number, count) = self
            .arguments
            .choice
            .part
            .unwrap_or(Share::WHOLE)
            .position();
        let moment = self
            .runner
            .cluster
            .moment()
            .filter(|_| count > 1)
            .map(|it| format!("-at-{:X}", it.position.0));
        let ending = format!("-of-{count:05}{}.parquet", moment.unwrap_or_default());
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".parquet") && !name.ends_with(&ending) {
                return Err(io::Error::other(format!(
                    "it has {name}, of an export in other parts or of another moment; choose an empty folder"
                )));
            }
        }
        Ok(folder.join(format!("part-{number:05}{ending}")))
    }
}

/// Letters beyond ASCII stay as they are, since three bytes for each of theirs could make too long a name.
fn folder_name(table: Relation<'_>) -> String {
    let encode = |letter: char| match letter.is_alphanumeric() {
        true => letter.to_string(),
        false => utf8_percent_encode(&letter.to_string(), UNSAFE).to_string(),
    };
    [&table.entry().schema, &table.entry().name]
        .map(|name| name.chars().map(encode).collect::<String>())
        .join(".")
}
