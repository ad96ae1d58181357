//! Keys that an index cannot take: the error names them, and the command changes nothing.

use tests::{Index, Millrace, Table};

use super::items::{HEADER, INDEXES, Items, STOCK, noise, stocked, table};

#[track_caller]
fn assert_still_stocked(database: &Millrace) {
    Items::new(STOCK).assert_in(database, &INDEXES);
    assert_eq!(database.tools("list").json().len(), 1 + INDEXES.len());
    database.assert_no_orphans();
}

#[test]
fn a_load_that_repeats_a_key() {
    let database = stocked();
    let fresh = Items::new(7000..9000);
    // First a key of the table's, then one from earlier in the same file.
    for id in ["4242", "7007"] {
        let outcome = database.try_load("items", &format!("{}{id},0,again,{{}}\n", fresh.csv()));
        outcome.assert_error(1, &["duplicate", "btree_id", id, "line 2002"]);
    }
    assert_still_stocked(&database);

    // The entries of the rows that were rolled back are in nobody's way.
    database.load("items", &fresh.csv());
    Items::new(STOCK)
        .plus(&fresh)
        .assert_in(&database, &INDEXES);
}

#[test]
fn a_load_into_an_empty_table_that_repeats_a_key() {
    let database = Millrace::with_table(&table(&INDEXES));
    let csv = format!("{}1234,0,again,{{}}\n", Items::new(0..2000).csv());
    database
        .try_load("items", &csv)
        .assert_error(1, &["duplicate", "btree_id", "1234"]);
    Items::default().assert_in(&database, &INDEXES);
    database.assert_no_orphans();
}

#[test]
fn an_update_that_repeats_a_key() {
    let database = stocked();
    for (id, condition) in [("4242", "id=1"), ("9999", "id<2")] {
        let command = format!("update items --set id={id} --where {condition}");
        database
            .tools(&command)
            .run()
            .assert_error(1, &["duplicate", "btree_id", id]);
    }
    assert_still_stocked(&database);
}

#[test]
fn a_unique_index_over_repeated_keys() {
    let database = stocked();
    let unique = Index::btree("name").unique();
    database
        .tools("update items --set name=twice --where id=10")
        .text();
    database
        .tools("update items --set name=twice --where id=5010")
        .text();
    database.tools("delete items --where tags@>{100}").text();
    database
        .tools("delete items --where tags&&{200,300}")
        .text();

    let outcome = database.tools(&unique.command("items")).run();
    outcome.assert_error(1, &["duplicate", "btree_name", "twice"]);
    assert!(!database.relation_files().contains_key("public.btree_name"));
    database.assert_no_orphans();

    // A dead row does not count.
    database.tools("delete items --where id=10").text();
    database.tools(&unique.command("items")).text();
    let found = database.tools("scan items --columns id --index btree_name --where name=twice");
    assert_eq!(found.text(), "id\n5010\n");
}

#[test]
fn a_key_is_free_once_its_row_is_gone_and_null_is_never_taken() {
    let database = Millrace::with_table(&table(&INDEXES));
    database.load("items", &Items::new(1..4).csv());
    database.tools("delete items --where id=1").text();
    database
        .tools("update items --set id=9 --where id=2")
        .text();
    database
        .tools("update items --set id=3 --set a=2 --where id=3")
        .text();

    database.load("items", &format!("{HEADER}1,0,,\n2,0,,\n,0,,\n,0,,\n"));
    let ids = database
        .tools("scan items --columns id --index btree_id")
        .text();
    assert_eq!(ids, "id\n1\n2\n3\n9\n\n\n");
}

#[test]
fn a_key_too_large_for_its_index() {
    let long = noise(1, 3000);
    for (index, column, short, oversized) in [
        (Index::btree("title"), "title", "short", long.clone()),
        (
            Index::gin("words"),
            "words",
            "{short}",
            format!("{{{long}}}"),
        ),
    ] {
        let notes = Table::new("notes", "title text, words text[]");
        let database = Millrace::with_table(&notes.with_indexes(&[index]));
        let row = |value: &str| {
            if column == "title" {
                format!("{value},\n")
            } else {
                format!(",{value}\n")
            }
        };
        let csv = |value: &str| format!("title,words\n{}{}", row(short), row(value));
        let words = [&index.name(), "bytes"];

        database.load("notes", &csv(short));
        database
            .try_load("notes", &csv(&oversized))
            .assert_error(1, &words)
            .assert_message(&["line 3"]);
        let update = format!("update notes --all --set {column}={oversized}");
        database.tools(&update).run().assert_error(1, &words);
        assert_eq!(database.tools("scan notes").text(), csv(short));

        database.tools("drop").argument(index.name()).text();
        database.tools(&update).text();
        database
            .tools(&index.command("notes"))
            .run()
            .assert_error(1, &words);
        assert_eq!(database.tools("list").json().len(), 1);
        database.assert_no_orphans();
    }
}
