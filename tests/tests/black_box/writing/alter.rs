//! Keys, defaults, `alter` and `backup` on the command line.

use tests::{Millrace, Outcome, Table};

fn users() -> Millrace {
    let columns = "id int4 primary key identity, name text not null, stock int4 default 5";
    let database = Millrace::with_table(&Table::new("users", columns));
    load(&database, "users", "name\nann\nbo\n").assert_code(0);
    database
}

fn load(database: &Millrace, table: &str, csv: &str) -> Outcome {
    let file = tests::temporary_file(csv);
    database
        .tools("load --allow-missing-columns")
        .argument(table)
        .argument(file.path())
        .run()
}

#[test]
fn a_load_gives_absent_columns_their_defaults_and_obeys_constraints() {
    let database = users();
    load(&database, "users", "id,name\n7,cy\n2,di\n")
        .assert_error(1, &["duplicate", "users_pkey", "line 3"]);
    load(&database, "users", "name,stock\ncy,1\n,2\n")
        .assert_error(1, &["not null", "name", "line 3"]);
    assert_eq!(
        database.tools("scan users").text(),
        "id,name,stock\n1,ann,5\n2,bo,5\n"
    );
}

#[test]
fn a_late_duplicate_in_a_large_load_is_named_with_its_line() {
    let database = users();
    let rows: String = (10..90_000)
        .chain([50_000])
        .map(|id| format!("{id},name\n"))
        .collect();
    load(&database, "users", &format!("id,name\n{rows}"))
        .assert_error(1, &["duplicate", "50000", "line 89992"]);
    assert_eq!(database.tools("scan users").json().len(), 2);
}

#[test]
fn an_altered_table_is_sound_and_so_is_its_backup() {
    let (database, folder) = (users(), tempfile::tempdir().unwrap());
    database
        .tools("alter users --add-column")
        .argument("tags text[] default '{a,b}'")
        .text();
    database.tools("alter users --drop-column stock").text();
    database
        .tools("alter users --rename-column name nick")
        .text();
    database.tools("alter users --rename-to people").text();
    database
        .tools("create-index by_tag --on people --using gin --columns tags")
        .text();
    load(&database, "people", "nick,tags\ncy,{b}\n").assert_code(0);
    database.tools("alter people").run().assert_code(2);

    database
        .tools("backup --to")
        .argument(folder.path().to_str().unwrap())
        .text();
    let copy = Millrace::init();
    std::fs::remove_dir_all(copy.path()).unwrap();
    database
        .tools("backup --to")
        .argument(copy.path().to_str().unwrap())
        .text();
    database
        .tools("backup --to")
        .argument(folder.path().to_str().unwrap())
        .run()
        .assert_code(1);
    for database in [database, copy] {
        let rows = database
            .tools("scan people --index by_tag --where tags@>{b}")
            .text();
        assert_eq!(
            rows,
            "id,nick,tags\n1,ann,\"{a,b}\"\n2,bo,\"{a,b}\"\n3,cy,{b}\n"
        );
        database.tools("check").run().assert_code(0);
        database.tools("report").run().assert_code(0);
    }
}

#[test]
fn no_index_is_used_unless_it_is_named() {
    let database = users();
    database
        .tools("update users --set id=9 --where id=1")
        .text();
    load(&database, "users", "id,name\n4,cy\n").assert_code(0);
    let ids = database
        .tools("scan users --columns id --where id>0 --where")
        .argument("id in (2, 4, 9)");
    assert_eq!(ids.text(), "id\n2\n9\n4\n");
}
