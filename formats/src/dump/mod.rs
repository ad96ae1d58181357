//! SQL that restores tables into an empty database.
//!
//! To name an object is to need it: whatever a definition mentions is defined first. What cannot be had, such as a
//! user's function, makes its user an [`Omission`], so that the script always loads.

mod catalogs;
mod embedded;
mod expressions;
mod indexes;
mod left_out;
mod modifiers;
mod objects;
mod planner;
mod script;
mod tables;

use std::io::Write;

use engine::{Definitions, Error, OnLoss, Query, ReadTransaction, Relation, RelationKind};

use crate::{PrintError, print_copy_text};
pub use script::Omission;
use script::{Contents, Script, literal};

/// The rows are printed as under these settings. After an error, `psql` could take rows for commands, so it stops.
const PREAMBLE: &str = "\\set ON_ERROR_STOP on
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET search_path = '';
SET statement_timeout = 0;
SET client_min_messages = warning;
SET IntervalStyle = postgres;
SET lc_monetary = 'C';
SET xmloption = content;
";

/// What a [`Dump`] holds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DumpOptions {
    /// No rows, and no positions of sequences.
    pub is_schema_only: bool,
    /// As [`Query::salvage`]. Constraints that a lost value could break come after the rows.
    pub salvages: bool,
    /// As [`Query::allow_inconsistent`].
    pub allows_inconsistent: bool,
}

/// A script for `psql`, ready to be written.
#[derive(Debug)]
pub struct Dump<'db> {
    script: Script<'db>,
    definitions: Definitions,
    options: DumpOptions,
}

impl<'db> Dump<'db> {
    /// Works out the script for `tables` and their partitions. With none, it covers every user table, sequence, type,
    /// collation, extension and schema.
    pub fn new(
        snapshot: &'db ReadTransaction<'db>,
        tables: &[Relation<'db>],
        options: DumpOptions,
    ) -> Result<Self, Error> {
        let is_table = |it: &Relation<'_>| {
            matches!(
                it.kind(),
                RelationKind::Table | RelationKind::PartitionedTable
            )
        };
        let is_dumped = |it: &Relation<'_>| {
            !it.is_system()
                && !it.is_temporary()
                && (is_table(it) || it.kind() == RelationKind::Sequence)
        };
        if let Some(other) = tables.iter().find(|it| !is_dumped(it)) {
            return Err(
                other.refusal("only a user's tables and sequences can be dumped".to_owned())
            );
        }
        let mut chosen = tables.to_vec();
        for table in tables.iter().filter(|it| it.kind().is_partitioned()) {
            chosen.extend(table.descendants()?);
        }
        chosen.extend(snapshot.relations().filter(|_| tables.is_empty()));
        chosen.retain(is_dumped);
        let sequences = snapshot
            .relations()
            .filter(|it| it.kind() == RelationKind::Sequence);
        let indexes = chosen
            .iter()
            .flat_map(Relation::indexes)
            .filter(|_| snapshot.catalog().server().is_none());
        let definitions =
            snapshot.describe(chosen.iter().copied().chain(sequences).chain(indexes))?;
        let script = match snapshot.catalog().server() {
            Some(server) => planner::plan(
                snapshot,
                server,
                (&chosen, tables.is_empty()),
                &definitions,
                &options,
            )?,
            None => embedded::plan(&chosen, &definitions, options.salvages)?,
        };
        Ok(Self {
            script,
            definitions,
            options,
        })
    }

    /// What the script leaves out. It names these too.
    pub fn omissions(&self) -> &[Omission] {
        &self.script.omissions
    }

    /// The tables whose rows it has.
    pub fn tables(&self) -> impl Iterator<Item = Relation<'db>> {
        (self.script.contents.iter())
            .filter(|_| !self.options.is_schema_only)
            .map(|it| it.relation)
    }

    /// Writes the script. A table that cannot be read to its end goes to `on_failure`, and the others follow; the
    /// script then fails as its last step.
    pub fn write(
        &self,
        out: &mut dyn Write,
        on_loss: OnLoss<'_>,
        on_failure: &mut dyn FnMut(Error),
    ) -> std::io::Result<()> {
        for omission in self.omissions() {
            writeln!(
                out,
                "-- {}",
                omission.to_string().replace(['\n', '\r'], " ")
            )?;
        }
        writeln!(out, "{PREAMBLE}")?;
        self.script
            .before
            .iter()
            .try_for_each(|statement| writeln!(out, "{statement};\n"))?;

        // A scan prints the `reg*` types as under this path.
        writeln!(out, "SET search_path = public;\n")?;
        let mut incomplete = Vec::new();
        for contents in self
            .script
            .contents
            .iter()
            .filter(|_| !self.options.is_schema_only)
        {
            match self.write_contents(contents, on_loss, out) {
                Ok(()) => {}
                Err(PrintError::Output(error)) => return Err(error),
                Err(PrintError::Scan(error)) => {
                    incomplete.push(contents.relation.name());
                    on_failure(error);
                }
            }
        }
        writeln!(out, "SET search_path = '';\n")?;

        if self.options.salvages || !incomplete.is_empty() {
            writeln!(
                out,
                "-- Lost rows and values may break any of these.\n\\set ON_ERROR_STOP off\n"
            )?;
        }
        self.script
            .after
            .values()
            .flatten()
            .try_for_each(|statement| writeln!(out, "{statement};\n"))?;
        if !incomplete.is_empty() {
            let message = literal(&format!(
                "this dump lacks rows of {}",
                incomplete.join(", ")
            ));
            let body = literal(&format!("BEGIN RAISE EXCEPTION '%', {message}; END"));
            writeln!(out, "\\set ON_ERROR_STOP on\nDO {body};")?;
        }
        Ok(())
    }

    fn write_contents(
        &self,
        contents: &Contents<'db>,
        on_loss: OnLoss<'_>,
        out: &mut dyn Write,
    ) -> Result<(), PrintError> {
        let Contents { relation, columns } = contents;
        let mut query = Query::new().columns(columns);
        if self.options.salvages {
            query = query.salvage();
        }
        if self.options.allows_inconsistent {
            query = query.allow_inconsistent();
        }
        let scan = relation.scan_described(&query, Some(&self.definitions))?;
        let (scan, name) = (scan.reporting(on_loss), relation.name());
        if relation.kind() == RelationKind::Sequence {
            return scan.for_each(|row| {
                let (position, is_called) = (row.get::<i64>(0)?, row.get::<bool>(1)?);
                Ok(writeln!(
                    out,
                    "SELECT pg_catalog.setval({}, {position}, {is_called});\n",
                    literal(&name)
                )?)
            });
        }
        let list = if columns.is_empty() {
            String::new()
        } else {
            format!(" ({})", columns.join(", "))
        };
        writeln!(out, "COPY {name}{list} FROM stdin;")?;
        let printed = print_copy_text(&scan, out);
        writeln!(out, "\\.\n")?;
        printed
    }
}
