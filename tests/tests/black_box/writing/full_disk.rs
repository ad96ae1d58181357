//! Writes that fail for want of space. A limit on the size of files stands in for a full disk.

use std::fs::File;

use tests::Index;

use super::items::stocked;
use super::scenario::Scenario;

/// The lower limits stop the log, and the higher ones let it through and stop a relation's file.
fn assert_fails_cleanly(scenario: &Scenario, limits_kilobytes: &[u64]) {
    for limit in limits_kilobytes {
        let database = scenario.database();
        let outcome = scenario
            .command(&database)
            .with_file_size_limit(limit << 10)
            .run();
        println!("with files of at most {limit} kB: {outcome}");
        let folder = database.path().to_str().unwrap();
        outcome.assert_error(1, &["too large", folder]);
        scenario.assert_whole(&database, Some(false));
    }
}

#[test]
fn during_load() {
    assert_fails_cleanly(&Scenario::load(), &[0, 100, 700]);
}

#[test]
fn during_an_index_build() {
    assert_fails_cleanly(&Scenario::build(Index::btree("id")), &[20, 300]);
}

#[test]
fn during_update() {
    assert_fails_cleanly(&Scenario::update(), &[100, 700]);
}

#[test]
fn during_vacuum() {
    assert_fails_cleanly(&Scenario::vacuum(""), &[100]);
    assert_fails_cleanly(&Scenario::vacuum("--full"), &[100]);
}

/// The log takes the commit, but the table's last page is beyond the limit.
#[test]
fn after_the_commit() {
    let scenario = Scenario::small_delete();
    let database = scenario.database();
    let outcome = scenario
        .command(&database)
        .with_file_size_limit(200 << 10)
        .run();
    // Someone who is not told of the commit will run the command again.
    outcome.assert_error(1, &["too large", "committed"]);
    scenario.assert_whole(&database, Some(true));
}

#[test]
fn when_the_result_is_printed() {
    let database = stocked();
    let mut command = database.tools("delete items --where id<10").into_command();
    let output = (command.stdout(File::create("/dev/full").unwrap()).output()).unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(message.contains("the change is committed"), "{message}");
    assert_eq!(database.tools("scan items --count").text(), "5990\n");
}
