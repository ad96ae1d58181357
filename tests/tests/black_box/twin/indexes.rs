//! The shapes that each kind of index can take. Each test also asserts that it reached its shape.

use tests::{Index, Mirror, Table};

fn figure(mirror: &Mirror, command: &str, field: &str) -> u64 {
    mirror.database.report(command)[field].as_u64().unwrap()
}

/// Keys of up to 2,566 bytes. The server would compress a tenth of them, which we do not.
fn wide_keys(first: u32, last: u32) -> String {
    format!(
        "SELECT g, lpad(g::text, 6, '0') ||
                   CASE WHEN g % 10 = 0 THEN repeat('compressible ', 190)
                        ELSE (SELECT string_agg(md5(g || ' ' || n), '')
                              FROM generate_series(0, g % 80) n) END,
                nullif(g % 4, 0)
         FROM generate_series({first}, {last}) g ORDER BY random()"
    )
}

#[test]
fn deep_btrees_that_lose_and_reuse_whole_subtrees() {
    let table = Table::new("wide", "id int4, label text, part int2");
    let mut mirror = Mirror::new(table.with_indexes(&[Index::btree("label").unique()]));
    mirror.load(&wide_keys(1, 1200));
    mirror.create_index(Index::btree("part,label"));
    mirror.assert_postgres_accepts_unvacuumed_indexes();
    assert!(figure(&mirror, "pgstatindex btree_part_label", "tree_level") >= 1);

    mirror.delete(&["id <= 100"]);
    mirror.delete(&["id > 200", "id <= 900"]);
    mirror.delete(&["id > 1100"]);
    mirror.assert_postgres_accepts();
    let deleted = figure(&mirror, "pgstatindex btree_label", "deleted_pages");
    assert!(deleted > 50);

    mirror.load(&wide_keys(300, 800));
    mirror.assert_postgres_accepts();
    assert!(figure(&mirror, "pgstatindex btree_label", "deleted_pages") < deleted / 2);
}

/// Keys that differ only at their ends cannot be shortened on inner pages.
#[test]
fn tall_btrees_that_shrink_to_one_leaf() {
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g, (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 50) n) || g
             FROM generate_series({first}, {last}) g ORDER BY random()"
        )
    };
    let table = Table::new("tall", "id int4, label text");
    let mut mirror = Mirror::new(table.with_indexes(&[Index::btree("label")]));
    mirror.load(&rows(1000, 1500));
    mirror.create_index(Index::btree("label,id"));
    assert!(figure(&mirror, "pgstatindex btree_label", "tree_level") >= 3);

    mirror.delete(&["id < 1500"]);
    mirror.assert_postgres_accepts();
    assert_eq!(figure(&mirror, "pgstatindex btree_label", "leaf_pages"), 1);

    mirror.load(&rows(1200, 1499));
    mirror.assert_postgres_accepts();
}

#[test]
fn btrees_of_duplicates_and_nulls() {
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g, nullif(g % 3, 0), nullif(g / 1000, 2)::text, CASE WHEN g % 2 = 0 THEN g END,
                    round(g % 2, g % 3)
             FROM generate_series({first}, {last}) g"
        )
    };
    let table = Table::new(
        "repeats",
        "id int4, few int4, run text, rare int8, amount numeric",
    );
    let mut mirror =
        Mirror::new(table.with_indexes(&[Index::btree("few"), Index::btree("rare").unique()]));
    mirror.load(&rows(1, 12_000));
    mirror.create_index(Index::btree("run,few"));
    mirror.create_index(Index::btree("few,rare,id").unique());
    // Equal numerics can differ in their digits, so they must not be deduplicated.
    mirror.create_index(Index::btree("amount"));
    for index in ["btree_few", "btree_run_few"] {
        let entries = figure(&mirror, &format!("pgstattuple {index}"), "tuple_count");
        assert!(
            entries < 4000,
            "{index} is not deduplicated: {entries} entries"
        );
    }

    // The new rows take the places of the old, in the middle of posting lists.
    mirror.delete(&["id > 2000", "id < 9000", "rare is null"]);
    mirror.delete(&["id > 10000", "id < 11500"]);
    mirror.vacuum("");
    mirror.load(&rows(12_001, 17_000));
    mirror.update(&["few='2'"], &["id < 3000"]);
    mirror.assert_postgres_accepts();
}

#[test]
fn hash_indexes_that_split_overflow_and_shrink() {
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g, nullif(g % 5, 0), 'name ' || g % 3000 FROM generate_series({first}, {last}) g"
        )
    };
    let table = Table::new("hashed", "id int8, few int4, name text");
    let mut mirror = Mirror::new(table.with_indexes(&[Index::hash("id"), Index::hash("few")]));
    mirror.load(&rows(1, 15_000));
    mirror.create_index(Index::hash("name"));
    mirror.assert_postgres_accepts_unvacuumed_indexes();
    assert!(figure(&mirror, "pgstathashindex hash_id", "bucket_pages") > 16);
    let overflow = figure(&mirror, "pgstathashindex hash_few", "overflow_pages");
    assert!(overflow > 20);

    mirror.delete(&["id > 3000"]);
    mirror.vacuum("");
    assert!(figure(&mirror, "pgstathashindex hash_few", "overflow_pages") < overflow / 2);
    mirror.load(&rows(15_001, 20_000));
    mirror.assert_postgres_accepts();
    assert_eq!(
        figure(&mirror, "pgstathashindex hash_id", "live_items"),
        8000
    );
}

#[test]
fn bloom_indexes_of_other_lengths_and_bits() {
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g, nullif(g % 50, 0), nullif('name ' || g % 70, 'name 1')
             FROM generate_series({first}, {last}) g"
        )
    };
    let mut mirror = Mirror::new(
        Table::new("sieve", "id int4, a int4, name text").with_indexes(&[
            Index::bloom("a").signature(16, &[1]),
            Index::bloom("name,a,id").signature(4096, &[30, 2, 7]),
        ]),
    );
    mirror.load(&rows(1, 4000));
    // The length is rounded up to whole words of 16 bits.
    mirror.create_index(Index::bloom("id,name").signature(100, &[2, 4]));
    assert_eq!(
        figure(&mirror, "pgstatbloomindex bloom_id_name", "signature_bits"),
        112
    );

    mirror.delete(&["id > 500", "id <= 3000"]);
    mirror.delete(&["a = 3"]);
    mirror.assert_postgres_accepts();
    let deleted = figure(&mirror, "pgstatbloomindex bloom_name_a_id", "deleted_pages");
    assert!(deleted > 100);

    mirror.load(&rows(4001, 6000));
    mirror.assert_postgres_accepts();
    assert!(figure(&mirror, "pgstatbloomindex bloom_name_a_id", "deleted_pages") < deleted / 2);
}

#[test]
fn gin_indexes_with_lists_trees_and_a_pending_list() {
    // Key 0 is in nearly every row, which takes a posting tree of several pages.
    let rows = |first: u32, last: u32| {
        format!(
            "SELECT g,
                    CASE g % 200 WHEN 0 THEN NULL WHEN 1 THEN '{{}}' WHEN 2 THEN '{{NULL,5,5}}'
                         ELSE ARRAY[0, 1 + g % 4, 10 + g % 300, 1000 + g / 5] END,
                    CASE WHEN g % 20 = 0 THEN ARRAY[repeat(md5(g::text), g / 20 % 30), 'shared'] END
             FROM generate_series({first}, {last}) g"
        )
    };
    let table = Table::new("tagged", "id int4, tags int4[], words text[]");
    let mut mirror = Mirror::new(table.with_indexes(&[Index::gin("words")]));
    mirror.load(&rows(1, 24_000));
    mirror.create_index(Index::gin("tags"));
    mirror.load(&rows(24_001, 24_300));
    // One row whose entries fill several pending pages.
    mirror.load("SELECT 0, ARRAY(SELECT generate_series(1, 1500)), NULL");
    assert!(figure(&mirror, "pgstatginindex gin_tags", "pending_pages") > 2);
    mirror.assert_postgres_accepts_unvacuumed_indexes();

    mirror.delete(&["id > 1000", "id <= 21000"]);
    mirror.vacuum("");
    assert_eq!(
        figure(&mirror, "pgstatginindex gin_tags", "pending_pages"),
        0
    );
    mirror.load(&rows(30_001, 38_000));
    mirror.update(&["tags='{0,7}'"], &["id <= 500"]);
    mirror.assert_postgres_accepts();
}

#[test]
fn btrees_with_descending_columns() {
    let table = Table::new("wide", "id int4, label text, part int2");
    let mut mirror = Mirror::new(table.with_indexes(&[
        Index::btree("part desc,id"),
        Index::btree("id desc").unique(),
    ]));
    mirror.load(&wide_keys(1, 1500));
    mirror.create_index(Index::btree("part,label desc"));
    // Past its first rows, a load merges sorted entries into the trees.
    mirror.load(
        "SELECT g, 'short', nullif(g % 4, 0) FROM generate_series(2000, 60000) g ORDER BY random()",
    );
    mirror.update(&["part = 2"], &["id > 900", "id < 30000"]);
    mirror.assert_postgres_accepts();
    assert!(figure(&mirror, "pgstatindex btree_id_desc", "tree_level") >= 1);
}
