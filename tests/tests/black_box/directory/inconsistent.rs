//! Running, crashed and backed-up clusters, whose files may lack what is still in the WAL.

use tests::{Cluster, Outcome, Row, assert_same_rows, on_every_installation};

use crate::support::{file_of, shop, shop_report};

fn report_on(cluster: &Cluster, table: &str) -> Outcome {
    cluster
        .tools("pgstattuple --format json")
        .argument(table)
        .run()
}

/// Asserts that the figures are `expected`, and come with a warning and marked as inconsistent.
#[track_caller]
fn assert_approximate(outcome: &Outcome, mut expected: Row) {
    outcome.assert_code(0).assert_warning(&["approximate"]);
    expected["consistent"] = false.into();
    assert_same_rows(&outcome.rows(), &[expected], "an inconsistent directory");
}

#[test]
fn a_running_cluster() {
    let cluster = shop().cluster.copy();
    let _server = cluster.start();
    assert_approximate(&report_on(&cluster, "orders"), shop_report("orders"));

    let listed = cluster
        .tools("list --format json")
        .run()
        .assert_code(0)
        .rows();
    assert!(!listed.is_empty() && listed.iter().all(|row| row["consistent"] == false));
}

#[test]
fn a_base_backup() {
    let backup = shop().cluster.copy().start().base_backup(&[]);
    assert_approximate(&report_on(&backup, "orders"), shop_report("orders"));
}

#[test]
fn a_cleanly_stopped_standby() {
    let standby = shop().cluster.copy().start().base_backup(&[]);
    std::fs::write(standby.file("standby.signal"), "").unwrap();
    standby.start().stop();
    assert_approximate(&report_on(&standby, "orders"), shop_report("orders"));
}

#[test]
fn a_crashed_cluster_until_it_is_recovered() {
    let cluster = shop().cluster.copy();
    cluster.start().crash();
    assert_approximate(&report_on(&cluster, "orders"), shop_report("orders"));

    cluster.start().stop();
    let recovered = cluster.tools("pgstattuple orders").json();
    assert_same_rows(&recovered, &[shop_report("orders")], "after recovery");
}

#[test]
fn a_transaction_of_unknown_outcome_is_running_until_recovery_aborts_it() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let report = "SELECT json_build_array(tuple_count, dead_tuple_count) FROM pgstattuple('t')";
        let ours = || {
            let row = &report_on(&cluster, "t").rows()[0];
            format!("[{}, {}]\n", row["tuple_count"], row["dead_tuple_count"])
        };

        // The checkpoint writes the rows, but the outcome never reaches the status files.
        let server = cluster.start();
        server.client().execute(
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE t AS SELECT generate_series(1, 100) AS id;
             BEGIN;
             INSERT INTO t SELECT generate_series(101, 130);
             DELETE FROM t WHERE id <= 7;
             CHECKPOINT;",
        );
        server.crash();
        assert_eq!(
            ours(),
            "[130, 0]\n",
            "inserted rows count, and deleted ones still do"
        );

        cluster.start().stop();
        assert_eq!(ours(), cluster.copy().execute(report));
    });
}

#[test]
fn a_relation_created_since_the_last_checkpoint_gets_advice() {
    let cluster = shop().cluster.copy();
    let server = cluster.start();
    server
        .client()
        .execute("CREATE TABLE recent AS SELECT generate_series(1, 50) AS id");
    report_on(&cluster, "recent").assert_error(1, &["recent", "CHECKPOINT"]);

    server.client().execute("CHECKPOINT");
    assert_eq!(
        report_on(&cluster, "recent").assert_code(0).rows()[0]["tuple_count"],
        50
    );
}

/// The catalog on disk still points to the old file, which the server has already emptied.
#[test]
fn a_relation_rewritten_since_the_last_checkpoint_gets_advice() {
    let cluster = shop().cluster.copy();
    let server = cluster.start();
    server.client().execute("VACUUM FULL orders");

    for (command, relation) in [("pgstattuple", "orders"), ("pgstatindex", "orders_pkey")] {
        let outcome = cluster.tools(command).argument(relation).run();
        outcome.assert_message(&[relation, "CHECKPOINT"]);
        assert!(outcome.code <= 1, "this is not damage: {outcome}");
    }
}

#[test]
fn a_missing_file_is_not_damage() {
    let cluster = shop().cluster.copy();
    let file = file_of(&cluster, "orders");
    cluster.start().crash();
    std::fs::remove_file(cluster.file(file)).unwrap();
    report_on(&cluster, "orders").assert_error(1, &["orders", "CHECKPOINT"]);
}

/// A running server would have finished a write that was under way; after a crash, recovery may
/// still repair the page.
#[test]
fn a_wrong_checksum_is_damage_only_while_the_server_runs() {
    let cluster = shop().cluster.copy();
    let file = file_of(&cluster, "orders");
    cluster.edit_page(&file, 3, |page| page[5000] ^= 1);
    let assert_unverified = |cluster: &Cluster| {
        report_on(cluster, "orders")
            .assert_code(1)
            .assert_message(&["unverified", "block 3"]);
    };

    let server = cluster.start();
    report_on(&cluster, "orders").assert_error(3, &["checksum", &file, "block 3"]);
    // A snapshot holds the lock file of a live server, which is nevertheless not its own.
    assert_unverified(&cluster.copy());
    server.crash();
    assert_unverified(&cluster);
}
