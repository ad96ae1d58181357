//! Indexes on unusual keys, and indexes caught in the middle of a change.

use tests::{Cluster, PAGE_SIZE, newest, on_every_installation};

use super::oracle::{Selection, ask, assert_same_set, assert_same_text, copy};

/// Both B-trees and hash indexes keep their flags here.
const SPECIAL_FLAGS: usize = PAGE_SIZE - 4;

const INDEX_SCANS_ONLY: &str = "SET enable_seqscan = off; SET enable_bitmapscan = off;";

#[test]
fn unusual_keys_and_shapes() {
    const SCRIPT: &str = "
        CREATE TYPE mood AS ENUM ('low', 'high');
        ALTER TYPE mood ADD VALUE 'middling' BEFORE 'high';
        CREATE TABLE odd (id int, long text, label name, mood mood, words text[], ids int8[]);
        INSERT INTO odd
        SELECT g, lpad(g::text, 5, '0') || repeat('z', 3000 * (g % 2)), 'n' || g % 900,
               (enum_range(NULL::mood))[1 + g % 4], ARRAY['all', md5((g % 3000)::text)], ARRAY[g, g % 5]
        FROM generate_series(1, 30000) g;
        CREATE INDEX odd_compressed ON odd (long);
        CREATE INDEX odd_name_and_enum ON odd (label, mood DESC);
        CREATE INDEX odd_gin ON odd USING gin (words, ids);
        CREATE INDEX odd_many_buckets ON odd USING hash (id) WITH (fillfactor = 10);
        INSERT INTO odd VALUES (-1, '', '', 'low', '{all,late}', '{3}'), (-2, '', '', 'low', '{late}', '{4}');
        CREATE TABLE split (id int, tags int[]) PARTITION BY HASH (id);
        CREATE TABLE split_0 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE split_1 PARTITION OF split FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE INDEX split_id ON split (id);
        CREATE INDEX split_tags ON split USING gin (tags);
        INSERT INTO split SELECT g, ARRAY[g % 7] FROM generate_series(1, 500) g;
    ";
    let mut cases: Vec<(&str, &str, Vec<String>)> = Vec::new();
    let mut add = |table, plan, conditions: &[&str]| {
        cases.push((
            table,
            plan,
            conditions.iter().map(ToString::to_string).collect(),
        ))
    };
    add(
        "odd",
        "odd_compressed",
        &["long > '12345'", "long <= '12400'"],
    );
    add("odd", "odd_compressed --backward", &["long >= '29001zz'"]);
    add(
        "odd",
        "odd_name_and_enum",
        &["label = 'n77'", "mood >= 'middling'"],
    );
    add(
        "odd",
        "odd_name_and_enum",
        &["label < 'n11'", "mood is null"],
    );
    add(
        "odd",
        "odd_gin",
        &["words @> '{all}'", "ids && '{3,29999}'"],
    );
    add(
        "odd",
        "odd_gin",
        &["words && '{late,c4ca4238a0b923820dcc509a6f75849b}'"],
    );
    add("odd", "odd_gin", &["ids @> '{30000,0}'"]);
    add("split", "split_id --bitmap", &["id > 450"]);
    add("split", "split_tags", &["tags @> '{3}'"]);
    for id in (1..30_000).step_by(1999) {
        add("odd", "odd_many_buckets", &[&format!("id = {id}")]);
    }
    let selections: Vec<_> = cases
        .iter()
        .map(|(table, _, conditions)| Selection::new(table, "id", conditions))
        .collect();

    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server.client().execute(SCRIPT);
        let expected = ask(&server.client(), selections.iter().map(Selection::copy));
        server.stop();
        for (((_, plan, _), selection), expected) in cases.iter().zip(&selections).zip(expected) {
            assert!(expected.lines().count() > 1, "{selection:?}");
            assert_same_set(
                &selection.scan(&cluster, &format!("--index {plan}")).run(),
                &expected,
            );
        }
    });
}

/// Only a crash leaves such a leaf behind, so the flag is set by hand. Its entries then no longer count.
#[test]
fn a_half_dead_leaf_is_passed_over_as_the_server_does() {
    let cluster = Cluster::new(newest()).without_checksums();
    let file = cluster.execute(
        "CREATE TABLE numbers AS SELECT generate_series(1, 2000) AS id;
         CREATE INDEX numbers_id ON numbers (id);
         SELECT pg_relation_filepath('numbers_id')",
    );
    cluster.edit_page(file.trim(), 2, |page| page[SPECIAL_FLAGS] |= 16);

    for (condition, order, flags) in [
        ("id > 0", "", ""),
        ("id > 0", "DESC", "--backward"),
        ("id > 500", "", ""),
        ("id < 500", "DESC", "--backward"),
    ] {
        let selection = Selection::new("numbers", "id", &[condition]);
        let query = copy(&format!("({} ORDER BY id {order})", selection.select("id")));
        let expected = cluster
            .copy()
            .execute(&format!("{INDEX_SCANS_ONLY} {query}"));
        assert!(!expected.contains("\n450\n") && !expected.contains("\n550\n"));
        let ours = selection
            .scan(&cluster, &format!("--index numbers_id {flags}"))
            .text();
        assert_same_text(&ours, &expected, condition);
    }
}

/// With the flag set by hand, the entries that a split moved no longer count, and are sought in the
/// parent bucket instead.
#[test]
fn a_bucket_being_populated_is_searched_as_the_server_does() {
    const BUCKET: u8 = 2;
    const BEING_POPULATED: u8 = 16;
    const BUCKET_NUMBER: usize = PAGE_SIZE - 8;

    let cluster = Cluster::new(newest()).without_checksums();
    let server = cluster.start();
    server.client().execute(
        "CREATE TABLE numbers (id int);
         CREATE INDEX numbers_id ON numbers USING hash (id);
         INSERT INTO numbers SELECT generate_series(1, 2400); CHECKPOINT",
    );
    let file = server.client().file_of("numbers_id");
    let before_split = std::fs::read(cluster.file(&file)).unwrap();
    server
        .client()
        .execute("INSERT INTO numbers SELECT generate_series(2401, 2600)");
    server.stop();
    // Bucket 8, on block 10, was split off bucket 0, on block 1. The parent gets its old entries back.
    cluster.edit_page(&file, 10, |page| {
        assert_eq!((page[SPECIAL_FLAGS], page[BUCKET_NUMBER]), (BUCKET, 8));
        page[SPECIAL_FLAGS] |= BEING_POPULATED;
    });
    cluster.edit_page(&file, 1, |page| {
        page.copy_from_slice(&before_split[PAGE_SIZE..][..PAGE_SIZE])
    });

    let served = cluster.copy();
    let server = served.start();
    let in_new_bucket = "SELECT id FROM numbers WHERE hashint4(id) & 15 = 8 AND id % 10 = 0 AND id NOT BETWEEN 2401 AND 2500";
    for id in server.client().execute(in_new_bucket).lines() {
        let selection = Selection::new("numbers", "id", &[format!("id = {id}")]);
        let expected = server
            .client()
            .execute(&format!("{INDEX_SCANS_ONLY} {}", selection.copy()));
        assert_eq!(expected, format!("id\n{id}\n"));
        assert_same_set(
            &selection.scan(&cluster, "--index numbers_id").run(),
            &expected,
        );
    }
}
