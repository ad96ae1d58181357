//! The programs of the last release's README, manual and examples, unchanged, against today's crates.
//!
//! They read their arguments and their working directory, so each runs in a process of its own: this binary,
//! started under the program's name.

#![allow(clippy::unwrap_used)]

use std::os::unix::process::CommandExt;
use std::process::Command;

use engine::{Database, NewIndex, Options, Query};
use tests::{Cluster, newest};

macro_rules! programs {
    ($($name:ident),*) => {
        $(mod $name {
            include!(concat!("programs/", stringify!($name), ".rs"));

            pub fn run() {
                main().unwrap();
            }
        })*
        const PROGRAMS: &[(&str, fn())] = &[$((stringify!($name), $name::run)),*];
    };
}

programs!(readme, embed, read_postgres, move_a_loop);
include!("programs/embedding.rs");

fn output_of(program: &str, arguments: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    tests::run(command.arg0(program).args(arguments).current_dir(&folder))
}

fn main() {
    let name = std::env::args().next().unwrap();
    if let Some((_, run)) = PROGRAMS.iter().find(|program| program.0 == name) {
        return run();
    }
    assert_eq!(output_of("readme", &[]), "[(1, \"tea\")]\n");
    assert!(output_of("embed", &[]).ends_with(
        "gifts before: [(1, \"tea\"), (2, \"cake\")]\ngifts now: [(1, \"coffee\"), (2, \"cake\")]\n"
    ));
    assert!(output_of("move_a_loop", &[]).contains("sum 787600 in 800 reads"));

    let cluster = Cluster::new(newest());
    cluster.execute("CREATE TABLE t AS SELECT 7 AS id");
    assert_eq!(
        output_of("read_postgres", &[cluster.path().to_str().unwrap(), "t"]),
        "public.t has 1 live rows and 0 dead\nid=Some(\"7\") \n"
    );

    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path(), Options::default()).unwrap();
    let transaction = database.begin_write().unwrap();
    let columns = "id int4, item text, placed date, tags int4[]";
    let orders = transaction.create_table("orders", columns).unwrap();
    (transaction.create_index("orders_id", "orders", NewIndex::btree("id"))).unwrap();
    let loaded = load(&orders, "1,tea,2024-01-01,{1}\n2,cake,2019-01-01,{2}");
    assert_eq!(loaded.unwrap(), 2);
    transaction.commit().unwrap();
    change(&database).unwrap();
    let query = Query::new().columns(["id", "item"]).index("orders_id");
    let rows: Vec<(i32, String)> = database.begin_read().select("orders", &query).unwrap();
    assert_eq!(rows, [(1, "coffee".to_owned()), (3, "jam".to_owned())]);
}
