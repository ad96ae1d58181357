//! Every shell command in the manual runs, as it is printed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tests::{Cluster, Server, Tools, newest, run, temporary_folder};

const SCRIPT: &str = "
    CREATE TABLE orders (id int PRIMARY KEY, item text, placed date, tags text[], note text, total numeric);
    CREATE INDEX orders_tags ON orders USING gin (tags);
    INSERT INTO orders SELECT g, 'tea', date '2025-12-01' + g, '{gift}', NULL, g FROM generate_series(1, 5000) g;
    DELETE FROM orders WHERE id % 3 = 0;
    CREATE SCHEMA sales;
    CREATE TABLE sales.customers AS SELECT 1 AS id;
";

/// What the pages take for granted.
const CSV: &str = "printf 'id,item,placed,tags\\n7,jam,2019-05-01,{1}\\n' >orders.csv";
const TWO_DATABASES: &str = "
    for folder in shop old; do
        tools init -D $folder
        tools create-table -D $folder orders 'id int4, item text, placed date, tags int4[]'
    done";

/// A page's shell blocks, each with the heading above it.
fn blocks(page: &Path) -> Vec<(String, String)> {
    let text = fs::read_to_string(page).unwrap();
    let (mut lines, mut heading, mut blocks) = (text.lines(), "", Vec::new());
    while let Some(line) = lines.next() {
        if line.starts_with('#') {
            heading = line;
        } else if line == "```sh" {
            // Building, testing and benchmarking are what continuous integration does itself.
            let commands = (lines.by_ref().take_while(|line| *line != "```")).filter(|line| {
                !["cargo ", "tests/", "fuzz/"]
                    .iter()
                    .any(|start| line.contains(start))
            });
            blocks.push((heading.to_owned(), commands.collect::<Vec<_>>().join("\n")));
        }
    }
    blocks
}

/// A shell of the servers' user that finds our binary, PostgreSQL's programs and `server`.
fn shell(server: &Server<'_>, script: &str) -> Command {
    let folder_of = |command: Command| {
        Path::new(command.get_program())
            .parent()
            .unwrap()
            .to_owned()
    };
    let folders = [Tools::new("").into_command(), newest().program("psql")].map(folder_of);
    let mut shell = newest().program("/bin/bash");
    shell
        .args(["-e", "-o", "pipefail", "-c", script])
        .env(
            "PATH",
            format!(
                "{}:{}:/usr/bin:/bin",
                folders[0].display(),
                folders[1].display()
            ),
        )
        .env(
            "PGHOST",
            server.client().value("SHOW unix_socket_directories"),
        )
        .env("PGUSER", "postgres");
    shell
}

#[test]
fn every_command_in_the_manual_runs() {
    let stopped = Cluster::new(newest());
    stopped.execute(SCRIPT);
    let running = stopped.copy();
    let archive = temporary_folder();
    let command = format!("archive_command='cp %p {}/%f'", archive.path().display());
    let server = running.start_with(&["full_page_writes=on", "archive_mode=on", &command]);
    let backup = server.base_backup(&[]);
    let mistake = (server.client())
        .value("BEGIN; DELETE FROM orders WHERE id > 4000; SELECT txid_current(); COMMIT");
    server.client().execute("SELECT pg_switch_wal()");
    server.wait_until("SELECT last_archived_wal = pg_walfile_name(pg_current_wal_lsn() - 1) FROM pg_stat_archiver");
    server
        .client()
        .execute("BEGIN; DELETE FROM sales.customers; PREPARE TRANSACTION 'open'");

    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut pages: Vec<PathBuf> = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path())
        .collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    let mut count = 0;
    for page in pages.iter().chain([&root.join("README.md")]) {
        for (heading, commands) in blocks(page) {
            println!("{}, {heading}", page.display());
            let prelude = if page.ends_with("loading.md") {
                TWO_DATABASES
            } else {
                ""
            };
            let folder = temporary_folder();
            run(shell(&server, &format!("{CSV}\n{prelude}\n{commands}"))
                .current_dir(folder.path())
                .env(
                    "PGDATA",
                    if heading.contains("running") {
                        running.path()
                    } else {
                        stopped.path()
                    },
                )
                .env("BACKUP", backup.path())
                .env("ARCHIVE", archive.path())
                .env("XID", &mistake));
            count += commands.matches("tools ").count();
        }
    }
    assert!(count > 30, "only {count} commands were found");
}
