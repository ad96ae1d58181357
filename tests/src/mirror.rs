//! Makes each change twice: in a Millrace database, and in an ordinary table on a server.
//!
//! That table is the model of which rows there should be. It has no indexes and is never vacuumed.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::{Cluster, Index, Millrace, Row, Server, Table, Twin, assert_same_set, postgres_18};

/// Holds every mirror's model, each in a schema of its own.
static SERVER: LazyLock<Server<'static>> =
    LazyLock::new(|| Box::leak(Box::new(Cluster::new(postgres_18()))).start());
static MIRRORS: AtomicU32 = AtomicU32::new(0);

/// A Millrace database of one table, and a model of that table.
#[derive(Debug)]
pub struct Mirror {
    /// Our side.
    pub database: Millrace,
    table: Table,
    schema: String,
}

impl Mirror {
    /// Creates the empty table on both sides, and its indexes on ours.
    #[track_caller]
    pub fn new(table: Table) -> Self {
        let mirror: Self = Self {
            database: Millrace::with_table(&table),
            schema: format!("mirror_{}", MIRRORS.fetch_add(1, Ordering::Relaxed)),
            table,
        };
        mirror.ask(&format!(
            "CREATE SCHEMA {}; CREATE TABLE {}",
            mirror.schema,
            mirror.table.definition()
        ));
        mirror
    }

    /// Gives these space-separated flags to every later command of ours.
    pub fn with_flags(self, flags: &str) -> Self {
        Self {
            database: self.database.with_flags(flags),
            ..self
        }
    }

    /// Builds an index on the rows that are there.
    #[track_caller]
    pub fn create_index(&mut self, index: Index) {
        self.database.tools(&index.command(self.table.name)).text();
        self.table.indexes.push(index);
    }

    /// Adds the rows of an SQL query, in its order. `random()` gives the same numbers in every run.
    #[track_caller]
    pub fn load(&self, query: &str) {
        let name: &str = self.table.name;
        let csv: String = self.ask(&format!(
            "SELECT setseed(0.5) \\gset\n\
             COPY (INSERT INTO {name} {query} RETURNING *) TO STDOUT (FORMAT csv, HEADER)"
        ));
        self.database.load(name, &csv);
    }

    /// Updates the rows that meet all `conditions`, of which there must be some. An assignment is
    /// `column='value'` or `column=null`.
    #[track_caller]
    pub fn update(&self, assignments: &[&str], conditions: &[&str]) {
        let statement: String =
            format!("UPDATE {} SET {}", self.table.name, assignments.join(", "));
        self.change(
            "update",
            &flagged("--set", assignments),
            &statement,
            conditions,
        );
    }

    /// Deletes the rows that meet all `conditions`, of which there must be some.
    #[track_caller]
    pub fn delete(&self, conditions: &[&str]) {
        self.change(
            "delete",
            &[],
            &format!("DELETE FROM {}", self.table.name),
            conditions,
        );
    }

    #[track_caller]
    fn change(&self, command: &str, flags: &[&str], statement: &str, conditions: &[&str]) {
        let reported: Vec<Row> = self
            .database
            .tools(command)
            .argument(self.table.name)
            .arguments(flags)
            .arguments(flagged("--where", conditions))
            .arguments(conditions.is_empty().then_some("--all"))
            .json();
        let filter: String = [&["true"], conditions].concat().join(" AND ");
        let statement: String = format!("{statement} WHERE {filter}");
        let expected: String = self.ask(&format!("{statement};\n\\echo :ROW_COUNT"));
        assert_ne!(
            expected.trim(),
            "0",
            "no row is changed by {statement:.500}"
        );
        assert_eq!(
            reported[0]["rows"].to_string(),
            expected.trim(),
            "{statement:.500}"
        );
    }

    /// Vacuums our side with space-separated `flags`, and returns the report.
    #[track_caller]
    pub fn vacuum(&self, flags: &str) -> Vec<Row> {
        self.database.tools(&format!("vacuum {flags}")).json()
    }

    /// Asserts that our table has the model's rows.
    #[track_caller]
    pub fn assert_same_rows(&self) {
        let name: &str = self.table.name;
        assert_same_set(
            &self.database.tools("scan").argument(name).text(),
            &self.ask(&format!("COPY {name} TO STDOUT (FORMAT csv, HEADER)")),
            "our rows against the model's",
        );
    }

    /// Runs `vacuum --freeze`, then every check of a [`Twin`]. The rows must be the model's both
    /// before and after the vacuum.
    #[track_caller]
    pub fn assert_postgres_accepts(&self) {
        self.assert_same_rows();
        self.vacuum("--freeze");
        self.assert_same_rows();
        Twin::of(&self.database, &self.table).assert_accepted();
    }

    /// The same for the indexes as they are, such as with a pending list that vacuum would empty.
    /// There must be no dead rows.
    #[track_caller]
    pub fn assert_postgres_accepts_unvacuumed_indexes(&self) {
        self.assert_same_rows();
        let frozen: Millrace = self.database.copy();
        frozen.tools("vacuum --freeze").text();
        Twin::of_parts(&frozen, &self.database, &self.table).assert_accepted();
    }

    #[track_caller]
    fn ask(&self, script: &str) -> String {
        SERVER
            .client()
            .execute(&format!("SET search_path = {};\n{script}", self.schema))
    }
}

/// Each value with the flag before it.
pub(crate) fn flagged<'text>(
    flag: &'text str,
    values: &'text [impl AsRef<str>],
) -> Vec<&'text str> {
    values
        .iter()
        .flat_map(|value| [flag, value.as_ref()])
        .collect()
}
