//! Folders that we must not, or cannot, write to.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tests::{Fingerprint, Millrace, Tools, run, temporary_file, temporary_folder};

use super::items::{INDEXES, Items, STOCK, start_loading, stocked};
use crate::support::shop;

/// Runs every command that writes to an existing database, and expects each to be refused.
#[track_caller]
fn assert_writing_is_refused(folder: &Path, table: &str, words: &[&str]) {
    let files = Fingerprint::of(folder);
    let csv = temporary_file("id\n1\n");
    for tools in [
        Tools::new("create-table new").argument("id int4"),
        Tools::new(&format!("load {table}")).argument(csv.path()),
        Tools::new(&format!(
            "create-index new --on {table} --using btree --columns id"
        )),
        Tools::new(&format!("update {table} --set id=0 --where id=1")),
        Tools::new(&format!("delete {table} --all")),
        Tools::new(&format!("drop {table}")),
        Tools::new("vacuum"),
        Tools::new("vacuum --full"),
    ] {
        tools
            .argument("-D")
            .argument(folder)
            .run()
            .assert_error(1, words);
    }
    files.assert_unchanged();
}

fn make_read_only(database: &Millrace) {
    run(Command::new("chmod")
        .args(["-R", "a+rX,a-w"])
        .arg(database.path()));
}

#[test]
fn a_postgres_directory_is_never_written_to() {
    let cluster = shop().cluster.copy();
    assert_writing_is_refused(cluster.path(), "customers", &["PostgreSQL"]);
}

#[test]
fn no_database_is_created_at_or_inside_a_postgres_directory() {
    let cluster = shop().cluster.copy();
    let elsewhere = temporary_folder();
    let link = elsewhere.path().join("link");
    symlink(cluster.file("pg_twophase"), &link).unwrap();
    let files = Fingerprint::of(cluster.path());

    let inside = ["", "new", "base/new/deeper", "pg_twophase"].map(|path| cluster.file(path));
    for folder in inside.iter().chain([&link, &link.join("new")]) {
        for command in ["init -D", "demo -D"] {
            Tools::new(command)
                .argument(folder)
                .run()
                .assert_error(1, &["PostgreSQL"]);
        }
    }
    Tools::new("init")
        .variable("PGDATA", cluster.path())
        .run()
        .assert_error(1, &["PostgreSQL"]);
    files.assert_unchanged();
}

#[test]
fn no_database_is_created_over_other_files() {
    let database = stocked();
    let documents = temporary_folder();
    fs::write(documents.path().join("letter"), "Dear reader").unwrap();

    for folder in [database.path(), documents.path()] {
        let files = Fingerprint::of(folder);
        for command in ["init -D", "demo -D"] {
            let outcome = Tools::new(command).argument(folder).run();
            outcome.assert_error(1, &[folder.to_str().unwrap()]);
        }
        files.assert_unchanged();
    }
}

#[test]
fn only_init_creates_a_database() {
    let folder = temporary_folder();
    assert_writing_is_refused(folder.path(), "items", &[folder.path().to_str().unwrap()]);
}

#[test]
fn a_newer_format_is_refused() {
    let database = stocked();
    let marker = fs::read_to_string(database.file("millrace")).unwrap();
    fs::write(
        database.file("millrace"),
        marker.replacen("millrace 2", "millrace 27", 1),
    )
    .unwrap();

    assert_writing_is_refused(database.path(), "items", &["format", "27"]);
    database
        .tools("scan items")
        .run()
        .assert_error(1, &["format", "27"]);
}

#[test]
fn read_permission_is_enough_to_read() {
    let database = stocked();
    make_read_only(&database);
    assert_eq!(
        database.tools("scan items --count").unprivileged().text(),
        "6000\n"
    );
    let outcome = database.tools("delete items --all").unprivileged().run();
    outcome.assert_error(1, &["permission"]);
}

#[test]
fn recovery_needs_write_permission() {
    let database = stocked().with_flags("--buffers 1MB");
    let mut writer = start_loading(&database, &Items::new(10_000..50_000));
    writer.kill().unwrap();
    writer.wait().unwrap();
    make_read_only(&database);

    let files = Fingerprint::of(database.path());
    let outcome = database.tools("scan items --count").unprivileged().run();
    assert_eq!(
        outcome.assert_error(1, &["recover", "permission"]).stdout,
        ""
    );
    files.assert_unchanged();

    run(Command::new("chmod")
        .args(["-R", "u+w"])
        .arg(database.path()));
    Items::new(STOCK).assert_in(&database, &INDEXES);
}
