//! Talks to a server through psql, which also understands the case files' meta-commands.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::{Installation, Row, run, scratch};

/// Separates the outputs of scripts that share a session.
const SEPARATOR: &str = "-- end of one output --";

/// A database on a running server. Each call is a session of its own, and panics on an SQL error.
#[derive(Debug)]
pub struct Client<'server> {
    installation: &'static Installation,
    socket_folder: &'server Path,
    database: String,
}

impl<'server> Client<'server> {
    pub(crate) fn new(
        installation: &'static Installation,
        socket_folder: &'server Path,
        database: &str,
    ) -> Self {
        Self {
            installation,
            socket_folder,
            database: database.to_owned(),
        }
    }

    /// Runs a script and returns its rows, unaligned and without headers.
    #[track_caller]
    pub fn execute(&self, script: &str) -> String {
        run(&mut self.command(script))
    }

    /// Starts a script, and does not wait for it or look at what it prints.
    pub fn spawn(&self, script: &str) -> Child {
        let mut command = self.command(script);
        (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()).unwrap()
    }

    /// The command that runs a script.
    pub fn command(&self, script: &str) -> Command {
        // A file rather than a pipe, which would need a thread to keep it fed.
        let mut input = tempfile::tempfile_in(scratch::root()).unwrap();
        input.write_all(script.as_bytes()).unwrap();
        input.rewind().unwrap();

        let mut command = self.program("psql");
        command
            .args([
                "--no-psqlrc",
                "--quiet",
                "--no-align",
                "--tuples-only",
                "--file=-",
                "--set=ON_ERROR_STOP=1",
            ])
            .env("PGCLIENTENCODING", "UTF8")
            .stdin(input);
        command
    }

    /// A command for a client program, such as pgbench, that connects to this database.
    pub fn program(&self, name: &str) -> Command {
        let mut command = self.installation.program(name);
        (command
            .env("PGHOST", self.socket_folder)
            .env("PGUSER", "postgres"))
        .env("PGDATABASE", &self.database);
        command
    }

    /// Runs many statements in one session and returns the output of each.
    #[track_caller]
    pub fn execute_each(&self, statements: impl IntoIterator<Item = String>) -> Vec<String> {
        let terminate = |statement| format!("{statement};\n\\echo '{SEPARATOR}'\n");
        let output = self.execute(&statements.into_iter().map(terminate).collect::<String>());
        output
            .split_terminator(&format!("{SEPARATOR}\n"))
            .map(str::to_owned)
            .collect()
    }

    /// The one value that a query returns.
    #[track_caller]
    pub fn value(&self, query: &str) -> String {
        self.execute(query).trim_end_matches('\n').to_owned()
    }

    /// The rows of a query, as JSON objects.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Vec<Row> {
        let query = format!("SELECT coalesce(json_agg(result), '[]') FROM ({query}) result");
        serde_json::from_str(&self.execute(&query)).unwrap()
    }

    /// The first segment of a relation's main fork, relative to the data directory.
    #[track_caller]
    pub fn file_of(&self, relation: &str) -> String {
        self.value(&format!("SELECT pg_relation_filepath('{relation}')"))
    }
}
