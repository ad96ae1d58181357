//! `dump`, restored by `psql` and compared by `pg_dump`.

use tests::{
    Cluster, Millrace, Server, newest, on_every_installation, run, with_extensions, workload,
};

use crate::schemas::{SHARED, random_table};
use crate::support::assert_same;

fn pg_dump(server: &Server<'_>, database: &str, flags: &[&str]) -> String {
    let text = run(server.client_of(database).program("pg_dump").args(flags));
    let lines = text
        .lines()
        .filter(|line| !line.starts_with("\\restrict") && !line.starts_with("\\unrestrict"));
    Vec::from_iter(lines).join("\n")
}

fn restore(server: &Server<'_>, database: &str, script: &str) {
    server
        .client()
        .execute(&format!("CREATE DATABASE {database} TEMPLATE template0"));
    server.client_of(database).execute(script);
}

fn assert_round_trip(cluster: &Cluster) {
    let [whole, bare] = ["dump", "dump --schema-only"]
        .map(|command| cluster.tools(command).run().assert_code(0).stdout.clone());
    let server = cluster.start();
    restore(&server, "whole", &whole);
    restore(&server, "bare", &bare);
    assert_same(
        &pg_dump(&server, "whole", &[]),
        &pg_dump(&server, "postgres", &[]),
        "whole",
    );
    assert_same(
        &pg_dump(&server, "bare", &["-s"]),
        &pg_dump(&server, "postgres", &["-s"]),
        "bare",
    );
    assert!(!bare.contains("COPY") && !bare.contains("setval"));
}

#[test]
fn random_schemas_restore_as_they_were() {
    on_every_installation(|installation| {
        let (cluster, mut random) = (Cluster::new(installation), workload::random(181));
        let tables: String = (0..120)
            .map(|number| random_table(number, installation.major, &mut random))
            .collect();
        cluster.execute(&format!("{SHARED} {tables}"));
        assert_round_trip(&cluster);
    });
}

#[test]
fn modifiers_of_extensions_and_icu_collations_restore() {
    let cluster = Cluster::new(with_extensions());
    cluster.execute(
        "CREATE EXTENSION vector; CREATE EXTENSION postgis;
         CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false, rules = '&a < z');
         CREATE TABLE t (v vector(2), g geometry(PointZ, 4326), h geography(Polygon), name text COLLATE loose);
         CREATE INDEX ON t USING hnsw (v vector_l2_ops) WITH (m = 8); CREATE INDEX ON t USING gist (g);
         INSERT INTO t VALUES ('[1,2]', 'SRID=4326;POINT(1 2 3)', NULL, 'a')",
    );
    assert_round_trip(&cluster);
}

#[test]
fn what_is_left_out_is_named_and_the_rest_loads() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        "CREATE EXTENSION cube; CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE unused AS ENUM ();
         CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1';
         CREATE TABLE plain (id serial PRIMARY KEY, m mood); INSERT INTO plain (m) VALUES ('ok'); GRANT SELECT ON plain TO PUBLIC;
         CREATE TRIGGER \"new\nline\" BEFORE UPDATE ON plain FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
         CREATE VIEW seen AS TABLE plain;
         CREATE TABLE hard (id int DEFAULT f(0) REFERENCES plain, next int GENERATED ALWAYS AS (f(id)) STORED, c cube NOT NULL UNIQUE, CHECK (f(id) > 0));
         INSERT INTO hard (c) VALUES ('(1)');",
    );
    let plain = cluster.tools("dump plain").run();
    plain
        .assert_code(0)
        .assert_message(&["left out", "trigger"])
        .assert_message(&["privileges on public.plain"]);
    assert!(
        !plain.stdout.contains("unused") && !plain.stdout.contains("hard"),
        "{plain}"
    );
    let (hard, all) = (
        cluster.tools("dump hard").run(),
        cluster.tools("dump").run(),
    );
    for lack in [
        "default of column id",
        "expression of column next",
        "column c of",
        "index public.hard_c_key",
        "hard_id_check",
        "hard_id_fkey",
    ] {
        assert!(
            hard.assert_code(1).stderr.contains(lack) && hard.stdout.contains(lack),
            "{lack}: {hard}"
        );
    }
    for lack in ["function public.f(integer)", "view public.seen"] {
        assert!(
            all.assert_code(1).stderr.contains(lack) && all.stdout.contains(lack),
            "{lack}: {all}"
        );
    }
    cluster
        .tools("dump seen")
        .run()
        .assert_error(1, &["public.seen"]);

    let server = cluster.start();
    for (database, dump) in [("one", &plain), ("two", &hard), ("three", &all)] {
        restore(&server, database, &dump.stdout);
    }
    assert_eq!(
        server
            .client_of("one")
            .value("INSERT INTO plain DEFAULT VALUES RETURNING id"),
        "2"
    );
    assert_eq!(server.client_of("two").value("TABLE hard"), "1|2");
    server.stop();
    cluster.tools("dump").run().assert_error(2, &["-d"]);
}

#[test]
fn a_millrace_database_loads_into_a_server() {
    let ours = Millrace::init();
    ours.tools("create-table t")
        .argument("id int4, note text, tags int4[]")
        .text();
    ours.load("t", "id,note,tags\n1,a\tb,{1}\n2,,\n");
    ours.tools("create-index t_id --on t --columns id --unique")
        .text();
    let script = ours.tools("dump").text()
        + "TABLE public.t; SELECT count(*) FROM pg_indexes WHERE indexname = 't_id'";
    assert_eq!(
        Cluster::new(newest()).execute(&script),
        "1|a\tb|{1}\n2||\n1\n"
    );
}

#[test]
fn an_index_that_no_server_would_attach_is_named_and_the_rest_loads() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        r#"CREATE TABLE t (id int, name text COLLATE "POSIX") PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t DEFAULT;
           CREATE INDEX by_name ON t (name COLLATE "default")"#,
    );
    let outcome = cluster.tools("dump").run();
    outcome
        .assert_code(1)
        .assert_message(&["by_name", "collations differ"]);
    restore(&cluster.start(), "restored", &outcome.stdout);
}
