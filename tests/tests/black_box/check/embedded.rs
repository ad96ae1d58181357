//! Millrace's own databases.

use std::fs;
use std::path::Path;

use tests::{Index, Millrace, Outcome, PAGE_SIZE, Table};

use super::victim::{assert_among, assert_findings, assert_nothing, assert_nothing_but_gaps, page};
use crate::support::seeded;

fn check(database: &Millrace) -> Outcome {
    database.tools("check --format json").run()
}

fn filled() -> Millrace {
    let database = Millrace::with_table(&Table::new(
        "items",
        "id int4, hot int4, name text, body text, tags int4[]",
    ));
    for index in [
        Index::btree("id"),
        Index::btree("name,id"),
        Index::hash("id"),
        Index::bloom("id"),
        Index::gin("tags"),
    ] {
        database.tools(&index.command("items")).text();
    }
    load(&database, 0..4000);
    database
}

fn load(database: &Millrace, ids: std::ops::Range<u32>) {
    let mut random = fastrand::Rng::with_seed(ids.start.into());
    let mut csv = "id,hot,name,body,tags\n".to_owned();
    for id in ids {
        let body: String = (0..id % 100 / 99 * 5000)
            .map(|_| random.alphabetic())
            .collect();
        csv += &format!("{id},0,{:0>300},{body},\"{{{},{id}}}\"\n", id / 3, id % 2);
    }
    database.load("items", &csv);
}

#[test]
fn churn_and_vacuum_leave_nothing_to_find() {
    let (database, mut random) = (filled(), seeded(0));
    for round in 0..12 {
        let (first, count) = (random.u32(..4000), random.u32(1..2000));
        let rows = format!("--where id>={first} --where id<{}", first + count);
        match round % 4 {
            0 => drop(
                database
                    .tools(&format!("update items --set hot={round} {rows}"))
                    .text(),
            ),
            1 => drop(database.tools(&format!("delete items {rows}")).text()),
            2 => drop(
                database
                    .tools(&format!("update items --set name=n{round} {rows}"))
                    .text(),
            ),
            _ => load(&database, first..first + count),
        }
        assert_nothing(&check(&database));
        if round % 3 == 1 {
            database
                .tools(if round == 7 {
                    "vacuum --full"
                } else {
                    "vacuum"
                })
                .text();
            assert_nothing_but_gaps(&check(&database));
        }
    }
}

#[test]
fn planted_damage() {
    let database = filled();
    let files = database.relation_files();
    let file_of = |part: &str| {
        let (_, path) = files.iter().find(|(name, _)| name.contains(part)).unwrap();
        path.strip_prefix(database.path())
            .unwrap()
            .to_str()
            .unwrap()
    };
    let check_with = |file: &str, damage: &dyn Fn(&mut Vec<u8>)| {
        let copy = database.copy();
        let mut bytes = fs::read(copy.file(file)).unwrap();
        damage(&mut bytes);
        fs::write(copy.file(Path::new(file)), bytes).unwrap();
        check(&copy)
    };
    let (heap, toast, btree) = (file_of("items"), file_of("pg_toast"), file_of("btree"));

    assert_findings(
        &check_with(heap, &|bytes| page(bytes, 2)[5000] ^= 1),
        &[("items", heap, Some(2), "checksum")],
    );
    assert_findings(
        &check_with(heap, &|bytes| page(bytes, 2).fill(0)),
        &[("items", heap, Some(2), "all zeros")],
    );
    assert_findings(
        &check_with(heap, &|bytes| bytes.push(0)),
        &[("items", heap, None, "whole number")],
    );
    assert_among(
        &check_with(heap, &|bytes| bytes.truncate(9 * PAGE_SIZE)),
        ("items", heap, None, "shorter than the database left it"),
    );
    assert_among(
        &check_with(toast, &|bytes| page(bytes, 0).fill(0)),
        ("pg_toast", toast, Some(0), "all zeros"),
    );
    assert_among(
        &check_with("base/1", &|bytes| bytes[5000] ^= 1),
        ("millrace_relations", "base/1", Some(0), "checksum"),
    );
    assert_findings(
        &check_with("base/4", &|bytes| bytes[5000] ^= 1),
        &[("", "base/4", Some(0), "checksum")],
    );

    let old = fs::read(database.file(btree)).unwrap();
    load(&database, 5000..5001);
    let outcome = check_with(btree, &|bytes| bytes.clone_from(&old));
    let rows = outcome.assert_code(3).rows();
    assert!(
        rows.iter().all(|row| row["file"] == btree)
            && rows[0]["problem"].to_string().contains("another moment"),
        "{outcome}"
    );
}
