//! A cluster with several databases, of which none is named.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use tests::{Cluster, Row, newest};

/// The cluster, and the files of `south`'s `only_south` and `pg_class`.
static CLUSTER: LazyLock<(Cluster, [String; 2])> = LazyLock::new(|| {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    let fill = |database, tables: &[(&str, u32)]| {
        for (table, rows) in tables {
            let script = format!("CREATE TABLE {table} AS SELECT generate_series(1, {rows}) id");
            server.client_of(database).execute(&script);
        }
    };
    server
        .client()
        .execute("CREATE DATABASE north; CREATE DATABASE south");
    fill("postgres", &[("everywhere", 1)]);
    fill(
        "north",
        &[
            ("everywhere", 2),
            ("twice", 3),
            ("only_north", 4),
            ("cloned", 5),
        ],
    );
    fill(
        "south",
        &[("everywhere", 6), ("twice", 7), ("only_south", 8)],
    );
    fill("template1", &[("cloned", 9), ("pattern", 10)]);
    let files = ["only_south", "pg_class"].map(|name| server.client_of("south").file_of(name));
    server.stop();
    (cluster, files)
});

fn databases(rows: &[Row]) -> Vec<&str> {
    let names: BTreeSet<_> = rows
        .iter()
        .map(|row| row["database"].as_str().unwrap())
        .collect();
    names.into_iter().collect()
}

#[test]
fn check_covers_every_database_unless_one_is_named() {
    let (cluster, file) = (CLUSTER.0.copy(), &CLUSTER.1[0]);
    assert!(cluster.tools("check").text().contains("in 5 databases"));
    fs::remove_file(cluster.file(file)).unwrap();

    let in_north = |arguments| cluster.tools(arguments).variable("PGDATABASE", "north");
    for tools in [
        cluster.tools("check"),
        cluster.tools("check only_north only_south"),
        in_north("check --all-databases"),
    ] {
        let rows = tools
            .arguments(["--format", "json"])
            .run()
            .assert_code(3)
            .rows();
        assert_eq!((databases(&rows), rows.len()), (vec!["south"], 1));
        assert_eq!(rows[0]["file"], **file);
    }
    for tools in [cluster.tools("check -d north"), in_north("check")] {
        let text = tools.text();
        assert!(text.starts_with("No damage found.") && text.contains("in database \"north\""));
    }
}

#[test]
fn list_covers_every_database_unless_one_is_named() {
    let cluster = &CLUSTER.0;
    let all = cluster.tools("list").json();
    assert_eq!(databases(&all), ["north", "postgres", "south", "template1"]);
    let one = cluster.tools("list").variable("PGDATABASE", "south").json();
    assert_eq!(databases(&one), ["south"]);
}

#[test]
fn a_name_is_looked_for_in_the_default_database_then_the_others_then_the_templates() {
    let cluster = &CLUSTER.0;
    let names = "only_south everywhere cloned pattern south.public.twice only_north";
    let counts = [8, 1, 5, 10, 7, 4];
    for (name, count) in names.split(' ').zip(counts) {
        let printed = cluster.tools(&format!("scan {name} --count")).text();
        assert_eq!(printed, format!("{count}\n"), "{name}");
    }
    let rows = cluster.tools(&format!("pgstattuple {names}")).json();
    assert!(rows.iter().map(|row| &row["tuple_count"]).eq(&counts));
}

#[test]
fn a_name_that_leads_to_no_one_relation_is_an_error() {
    for command in ["scan", "check", "pgstattuple"] {
        let run = |rest| CLUSTER.0.tools(&format!("{command} {rest}")).run();
        run("twice").assert_error(1, &["ambiguous", "north", "south", "-d"]);
        run("only_sooth").assert_error(1, &["any database", "south.public.only_south"]);
        run("only_south -d north").assert_error(1, &["only_south", "north"]);
        run("west.public.twice").assert_error(1, &["no database", "west"]);
    }
}

#[test]
fn a_database_that_cannot_be_searched_may_hold_the_name() {
    let cluster = CLUSTER.0.copy();
    cluster.edit_page(&CLUSTER.1[1], 0, |page| page[5000] ^= 1);
    let outcome = cluster.tools("scan twice").run();
    outcome.assert_error(3, &["south", "pg_class", "-d"]);
    assert_eq!(cluster.tools("scan everywhere --count").text(), "1\n");
    assert_eq!(cluster.tools("scan twice --count -d north").text(), "3\n");
}

#[test]
fn all_relations_of_one_database_come_with_the_names_of_the_others() {
    let outcome = CLUSTER.0.tools("pgstattuple --all").run();
    outcome
        .assert_code(0)
        .assert_warning(&["postgres", "leaves out", "north", "south"]);
    CLUSTER.0.tools("pgstattuple --all -d north").text();
    // No other has a B-tree of its own.
    CLUSTER.0.tools("pgstatindex --all").text();
}
