//! Replication slots and prepared transactions, which make a rebuild keep dead rows.

use std::fs;

use tests::{Cluster, newest, on_every_installation};

use super::promises::{assert_keeps_promises, commands, leave_standby_slot};
use super::{WITHOUT_ADVICE, assert_predicts, by_name, number};

fn table(name: &str, rows: u32) -> String {
    format!(
        "CREATE TABLE {name} (id int, body text);
         INSERT INTO {name} SELECT g, repeat('b', 900) FROM generate_series(1, {rows}) g;"
    )
}

#[test]
fn a_standbys_slot_is_predicted_with_and_named_first() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        let client = server.client();
        client.execute(&(table("before", 12_000) + &table("since", 14_000)));
        client.execute("DELETE FROM before WHERE id % 10 > 0; SELECT pg_create_physical_replication_slot('idle')");
        leave_standby_slot(&server, "away");
        client.execute("DELETE FROM since WHERE id % 10 > 0");
        server.stop();

        assert_eq!(
            commands(&assert_keeps_promises(&cluster, "")),
            ["VACUUM FULL public.before;"]
        );
        let since = &assert_predicts(&cluster)["public.since"];
        assert_eq!(number(since, "reclaimable_bytes"), 0);
        assert_eq!(number(since, "held_bytes"), number(since, "dead_bytes"));
        for format in ["table", "sql", "json", "csv", "prometheus"] {
            let outcome = cluster.tools(&format!("report --format {format}")).run();
            outcome
                .assert_code(0)
                .assert_warning(&["replication slot", "away"]);
            assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
            if matches!(format, "table" | "sql") {
                let first = outcome
                    .stdout
                    .find("First deal with the replication slot \"away\"");
                assert!(
                    first.is_some() && first < outcome.stdout.find("VACUUM FULL"),
                    "{outcome}"
                );
            }
        }
        let screen = cluster.tools("report since").run().stdout;
        assert!(
            screen.contains("11.3 MiB") && !screen.contains("Nothing is worth"),
            "{screen}"
        );

        cluster.execute("SELECT pg_drop_replication_slot('away')");
        assert_eq!(assert_keeps_promises(&cluster, "").len(), 2);
    });
}

#[test]
fn held_rows_keep_their_toast_values_and_their_entries_except_in_a_concurrent_build() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute(
        "CREATE EXTENSION bloom;
         CREATE TABLE chains (id int PRIMARY KEY, version int, body text) WITH (fillfactor = 20);
         ALTER TABLE chains ALTER body SET STORAGE EXTERNAL;
         INSERT INTO chains SELECT g, 0, repeat('c', CASE WHEN g % 300 = 0 THEN 5000 ELSE 9 END) FROM generate_series(1, 130000) g;
         CREATE INDEX ON chains USING hash (id);
         CREATE INDEX ON chains USING bloom (id) WHERE id % 2 = 0;
         UPDATE chains SET version = 1 WHERE id % 5 = 0;
         CREATE TABLE thinned (id int PRIMARY KEY);
         INSERT INTO thinned SELECT generate_series(1, 30000)",
    );
    leave_standby_slot(&server, "away");
    server.client().execute(
        "UPDATE chains SET version = 2 WHERE id % 2 = 0;
         UPDATE chains SET version = 3 WHERE id % 4 = 0;
         DELETE FROM chains WHERE id % 7 = 0;
         DELETE FROM thinned WHERE id % 3 > 0",
    );
    server.stop();
    let report = assert_predicts(&cluster);
    assert!(number(&report["public.chains_pkey"], "reclaimable_bytes") < -(1 << 20));
    let spilled = cluster
        .tools(&format!("report {WITHOUT_ADVICE} --work-mem 1kB"))
        .json();
    assert!(by_name(spilled) == report);
    let kept = assert_keeps_promises(&cluster, "thinned --min-gain 64kB");
    assert_eq!(
        commands(&kept),
        ["REINDEX INDEX CONCURRENTLY public.thinned_pkey;"]
    );
}

#[test]
fn a_logical_slot_holds_only_catalogs_and_an_invalidated_slot_nothing() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start_with(&["wal_level=logical"]);
        let client = server.client();
        client.execute(&(table("plain", 1000) + &table("marked", 1000)));
        leave_standby_slot(&server, "lost");
        client.execute(
            "ALTER SYSTEM SET wal_level = logical;
             ALTER SYSTEM SET max_slot_wal_keep_size = 0;
             SELECT pg_reload_conf()",
        );
        for _ in 0..3 {
            client.execute(
                "CREATE TABLE filler (); DROP TABLE filler; SELECT pg_switch_wal(); CHECKPOINT",
            );
        }
        assert_eq!(
            client.value("SELECT wal_status, xmin IS NULL FROM pg_replication_slots"),
            "lost|f"
        );
        client.execute(
            "ALTER SYSTEM RESET max_slot_wal_keep_size; SELECT pg_reload_conf();
             ALTER TABLE marked SET (user_catalog_table = on);
             SELECT pg_create_logical_replication_slot('decoder', 'pgoutput');
             DELETE FROM plain WHERE id % 2 = 0; DELETE FROM marked WHERE id % 2 = 0;
             SELECT lo_from_bytea(0, (SELECT decode(string_agg(md5(g::text), ''), 'hex') FROM generate_series(1, 100000) g));
             SELECT lo_unlink(oid) FROM pg_largeobject_metadata",
        );
        server.stop();

        assert_predicts(&cluster);
        assert_eq!(
            commands(&assert_keeps_promises(&cluster, "--min-gain 0")),
            ["VACUUM FULL public.plain;"]
        );
        let outcome = cluster.tools("report pg_largeobject --format json").run();
        outcome.assert_warning(&["replication slot", "decoder"]);
        let size = cluster
            .copy()
            .execute("VACUUM FULL pg_largeobject; SELECT pg_relation_size('pg_largeobject')");
        assert_eq!(outcome.rows()[0]["rebuilt_bytes"].to_string(), size.trim());
        cluster.tools("report plain").run().assert_quiet_success();
    });
}

#[test]
fn a_damaged_slot_is_named_once_and_hides_no_other() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    (server.client())
        .execute(&(table("since", 2000) + "SELECT pg_create_physical_replication_slot('a_torn')"));
    leave_standby_slot(&server, "away");
    server.client().execute("DELETE FROM since");
    server.stop();
    let file = cluster.file("pg_replslot/a_torn/state");
    let whole = fs::read(&file).unwrap();
    for bytes in [
        &[],
        &whole[..90],
        &[&whole[..88], &[7], &whole[89..]].concat(),
    ] {
        fs::write(&file, bytes).unwrap();
        (cluster.tools("report").run())
            .assert_error(3, &["a_torn", "damaged"])
            .assert_warning(&["replication slot", "away"]);
    }
}

#[test]
fn a_prepared_transaction_of_any_database_is_predicted_with_and_named() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(&format!(
            "{}{} DELETE FROM before WHERE id % 2 = 0;
             \\connect template1
             BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'forgotten';
             \\connect postgres
             DELETE FROM since WHERE id % 2 = 0",
            table("before", 1000),
            table("since", 1000),
        ));
        let outcome = cluster.tools("report --min-gain 0").run();
        outcome
            .assert_code(0)
            .assert_warning(&["prepared", "forgotten"]);
        assert!(
            outcome
                .stdout
                .contains("First deal with the prepared transaction"),
            "{outcome}"
        );
        assert_eq!(
            commands(&assert_keeps_promises(&cluster, "--min-gain 0")),
            ["VACUUM FULL public.before;"]
        );
    });
}

#[test]
fn a_table_that_a_prepared_transaction_has_locked_gets_no_command() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let tables = ["read", "written", "free"]
            .map(|name| table(name, 1000) + &format!("DELETE FROM {name} WHERE id % 2 = 0;"));
        // The files that it creates and drops, and its subtransaction, come before the locks in its record.
        cluster.execute(&format!(
            "{} CREATE TABLE dropped ();
             BEGIN; CREATE TABLE created (); DROP TABLE dropped;
             SAVEPOINT inner_one; INSERT INTO written VALUES (0); SELECT FROM read LIMIT 1;
             PREPARE TRANSACTION 'forgotten'",
            tables.concat()
        ));
        let outcome = cluster.tools("report --min-gain 0").run();
        for name in ["public.read", "public.written"] {
            outcome.assert_warning(&[name, "not advised", "forgotten"]);
        }
        let advised = outcome
            .stdout
            .lines()
            .filter(|line| line.contains("-- frees"));
        assert_eq!(
            advised
                .map(|line| line.contains("public.free"))
                .collect::<Vec<_>>(),
            [true]
        );
        let waited = cluster.execute(
            "SET lock_timeout = '50ms';
             \\set ON_ERROR_STOP off
             VACUUM FULL read;
             \\echo :SQLSTATE
             VACUUM FULL free;
             \\echo :SQLSTATE",
        );
        assert_eq!(waited, "55P03\n00000\n");
    });
}
