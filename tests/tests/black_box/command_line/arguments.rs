//! Choosing the directory and the database, and rejecting wrong arguments.

use tests::{Cluster, Tools, assert_same_rows, newest};

use crate::support::{shop, shop_report};

#[test]
fn wrong_arguments_exit_with_2() {
    for (arguments, culprit) in [
        ("pgstattupel orders", "pgstattupel"),
        ("pgstattuple", "--all"),
        ("pgstattuple orders --all", "--all"),
        ("pgstattuple orders --colour", "--colour"),
        ("pgstattuple orders --format xml", "xml"),
        ("pgstattuple orders --io-method pigeon", "pigeon"),
        ("pgstattuple orders --read-mode sideways", "sideways"),
        ("pgstattuple orders --read-mode pile=block", "pile"),
        ("pgstattuple orders --buffers plenty", "--buffers"),
        ("pgstattuple orders --buffers 0", "--buffers"),
        ("pgstattuple orders --max-rate 0", "--max-rate"),
        ("pgstattuple orders --jobs 0", "--jobs"),
        ("pgstattuple orders --repeat 0", "--repeat"),
        (
            "pgstattuple orders --io-combine-limit 0",
            "--io-combine-limit",
        ),
    ] {
        let outcome = shop().cluster.tools(arguments).run();
        outcome.assert_code(2).assert_message(&[culprit]);
        assert!(outcome.stdout.is_empty(), "{outcome}");
    }
}

#[test]
fn the_directory_defaults_to_pgdata() {
    let expected = [shop_report("orders")];
    let implied = Tools::new("pgstattuple orders").variable("PGDATA", shop().cluster.path());
    assert_same_rows(&implied.json(), &expected, "PGDATA");

    let absent = shop().cluster.file("absent");
    let overridden = shop()
        .cluster
        .tools("pgstattuple orders")
        .variable("PGDATA", absent);
    assert_same_rows(&overridden.json(), &expected, "-D");

    Tools::new("pgstattuple orders")
        .run()
        .assert_code(2)
        .assert_message(&["-D"]);
}

#[test]
fn the_database_defaults_to_pgdatabase_then_the_only_one_then_postgres() {
    let cluster = Cluster::new(newest());
    // Each database gets a table of one name, with the database's own name in it.
    let create = |name: &str| {
        cluster.execute(&format!(
            "CREATE DATABASE {name};\n\\connect {name}\nCREATE TABLE here AS SELECT '{name}' AS name"
        ))
    };
    let chosen = |tools: Tools| tools.json()[0]["name"].clone();
    cluster.execute("CREATE TABLE here AS SELECT 'postgres' AS name");
    assert_eq!(chosen(cluster.tools("scan here")), "postgres");

    create("north");
    cluster.execute("CREATE DATABASE gone; DROP DATABASE gone");
    assert_eq!(chosen(cluster.tools("scan here")), "north");

    create("south");
    assert_eq!(chosen(cluster.tools("scan here")), "postgres");
    assert_eq!(
        chosen(cluster.tools("scan here").variable("PGDATABASE", "south")),
        "south"
    );
    assert_eq!(
        chosen(
            cluster
                .tools("scan here -d north")
                .variable("PGDATABASE", "south")
        ),
        "north"
    );

    cluster
        .tools("list -d gone")
        .run()
        .assert_error(1, &["database", "gone"]);
    cluster
        .tools("list -d nroth")
        .run()
        .assert_error(1, &["nroth", "north"]);
}

#[test]
fn the_manual_page_and_completions_cover_each_commands_flags() {
    for command in ["man", "completions bash"] {
        let text = Tools::new(command).text().replace('\\', "");
        for flag in ["--allow-inconsistent", "--all-databases", "--io-method"] {
            assert!(text.contains(flag), "{command} lacks {flag}");
        }
    }
}
