//! Whatever is wrong is said in every output, and stops nothing else.

use std::fs;

use tests::{Cluster, newest};

use super::support::{only, report, row_of, samples, warehouse, with_page};
use crate::support::file_of;

#[test]
fn a_damaged_table_is_named_and_the_rest_are_reported() {
    let cluster = warehouse().copy();
    cluster.edit_page(&file_of(&cluster, "tidy"), 3, |page| page[5000] ^= 1);

    let (outcome, page) = with_page(report(&cluster, "--format json --fail-over 1"));
    outcome
        .assert_code(3)
        .assert_message(&["public.tidy", "checksum"]);
    assert!(row_of(&outcome.rows(), "public.tidy")["rebuilt_bytes"].is_null());
    assert!(row_of(&outcome.rows(), "public.bloated")["advice"].is_string());
    assert!(page.contains("could not be read") && page.contains("checksum"));

    let metrics = cluster.tools("report --format prometheus").run();
    assert_eq!(
        only(&samples(&metrics.stdout), "millrace_report_failures"),
        1
    );
    let screen = cluster.tools("report tidy").run().stdout;
    assert!(
        screen.contains("not predicted") && !screen.contains("Nothing is worth"),
        "{screen}"
    );
}

#[test]
fn an_unreadable_database_stops_no_other_and_shared_catalogs_count_once() {
    let cluster = Cluster::new(newest());
    let oid = cluster.execute(
        "CREATE DATABASE broken; CREATE DATABASE shop; SELECT oid FROM pg_database WHERE datname = 'broken';
         \\connect shop
         CREATE TABLE orders AS SELECT generate_series(1, 20000) AS id; DELETE FROM orders WHERE id < 15000",
    );
    fs::remove_file(cluster.file(format!("base/{}/pg_filenode.map", oid.trim()))).unwrap();

    let outcome = report(&cluster, "--format json").run();
    outcome.assert_error(3, &["database broken"]);
    let rows = outcome.rows();
    let count = |relation: &str| {
        rows.iter()
            .filter(|row| row["relation"] == relation)
            .count()
    };
    assert_eq!(
        (count("pg_catalog.pg_class"), count("pg_catalog.pg_authid")),
        (4, 1)
    );
    assert_eq!(rows[0]["database"], "shop");
    let screen = report(&cluster, "").run().stdout;
    assert!(
        screen.contains("in database shop:\n  VACUUM FULL public.orders;"),
        "{screen}"
    );
}

#[test]
fn lost_wal_makes_every_output_approximate() {
    let cluster = warehouse().copy();
    let server = cluster.start();
    (server.client())
        .execute("CREATE TABLE recent (id int); CHECKPOINT; INSERT INTO recent VALUES (1)");
    server.crash();
    std::fs::remove_dir_all(cluster.file("pg_wal")).unwrap();

    let (outcome, page) = with_page(cluster.tools("report --allow-inconsistent --format json"));
    outcome
        .assert_code(0)
        .assert_warning(&["WAL", "approximate"])
        .assert_warning(&["public.recent", "empty"]);
    assert!(outcome.rows().iter().all(|row| row["consistent"] == false));
    assert!(page.contains("approximate") && page.contains("public.recent"));
    let metrics = cluster
        .tools("report --allow-inconsistent --format prometheus")
        .run();
    assert_eq!(
        only(&samples(&metrics.stdout), "millrace_report_consistent"),
        0
    );
}

#[test]
fn prepared_transactions_and_invalid_indexes_are_warned_of() {
    let cluster = warehouse().copy();
    cluster.execute(
        "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'loose_id'::regclass;
         BEGIN; INSERT INTO tidy VALUES (0); PREPARE TRANSACTION 'forgotten'",
    );
    let (outcome, page) = with_page(cluster.tools("report --all-databases"));
    assert_eq!(
        outcome.assert_code(0).stderr.lines().count(),
        2,
        "{outcome}"
    );
    for words in [["prepared", "forgotten"], ["invalid", "public.loose_id"]] {
        outcome.assert_warning(&words);
        assert!(words.iter().all(|word| page.contains(word)), "{words:?}");
    }
}
