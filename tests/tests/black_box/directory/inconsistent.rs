//! Running, crashed and backed-up clusters, whose files lack what is still in the WAL. `replay` has the rest.

use tests::{Cluster, Outcome, assert_same_rows, on_every_installation};

use crate::support::{file_of, shop, shop_report};

fn report_on(cluster: &Cluster, rest: &str) -> Outcome {
    cluster
        .tools(&format!("pgstattuple --format json {rest}"))
        .run()
}

#[test]
fn every_state_is_exact() {
    let assert_exact = |cluster: &Cluster, state: &str| {
        assert_same_rows(
            &cluster.tools("pgstattuple orders").json(),
            &[shop_report("orders")],
            state,
        );
        assert_eq!(cluster.tools("info").json()[0]["state"], state);
    };
    let cluster = shop().cluster.copy();
    assert_exact(&cluster, "shut down");
    let server = cluster.start();
    assert_exact(&cluster, "running");
    assert_exact(&cluster.copy(), "crashed");
    let backup = server.base_backup(&[]);
    assert_exact(&backup, "backup");
    std::fs::write(backup.file("standby.signal"), "").unwrap();
    backup.start().stop();
    assert_exact(&backup, "standby");
    server.crash();
    assert_exact(&cluster, "crashed");
}

#[test]
fn an_open_transaction_is_running_until_a_crash_aborts_it() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let report = "SELECT json_build_array(tuple_count, dead_tuple_count) FROM pgstattuple('t')";
        let ours = || {
            let row = &report_on(&cluster, "t").rows()[0];
            format!("[{}, {}]\n", row["tuple_count"], row["dead_tuple_count"])
        };
        let server = cluster.start();
        let mut session = server.client().spawn(
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE t AS SELECT generate_series(1, 100) AS id;
             BEGIN;
             INSERT INTO t SELECT generate_series(101, 130);
             DELETE FROM t WHERE id <= 7;
             CHECKPOINT;
             SELECT pg_sleep(600)",
        );
        server.wait_until("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
        assert_eq!(ours(), server.client().execute(report));
        assert_eq!(cluster.tools("scan t --count").text(), "100\n");
        server.crash();
        session.wait().unwrap();
        assert_eq!(ours(), cluster.copy().execute(report));
    });
}

#[test]
fn relations_that_were_created_or_rewritten_since_the_last_checkpoint() {
    let cluster = shop().cluster.copy();
    let server = cluster.start();
    server
        .client()
        .execute("CREATE TABLE recent AS SELECT generate_series(1, 50) AS id; VACUUM FULL orders");
    assert_eq!(cluster.tools("scan recent --count").text(), "50\n");
    assert_eq!(
        cluster
            .tools("scan orders --count --index orders_pkey")
            .text(),
        "13334\n"
    );
}

/// The WAL that is lost might have dropped the file, or replaced the page.
#[test]
fn a_missing_file_and_a_wrong_checksum_are_damage_unless_wal_is_lost() {
    let cluster = shop().cluster.copy();
    let file = file_of(&cluster, "orders");
    cluster.edit_page(&file, 3, |page| page[5000] ^= 1);
    std::fs::remove_file(cluster.file(file_of(&cluster, "customers"))).unwrap();
    let assert_damaged = |cluster: &Cluster| {
        report_on(cluster, "orders").assert_error(3, &["checksum", &file, "block 3"]);
        report_on(cluster, "customers").assert_error(3, &["customers", "missing"]);
    };
    let server = cluster.start();
    assert_damaged(&cluster);
    server.crash();
    assert_damaged(&cluster);

    std::fs::remove_dir_all(cluster.file("pg_wal")).unwrap();
    report_on(&cluster, "orders --allow-inconsistent").assert_error(1, &["unverified", "block 3"]);
    report_on(&cluster, "customers --allow-inconsistent")
        .assert_error(1, &["customers", "WAL that is lacking"]);
}
