//! Each command's success and output, and its answer to wrong arguments.

use std::fs;

use serde_json::{Value, json};
use tests::{Fingerprint, Function, Millrace, Tools, io_methods, temporary_file, temporary_folder};

use super::items::{COLUMNS, HEADER, INDEXES, Items, STOCK, stocked, table};

fn listing(tools: Tools) -> Value {
    tools.json().into()
}

fn changed_rows(count: usize) -> Value {
    json!([{"relation": "public.items", "rows": count, "consistent": true}])
}

#[test]
fn init_makes_an_empty_database_in_an_absent_folder() {
    let parent = temporary_folder();
    let folder = parent.path().join("new");
    Tools::new("init -D").argument(&folder).text();

    let marker = fs::read_to_string(folder.join("millrace")).unwrap();
    assert_eq!(marker.lines().next(), Some("millrace 2"));
    assert_eq!(listing(Tools::new("list -D").argument(&folder)), json!([]));
}

#[test]
fn relations_are_listed_with_their_files() {
    let database = Millrace::with_table(&table(&INDEXES[..1]));
    let files = |names: [(&str, u32); 4]| {
        names
            .map(|(name, number)| (name.to_owned(), database.file(format!("base/{number}"))))
            .into()
    };
    let numbered = [
        ("public.items", 16384),
        ("pg_toast.pg_toast_16384", 16385),
        ("pg_toast.pg_toast_16384_index", 16386),
        ("public.btree_id", 16387),
    ];
    assert_eq!(database.relation_files(), files(numbered));

    database.load("items", &Items::new(0..500).csv());
    let listed = database.tools("list").json();
    assert_eq!(listed.len(), 2);
    for row in listed {
        // A writing command leaves the files up to date.
        let file = database.file(row["path"].as_str().unwrap());
        assert_eq!(row["size_bytes"], fs::metadata(file).unwrap().len());
        assert_ne!(row["size_bytes"], 0);
    }
}

#[test]
fn load_update_and_delete_count_their_rows() {
    let database = Millrace::with_table(&table(&INDEXES));
    let file = temporary_file(&Items::new(0..900).csv());
    let run = |command: &str| listing(database.tools(command));

    assert_eq!(
        listing(database.tools("load items").argument(file.path())),
        changed_rows(900)
    );
    assert_eq!(database.load("items", HEADER), 0);
    assert_eq!(run("update items --set name=all --all"), changed_rows(900));
    assert_eq!(
        run("update items --set a=0 --where a=1 --where id<300"),
        changed_rows(100)
    );
    assert_eq!(run("update items --set a=0 --where id=-1"), changed_rows(0));
    assert_eq!(run("delete items --where id>=600"), changed_rows(300));
    let expected = Items::new(0..600).changed(|id, item| {
        item.name = "all".to_owned();
        if item.a == 1 && id < 300 {
            item.a = 0;
        }
    });
    expected.assert_in(&database, &INDEXES);

    let csv = database
        .tools("delete items --where id<100 --format csv")
        .text();
    assert_eq!(csv, "relation,rows\npublic.items,100\n");
    let text = database.tools("delete items --all").text();
    assert!(
        text.contains("public.items") && text.contains("500"),
        "{text}"
    );
    Items::default().assert_in(&database, &INDEXES);
}

#[test]
fn update_and_delete_find_their_rows_through_any_index() {
    let database = stocked();
    let run = |command: &str| listing(database.tools(command));

    // A row that moves ahead of the scan must not be met again.
    assert_eq!(
        run("update items --set a=1 --where a=1 --index hash_a"),
        changed_rows(2000)
    );
    assert_eq!(
        run("update items --set id=9000 --where id>=5999 --index btree_id"),
        changed_rows(1)
    );
    assert_eq!(
        run("delete items --where id=9000 --index hash_id"),
        changed_rows(1)
    );
    assert_eq!(
        run("delete items --where a=0 --index bloom_a_id"),
        changed_rows(2000)
    );
    assert_eq!(
        run("delete items --where tags@>{107} --index gin_tags"),
        changed_rows(20)
    );

    let is_deleted = |id: i32, _: &_| id == 5999 || id % 3 == 0 || id % 300 == 7;
    Items::new(STOCK)
        .without(is_deleted)
        .assert_in(&database, &INDEXES);
}

#[test]
fn update_reads_values_with_and_without_quotes() {
    let database = Millrace::with_table(&table(&[]));
    database.load("items", &Items::new(1..2).csv());
    for (assignment, printed) in [
        ("name=two words", "two words"),
        ("name='it''s'", "it's"),
        ("name=a=b", "a=b"),
        ("name='null'", "null"),
        ("name=''", "\"\""),
        ("name=null", ""),
    ] {
        database
            .tools("update items --all --set")
            .argument(assignment)
            .text();
        let name = database.tools("scan items --columns name").text();
        assert_eq!(name, format!("name\n{printed}\n"), "{assignment}");
    }
}

#[test]
fn drop_removes_relations_with_their_files() {
    let database = stocked();
    database.tools("drop hash_id").text();
    assert!(!database.relation_files().contains_key("public.hash_id"));
    database.assert_no_orphans();
    let added = Items::new(7000..7100);
    database.load("items", &added.csv());
    Items::new(STOCK)
        .plus(&added)
        .assert_in(&database, &INDEXES[2..]);

    database.tools("drop items").text();
    assert!(database.relation_files().is_empty());
    database.assert_no_orphans();

    database
        .tools("create-table items")
        .argument(COLUMNS)
        .text();
    Items::default().assert_in(&database, &[]);
}

#[test]
fn every_reading_command_works_and_writes_nothing() {
    let database = stocked();
    database.tools("delete items --where a=0").text();
    let files = Fingerprint::of(database.path());

    let table = database.report("pgstattuple items");
    assert_eq!(table["tuple_count"], 4000);
    assert_eq!(table["dead_tuple_count"], 2000);
    assert_eq!(table["consistent"], true);
    let files_by_name = database.relation_files();
    for (function, relations) in Function::ALL.into_iter().zip([6, 2, 2, 2, 1]) {
        let mut reports = database.tools(function.command()).argument("--all").json();
        reports.retain(|report| files_by_name.contains_key(report["relation"].as_str().unwrap()));
        assert_eq!(reports.len(), relations, "{reports:?}");
    }
    assert_eq!(database.report("pgstatbloomindex --all")["entries"], 6000);
    assert_eq!(database.tools("list --all-databases").json().len(), 6);

    let scan = |flags: &str| database.tools(&format!("scan items {flags}")).text();
    assert_eq!(scan("--count"), "4000\n");
    assert_eq!(
        scan("--columns id --index btree_id --backward --limit 2"),
        "id\n5999\n5998\n"
    );
    assert_eq!(
        scan("--count --index btree_id --bitmap --where id<30"),
        "20\n"
    );
    for method in io_methods() {
        for flags in [
            "--read-mode block",
            "--direct --buffers 128kB",
            "--prewarm --repeat 2",
        ] {
            assert_eq!(
                scan(&format!("--sum a --io-method {method} {flags}")),
                "6000\n"
            );
        }
    }
    files.assert_unchanged();
}

#[test]
fn writing_works_with_every_io_method() {
    for method in io_methods() {
        let flags = format!("--io-method {method} --direct --buffers 1MB");
        let database = Millrace::with_table(&table(&INDEXES)).with_flags(&flags);
        database.load("items", &Items::new(0..2000).csv());
        database.tools("delete items --where id>=500").text();
        database.tools("vacuum").text();
        Items::new(0..500).assert_in(&database, &INDEXES);
    }
}

#[test]
fn a_change_of_every_row_must_be_asked_for() {
    let database = stocked();
    for command in [
        "delete items",
        "update items --set a=1",
        "delete items --all --where a=1",
        "update items --all",
    ] {
        database.tools(command).run().assert_code(2);
    }
    assert!(Items::new(STOCK).are_in(&database));
}

#[test]
fn what_cannot_be_done_is_refused_by_name() {
    let database = stocked();
    let relations = database.relation_files();
    let create_table =
        |name: &str, columns: &str| database.tools("create-table").arguments([name, columns]);
    let create_index =
        |flags: &str| database.tools(&format!("create-index new --on items {flags}"));

    for (tools, culprit) in [
        (create_table("items", "id int4"), "items"),
        (create_table("hash_id", "id int4"), "hash_id"),
        (create_table("new", "twice int4, twice text"), "twice"),
        (create_table("new", "place polygon"), "polygon"),
        (
            create_table("new", "id int4").arguments(["--fillfactor", "5"]),
            "fillfactor",
        ),
        (database.tools(&INDEXES[0].command("items")), "btree_id"),
        (create_index("--using btree --columns absent"), "absent"),
        (create_index("--using gist --columns id"), "gist"),
        (create_index("--using gin --columns name"), "name"),
        (create_index("--using hash --columns id,a"), "hash"),
        (create_index("--using hash --columns id --unique"), "unique"),
        (
            create_index("--using bloom --columns id --length 5000"),
            "5000",
        ),
        (database.tools("load items /absent.csv"), "absent.csv"),
        (
            database.tools("update items --set absent=1 --all"),
            "absent",
        ),
        (database.tools("update items --set a=many --all"), "many"),
        (
            database.tools("update items --set a=99999999999 --all"),
            "99999999999",
        ),
        (database.tools("delete itmes --all"), "items"),
        (database.tools("delete btree_id --all"), "btree_id"),
        (
            database.tools("delete items --where a>0 --index hash_a"),
            "hash_a",
        ),
        (
            database.tools("delete pg_toast.pg_toast_16384 --all"),
            "pg_toast_16384",
        ),
        (
            database.tools("drop pg_toast.pg_toast_16384_index"),
            "pg_toast_16384_index",
        ),
        (database.tools("drop absent"), "absent"),
        (database.tools("vacuum absent"), "absent"),
    ] {
        let outcome = tools.run();
        assert!(
            matches!(outcome.code, 1 | 2) && outcome.stdout.is_empty(),
            "{outcome}"
        );
        outcome.assert_message(&["error", culprit]);
    }
    assert_eq!(database.relation_files(), relations);
    database.assert_no_orphans();
    Items::new(STOCK).assert_in(&database, &INDEXES);
}
