//! Tables through their life: loaded, churned, emptied and rebuilt, with and without TOAST.

use tests::{Index, Mirror, Row, Table};

const INDEXES: [Index; 4] = [
    Index::btree("id").unique(),
    Index::hash("id"),
    Index::bloom("id,a"),
    Index::gin("tags"),
];

fn items() -> Table {
    Table::new("items", "id int4, a int4, name text, tags int4[]")
}

/// Rows with these ids, in shuffled order.
fn rows(first: u32, last: u32) -> String {
    format!(
        "SELECT g, nullif(g % 100, 7), nullif(left(md5(g::text), g % 33), ''),
                CASE WHEN g % 50 > 0 THEN ARRAY[g % 3, 10 + g % 400, 1000 + g] END
         FROM generate_series({first}, {last}) g ORDER BY random()"
    )
}

/// Changes a table that has the ids up to `count`.
fn churn(mirror: &Mirror, count: u32) {
    // No index has `name`, so these are HOT wherever the page has room, and make chains.
    mirror.update(&["name='first'"], &["a < 20"]);
    mirror.update(&["name=null"], &["a < 10"]);
    mirror.update(
        &["a='5'", "tags='{1,2,77}'"],
        &["a > 4", "a < 30", &format!("id > {}", count / 4)],
    );
    mirror.delete(&[
        &format!("id > {}", count / 8),
        &format!("id <= {}", count * 5 / 8),
    ]);
    mirror.vacuum("");
    mirror.load(&rows(count + 1, count * 3 / 2));
    mirror.update(
        &["name='a longer name than any that the rows were loaded with'"],
        &["a < 15"],
    );
    mirror.update(&["tags=null"], &["tags && '{20,21,22}'"]);
    mirror.delete(&["a is null"]);
}

fn removed(report: &[Row], relation: &str) -> u64 {
    let row = report.iter().find(|row| row["relation"] == relation);
    row.unwrap()["removed"].as_u64().unwrap()
}

#[test]
fn after_load_after_churn_and_after_a_rebuild() {
    let mut mirror = Mirror::new(items());
    mirror.load(&rows(1, 8000));
    for index in INDEXES {
        mirror.create_index(index);
    }
    mirror.assert_postgres_accepts();

    churn(&mirror, 8000);
    mirror.assert_postgres_accepts();

    mirror.delete(&["a > 60"]);
    mirror.vacuum("--full");
    mirror.assert_postgres_accepts();
}

#[test]
fn indexes_grown_from_nothing_in_the_smallest_pool() {
    let mirror = Mirror::new(items().with_indexes(&INDEXES))
        .with_flags("--buffers 128kB --max-wal-size 4MB --work-mem 64kB");
    // Nearly every eviction has to sync the log, so this is kept small.
    mirror.load(&rows(1, 1200));
    churn(&mirror, 1200);
    mirror.assert_postgres_accepts();
}

#[test]
fn hot_chains_under_a_fillfactor() {
    let mut mirror = Mirror::new(items().with_fillfactor(30).with_indexes(&INDEXES[..2]));
    mirror.load(&rows(1, 3000));
    let loaded = mirror.database.report("pgstattuple items");
    assert!(
        loaded["tuple_percent"].as_f64().unwrap() < 30.0,
        "{loaded:?}"
    );

    mirror.update(&["name='second'"], &[]);
    mirror.update(&["name='third'"], &["a < 50"]);
    // An index that is built now must point at the start of each chain.
    mirror.create_index(INDEXES[2]);
    mirror.create_index(INDEXES[3]);
    let report = mirror.vacuum("");
    assert_eq!(
        removed(&report, "public.btree_id"),
        0,
        "the updates were not HOT"
    );
    assert_eq!(
        mirror.database.report("pgstattuple items")["table_len"],
        loaded["table_len"]
    );

    // The chains now start at redirects.
    mirror.update(&["name='fourth'"], &["a < 70"]);
    mirror.delete(&["a < 20"]);
    mirror.assert_postgres_accepts();
}

#[test]
fn an_index_on_a_column_that_hot_updates_changed() {
    let mut mirror = Mirror::new(items().with_fillfactor(40));
    mirror.load(&rows(1, 2000));
    mirror.update(&["name='changed'", "a='1'"], &["id < 1500"]);
    mirror.create_index(Index::btree("name"));
    mirror.create_index(Index::hash("a"));
    mirror.assert_postgres_accepts();
}

#[test]
fn never_filled_then_emptied_then_filled_again() {
    let mirror = Mirror::new(items().with_indexes(&INDEXES));
    mirror.assert_postgres_accepts();

    mirror.load(&rows(1, 4000));
    mirror.delete(&[]);
    mirror.assert_postgres_accepts();

    mirror.load(&rows(2001, 5000));
    mirror.assert_postgres_accepts();
}

#[test]
fn a_table_that_needs_no_toast() {
    let mirror = Mirror::new(Table::new("points", "id int8, flag bool, x int2, y float8"));
    mirror.load("SELECT g, g % 2 = 0, nullif(g % 9, 0), g / 7.0 FROM generate_series(1, 5000) g");
    assert!(
        mirror
            .database
            .relation_files()
            .keys()
            .all(|name| !name.contains("toast"))
    );
    mirror.update(&["x=null", "flag='true'"], &["id < 2000"]);
    mirror.delete(&["id > 4000"]);
    mirror.assert_postgres_accepts();
}

/// Values on both sides of every threshold: short headers, compression in place, and chunks that
/// are compressed or not.
fn documents(first: u32, last: u32) -> String {
    format!(
        "SELECT g, 0,
                CASE g % 4 WHEN 0 THEN left(noise, size)
                           WHEN 1 THEN repeat('ab', size)
                           WHEN 2 THEN repeat(left(noise, 300), size / 100) END,
                CASE WHEN g % 3 = 0 THEN decode(left(noise, size / 2 * 2), 'hex') END,
                CASE WHEN g % 5 = 0 THEN ARRAY(SELECT n * (g % 2) FROM generate_series(1, size / 8) n) END
         FROM generate_series({first}, {last}) g,
              LATERAL (SELECT (ARRAY[0, 126, 127, 1990, 2010, 2040, 3992, 3993, 8200, 20000, 70000])
                              [1 + g % 11]) sizes (size),
              LATERAL (SELECT string_agg(md5(g || ' ' || n), '')
                       FROM generate_series(0, size / 32) n) noises (noise)"
    )
}

#[test]
fn toasted_values() {
    let table = Table::new(
        "documents",
        "id int4, version int4, body text, scan bytea, marks int4[]",
    );
    let mut mirror = Mirror::new(table.with_indexes(&[Index::btree("id"), Index::hash("body")]));
    mirror.load(&documents(1, 140));
    mirror.create_index(Index::gin("marks"));
    mirror.create_index(Index::bloom("body"));

    // A new version keeps the values that it does not change, and the old one's others are freed.
    mirror.update(&["version='1'"], &["id <= 100"]);
    mirror.update(&["body='short'"], &["id <= 20"]);
    let long: String = (0..9000).map(|number| format!("{number:x}")).collect();
    mirror.update(
        &[&format!("body='{long}'"), "scan=null"],
        &["id > 30", "id <= 40"],
    );
    mirror.delete(&["id > 110"]);
    let report = mirror.vacuum("");
    assert!(
        removed(&report, "pg_toast.pg_toast_16384") > 0,
        "{report:?}"
    );
    mirror.load(&documents(141, 190));
    mirror.assert_postgres_accepts();

    mirror.delete(&["id > 50", "id <= 70"]);
    mirror.vacuum("--full");
    mirror.load(&documents(191, 210));
    mirror.assert_postgres_accepts();
}
