//! Asks the server and the binary the same question, and compares their CSV.

use tests::{Client, Cluster, Outcome, Tools};

/// Keeps the server's indexes out of its answers, and its rows in file order.
const SEQUENTIAL_SCANS_ONLY: &str = "
    SET enable_indexscan = off; SET enable_indexonlyscan = off; SET enable_bitmapscan = off;
    SET synchronize_seqscans = off";

/// The statement that prints a table, or a parenthesised query, the way `scan` should.
pub fn copy(source: &str) -> String {
    format!("COPY {source} TO STDOUT (FORMAT csv, HEADER)")
}

/// The output of each statement, by sequential scans.
pub fn ask(client: &Client<'_>, statements: impl IntoIterator<Item = String>) -> Vec<String> {
    let settings = [SEQUENTIAL_SCANS_ONLY.to_owned()];
    client
        .execute_each(settings.into_iter().chain(statements))
        .split_off(1)
}

/// Quotes a value, for SQL and for `--where` alike.
pub fn quote(value: &str) -> String {
    format!("'{}'", value.replace('\'', "''"))
}

/// The lines of a text, for comparing rows whose order is not defined.
pub fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

/// Asserts that two texts are the same byte for byte, and shows the first line that differs.
#[track_caller]
pub fn assert_same_text(ours: &str, servers: &str, context: &str) {
    let (ours, servers): (Vec<_>, Vec<_>) =
        (ours.split('\n').collect(), servers.split('\n').collect());
    assert_same_lines(&ours, &servers, context);
}

/// Asserts that two lists of lines are the same, and shows the first line that differs.
#[track_caller]
pub fn assert_same_lines(ours: &[&str], servers: &[&str], context: &str) {
    let length = ours.len().max(servers.len());
    if let Some(index) = (0..length).find(|&index| ours.get(index) != servers.get(index)) {
        panic!(
            "{context}: line {} differs; we have {} lines, the server {}\n  ours: {:.500}\nserver: {:.500}",
            index + 1,
            ours.len(),
            servers.len(),
            ours.get(index).unwrap_or(&"(none)"),
            servers.get(index).unwrap_or(&"(none)"),
        );
    }
}

/// Some columns of the rows of a table that meet all of some conditions.
#[derive(Clone, Debug)]
pub struct Selection {
    pub table: String,
    /// Separated by commas.
    pub columns: String,
    /// In the form that SQL and `--where` share.
    pub conditions: Vec<String>,
}

impl Selection {
    pub fn new(table: &str, columns: &str, conditions: &[impl ToString]) -> Self {
        let conditions = conditions.iter().map(ToString::to_string).collect();
        Self {
            table: table.to_owned(),
            columns: columns.to_owned(),
            conditions,
        }
    }

    /// The query for `output`, an SQL select list, over the selected rows.
    pub fn select(&self, output: &str) -> String {
        let filters: String = self
            .conditions
            .iter()
            .map(|text| format!(" AND {text}"))
            .collect();
        format!("SELECT {output} FROM {} WHERE true{filters}", self.table)
    }

    /// The statement that prints the selection in file order.
    pub fn copy(&self) -> String {
        copy(&format!("({})", self.select(&self.columns)))
    }

    /// `scan` with the conditions and `flags`, but without a choice of columns.
    pub fn filter(&self, cluster: &Cluster, flags: &str) -> Tools {
        let filters = self
            .conditions
            .iter()
            .flat_map(|condition| ["--where", condition]);
        cluster
            .tools(&format!("scan {flags}"))
            .argument(&self.table)
            .arguments(filters)
    }

    /// The `scan` that prints the selection.
    pub fn scan(&self, cluster: &Cluster, flags: &str) -> Tools {
        self.filter(cluster, flags)
            .arguments(["--columns", &self.columns])
    }
}

/// Asserts that a scan succeeded with the server's rows, in any order.
#[track_caller]
pub fn assert_same_set(outcome: &Outcome, servers: &str) {
    outcome.assert_quiet_success();
    assert_same_lines(
        &sorted_lines(&outcome.stdout),
        &sorted_lines(servers),
        outcome.command(),
    );
}

/// For what we need not support: asserts the server's rows, or a refusal that names a culprit.
#[track_caller]
pub fn assert_right_or_refused(outcome: &Outcome, servers: &str, culprits: &[&str]) {
    if outcome.code == 0 {
        assert_same_set(outcome, servers);
    } else {
        outcome.assert_error(1, &[]);
        assert!(
            culprits.iter().any(|name| outcome.stderr.contains(name)),
            "{outcome}"
        );
        assert!(outcome.stdout.is_empty(), "{outcome}");
    }
}
