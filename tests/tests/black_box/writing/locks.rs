//! Reading processes share a database, and a writing one has it alone.

use std::io::{self, Read};
use std::process::Child;

use tests::Millrace;

use super::items::{INDEXES, Items, STOCK, start_loading, stocked};

const IN_USE: &[&str] = &["another process"];

/// Starts a scan, and returns once it is printing. It then stalls, since its rows fill the pipe.
fn start_scanning(database: &Millrace) -> Child {
    let columns = ["name"; 20].join(",");
    let mut command = database
        .tools("scan items --columns")
        .argument(columns)
        .into_command();
    let mut child = command.spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn a_writer_keeps_out_writers_and_readers() {
    let database = stocked();
    let added = Items::new(10_000..15_000);
    let writer = start_loading(&database, &added);

    for command in [
        "delete items --all",
        "vacuum --full",
        "drop items",
        "scan items",
        "list",
    ] {
        let outcome = database.tools(command).run();
        assert_eq!(outcome.assert_error(1, IN_USE).stdout, "");
    }

    let output = writer.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    Items::new(STOCK)
        .plus(&added)
        .assert_in(&database, &INDEXES);
}

#[test]
fn a_reader_lets_in_readers_but_no_writer() {
    let database = stocked();
    let mut reader = start_scanning(&database);

    assert_eq!(database.tools("scan items --count").text(), "6000\n");
    database
        .tools("delete items --all")
        .run()
        .assert_error(1, IN_USE);

    io::copy(reader.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    assert!(reader.wait().unwrap().success());
    assert_eq!(database.report("delete items --all")["rows"], 6000);
}

#[test]
fn a_reader_that_had_to_recover_lets_in_readers_too() {
    let database = stocked().with_flags("--buffers 1MB");
    let mut writer = start_loading(&database, &Items::new(10_000..40_000));
    writer.kill().unwrap();
    writer.wait().unwrap();

    let mut reader = start_scanning(&database);
    assert_eq!(database.tools("scan items --count").text(), "6000\n");
    reader.kill().unwrap();
    reader.wait().unwrap();
}
