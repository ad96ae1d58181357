//! Scans of damaged files end with an error that says where, and never crash or hang.

use std::fs;
use std::ops::Range;

use tests::{Cluster, PAGE_SIZE, newest};

use super::oracle::{Selection, assert_same_set, copy};
use crate::support::{assert_survives_random_damage, file_of, shop};

#[test]
fn a_bad_heap_page_gives_exit_code_3_through_every_plan() {
    let cluster = shop().cluster.copy();
    let file = file_of(&cluster, "orders");
    cluster.edit_page(&file, 0, |page| page[5000] ^= 1);

    for plan in [
        "",
        "--count",
        "--index orders_pkey",
        "--index orders_pkey --bitmap",
        "--index orders_hash",
    ] {
        let outcome = Selection::new("orders", "", &["id = 1"])
            .filter(&cluster, plan)
            .run();
        outcome.assert_error(3, &["orders", &file, "block 0"]);
    }
}

#[test]
fn a_leaf_that_links_backward_is_named() {
    const BTPO_NEXT: usize = PAGE_SIZE - 12;
    let cluster = shop().cluster.copy().without_checksums();
    let file = file_of(&cluster, "orders_pkey");
    cluster.edit_page(&file, 4, |page| page[BTPO_NEXT] = 1);
    let outcome = cluster
        .tools("scan orders --index orders_pkey --count")
        .run();
    outcome.assert_error(3, &["orders_pkey", &file, "block 1"]);
}

#[test]
fn a_metapage_that_would_hide_entries_is_damage() {
    const BTM_ROOT: Range<usize> = 32..36;
    const HASHM_MAXBUCKET: Range<usize> = 48..52;
    const HASHM_HIGHMASK: Range<usize> = 52..56;
    let cases = [
        ("orders_pkey", BTM_ROOT, 0),
        ("orders_hash", HASHM_HIGHMASK, 0),
        (
            "orders_hash",
            HASHM_MAXBUCKET.start..HASHM_HIGHMASK.end,
            0xFF,
        ),
    ];
    for (index, field, byte) in cases {
        let cluster = shop().cluster.copy().without_checksums();
        let file = file_of(&cluster, index);
        cluster.edit_page(&file, 0, |page| page[field].fill(byte));
        let outcome = cluster
            .tools(&format!("scan orders --index {index} --where id=1"))
            .run();
        outcome.assert_error(3, &[index, "block 0"]);
    }
}

#[test]
fn a_table_shorter_than_its_statistics_gets_a_warning() {
    let cluster = shop().cluster.copy();
    let file = cluster.execute("ANALYZE orders; SELECT pg_relation_filepath('orders')");
    cluster.truncate(file.trim(), 10 * PAGE_SIZE as u64);
    for command in ["scan orders --count", "pgstattuple orders"] {
        cluster
            .tools(command)
            .run()
            .assert_code(0)
            .assert_warning(&["orders", "shorter"]);
    }
}

/// The later ranges have more output than may wait, so their jobs are held back when the scan fails.
#[test]
fn a_parallel_scan_prints_the_rows_before_a_bad_page_and_ends() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute(
        "CREATE TABLE long (id int, body text) WITH (fillfactor = 10);
         INSERT INTO long SELECT g, repeat('x', 60000) FROM generate_series(1, 1000) g",
    );
    let file = server.client().file_of("long");
    let rows_before = server
        .client()
        .value("SELECT count(*) FROM long WHERE ctid < '(20,0)'");
    assert!(
        server
            .client()
            .value("SELECT pg_relation_size('long') / 8192")
            .parse::<u32>()
            .unwrap()
            > 768
    );
    server.stop();
    cluster.edit_page(&file, 20, |page| page[5000] ^= 1);

    for format in ["csv", "json", "table"] {
        let outcome = cluster
            .tools(&format!("scan long --jobs 3 --format {format}"))
            .run();
        outcome.assert_error(3, &["long", "block 20"]);
        let printed = outcome.stdout.matches('x').count() / 60_000;
        assert_eq!(printed.to_string(), rows_before, "{format}");
    }
}

#[test]
fn a_lost_toast_chunk_is_damage_only_to_its_column() {
    let cluster = Cluster::new(newest());
    let file = cluster.execute(
        "CREATE TABLE large AS SELECT 1 AS id, string_agg(md5(g::text), '') AS body FROM generate_series(1, 1000) g;
         SELECT pg_relation_filepath(reltoastrelid) FROM pg_class WHERE relname = 'large'",
    );
    cluster.edit_page(file.trim(), 1, |page| page.fill(0));
    let outcome = cluster.tools("scan large").run();
    outcome.assert_error(3, &["pg_toast", file.trim(), "block 1"]);
    assert_eq!(outcome.stdout, "id,body\n");
    assert_eq!(cluster.tools("scan large --columns id").text(), "id\n1\n");
}

/// The index from before a vacuum stands in for a bitmap that was built before it. The heap's pages
/// are all-visible by now, so trusting the bitmap without fetching them would return dead rows.
#[test]
fn entries_that_a_vacuum_has_overtaken_give_no_rows() {
    let cluster = Cluster::new(newest());
    let file = cluster.execute(
        "CREATE TABLE numbers AS SELECT generate_series(1, 5000) AS id;
         CREATE INDEX numbers_id ON numbers (id);
         DELETE FROM numbers WHERE id % 3 = 0 OR id > 4000;
         SELECT pg_relation_filepath('numbers_id')",
    );
    let index = cluster.file(file.trim());
    let before_vacuum = fs::read(&index).unwrap();
    let expected = cluster.execute(&format!(
        "VACUUM (INDEX_CLEANUP on) numbers; {}",
        copy("numbers")
    ));
    fs::write(&index, before_vacuum).unwrap();
    let plans = ["--index numbers_id", "--index numbers_id --bitmap"];

    // In a cleanly stopped cluster nothing explains such an index.
    for plan in plans {
        let outcome = cluster.tools(&format!("scan numbers --count {plan}")).run();
        outcome.assert_error(3, &["numbers", "index entry"]);
    }
    cluster.start().crash();
    fs::remove_dir_all(cluster.file("pg_wal")).unwrap();
    for plan in plans {
        let mut outcome = cluster
            .tools(&format!("scan numbers --allow-inconsistent {plan}"))
            .run();
        outcome.assert_warning(&["approximate"]);
        outcome.stderr.clear();
        assert_same_set(&outcome, &expected);
    }
}

#[test]
fn random_damage_never_crashes() {
    assert_survives_random_damage(&[
        ("scan plain", "plain"),
        ("scan evolved", "evolved"),
        ("scan toasty", "toasty"),
        ("scan toasty", "pg_attribute"),
        ("scan hot --index hot_pkey", "hot"),
        (
            "scan bt --index bt_dedup --where grp>2 --backward",
            "bt_dedup",
        ),
        (
            "scan bt_holes --index bt_holes_k --where k>002 --count",
            "bt_holes_k",
        ),
        ("scan hs_skew --index hs_skew_k --where k=2", "hs_skew_k"),
        ("scan bl --index bl_default --where a=3", "bl_default"),
        (
            "scan gn --index gn_tags --where tags&&{0,1,107} --count",
            "gn_tags",
        ),
        ("scan bt --index bt_desc --count", "pg_index"),
    ]);
}
