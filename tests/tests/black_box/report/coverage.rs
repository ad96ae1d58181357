//! Which databases a report covers, and what its verdict claims.

use std::collections::BTreeSet;
use std::fs;

use tests::{Cluster, Tools, newest};

use super::support::{EXOTIC, commands, only, samples, with_page};

/// Two user databases, of which only `shop` has something to gain.
fn two_databases() -> (Cluster, String) {
    let cluster = Cluster::new(newest());
    let file = cluster.execute(
        "CREATE DATABASE blog; CREATE DATABASE shop;
         \\connect blog
         CREATE TABLE posts AS SELECT 1 AS id;
         \\connect shop
         CREATE TABLE orders AS SELECT g AS id, repeat('b', 900) AS body FROM generate_series(1, 12000) g;
         DELETE FROM orders WHERE id % 10 > 0;
         SELECT pg_relation_filepath('orders')",
    );
    (cluster, file.trim().to_owned())
}

fn databases(tools: Tools) -> Vec<String> {
    let names = tools
        .json()
        .into_iter()
        .map(|row| row["database"].as_str().unwrap().to_owned());
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn every_database_is_covered_unless_one_is_named() {
    let (cluster, file) = two_databases();
    let all = ["blog", "postgres", "shop", "template0", "template1"];
    let with_variable =
        |command: &str, value: &str| cluster.tools(command).variable("PGDATABASE", value);
    assert_eq!(databases(cluster.tools("report")), all);
    assert_eq!(databases(with_variable("report", "")), all);
    assert_eq!(
        databases(with_variable("report --all-databases", "blog")),
        all
    );
    assert_eq!(databases(with_variable("report", "blog")), ["blog"]);
    assert_eq!(databases(cluster.tools("report -d shop")), ["shop"]);

    let screen = cluster.tools("report").text();
    assert!(
        screen.contains("in database shop:\n  VACUUM FULL public.orders;"),
        "{screen}"
    );
    assert!(screen.contains("blog      public.posts"), "{screen}");
    for (arguments, verdict) in [
        ("-d blog", "Nothing is worth rebuilding in database blog ("),
        (
            "posts",
            "Nothing is worth rebuilding among these relations (",
        ),
        (
            "--min-gain 1GB",
            "Nothing is worth rebuilding in the 5 databases (--min-gain 1.0 GiB).",
        ),
    ] {
        let screen = cluster.tools(&format!("report {arguments}")).text();
        assert!(screen.contains(verdict), "{screen}");
    }

    fs::remove_file(cluster.file(file)).unwrap();
    for format in ["table", "sql"] {
        let (outcome, page) = with_page(cluster.tools(&format!("report --format {format}")));
        outcome.assert_error(3, &["database shop", "public.orders"]);
        for text in [&outcome.stdout, &page] {
            assert!(
                text.contains("Of what could be read") && !text.contains("worth rebuilding"),
                "{text}"
            );
        }
    }
}

#[test]
fn a_named_relation_is_found_in_any_database() {
    let (cluster, _) = two_databases();
    assert_eq!(databases(cluster.tools("report orders")), ["shop"]);
    assert_eq!(
        databases(cluster.tools("report orders posts")),
        ["blog", "shop"]
    );
    let script = cluster.tools("report orders posts --format sql").text();
    assert!(
        script.contains("\\connect shop\n") && commands(&script).len() == 1,
        "{script}"
    );
    (cluster.tools("report orders -d blog").run()).assert_error(1, &["orders", "blog"]);
}

#[test]
fn all_that_is_not_predicted_or_measured_is_named_in_every_format() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute(EXOTIC);
    server.client().execute(
        "CREATE TABLE tagged AS SELECT ARRAY[1] AS tags; CREATE TABLE larger AS SELECT generate_series(1, 9000);
         SELECT format('CREATE INDEX index_%s_of_many ON tagged USING exotic (tags)', g) FROM generate_series(1, 30) g \\gexec
         CREATE TEMPORARY TABLE scratch ();
         -- It outlives its session, as one does after a crash.
         DELETE FROM pg_depend WHERE objid = 'scratch'::regclass",
    );
    server.stop();
    let names = (1..=30).map(|number| format!("public.index_{number}_of_many"));
    let names: Vec<_> = names.chain([".scratch".to_owned()]).collect();
    for format in ["table", "sql", "json", "csv", "prometheus"] {
        let (outcome, page) =
            with_page(cluster.tools(&format!("report --top 1 --format {format}")));
        outcome.assert_code(0);
        let text = if format == "table" {
            &outcome.stdout
        } else {
            &outcome.stderr
        };
        for name in &names {
            assert!(
                text.contains(name) && page.contains(name),
                "{name}: {outcome}"
            );
        }
        match format {
            "table" | "sql" => assert!(
                outcome.stdout.contains("of what was predicted"),
                "{outcome}"
            ),
            "prometheus" => assert_eq!(
                only(&samples(&outcome.stdout), "millrace_report_omissions"),
                31
            ),
            _ => {}
        }
    }
}
