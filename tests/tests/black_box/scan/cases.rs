//! Every table of the two case files, byte for byte.

use tests::{Fixture, io_methods, newest, on_every_installation};

use super::oracle::{ask, assert_same_text, copy};

/// Each table that has rows of its own, with all its columns.
const TABLES: &str = "
    SELECT class.oid::regclass::text AS name,
           string_agg(quote_ident(attname), ',' ORDER BY attnum) AS listed
    FROM pg_class class
    JOIN pg_attribute ON attrelid = class.oid AND attnum > 0 AND NOT attisdropped
    WHERE class.oid >= 16384 AND relkind IN ('r', 'm') AND relispopulated
    GROUP BY class.oid";

#[test]
fn the_hard_cases_match_copy() {
    on_every_installation(|installation| assert_tables_match(Fixture::hard(installation), &[""]));
}

#[test]
fn the_pitfalls_match_copy() {
    on_every_installation(|installation| {
        assert_tables_match(Fixture::pitfalls(installation), &[""]);
    });
}

/// Fetching a TOAST value needs pins of its own while the table's stream holds its share.
#[test]
fn the_hard_cases_match_copy_in_the_smallest_pool() {
    let mut settings = vec!["--buffers 256kB --read-mode block --jobs 1".to_owned()];
    for method in io_methods() {
        settings.push(format!("--buffers 256kB --jobs 4 --io-method {method}"));
    }
    let settings: Vec<_> = settings.iter().map(String::as_str).collect();
    assert_tables_match(Fixture::hard(newest()), &settings);
}

fn assert_tables_match(fixture: &Fixture, settings: &[&str]) {
    let served = fixture.cluster.copy();
    let server = served.start();
    let tables = server.client().rows(TABLES);
    assert!(tables.len() > 10);

    let copies = tables.iter().map(|table| {
        let columns = table["listed"].as_str().unwrap_or("*");
        copy(&format!(
            "(SELECT {columns} FROM {})",
            table["name"].as_str().unwrap()
        ))
    });
    for (table, expected) in tables.iter().zip(ask(&server.client(), copies)) {
        let name = table["name"].as_str().unwrap();
        for flags in settings {
            let scan = fixture
                .cluster
                .tools(&format!("scan {flags}"))
                .argument(name);
            assert_same_text(&scan.text(), &expected, name);
        }
    }
}
