//! Finding databases and relations, wherever they are stored and however they are named.

use tests::{
    Answers, Client, Cluster, Fixture, Function, Row, assert_same_rows, newest,
    on_every_installation, temporary_folder,
};

/// What `list --system` should print, according to the catalog.
const CATALOG: &str = "
    SELECT current_database() AS database, format('%I.%I', nspname, relname) AS relation,
           CASE relkind
             WHEN 'r' THEN 'table' WHEN 'i' THEN 'index' WHEN 'S' THEN 'sequence'
             WHEN 't' THEN 'toast table' WHEN 'm' THEN 'materialized view' WHEN 'v' THEN 'view'
             WHEN 'p' THEN 'partitioned table' WHEN 'I' THEN 'partitioned index'
             WHEN 'f' THEN 'foreign table' WHEN 'c' THEN 'composite type'
           END AS kind,
           amname AS access_method,
           CASE WHEN path IS NOT NULL THEN pg_relation_size(class.oid) END AS size_bytes,
           path, true AS consistent
    FROM pg_class class
    JOIN pg_namespace namespace ON namespace.oid = relnamespace
    LEFT JOIN pg_am method ON method.oid = relam,
    pg_relation_filepath(class.oid) path";

fn all_relations(client: &Client<'_>) -> Vec<Row> {
    client.rows(CATALOG)
}

fn user_relations(client: &Client<'_>) -> Vec<Row> {
    let system = "('pg_catalog', 'information_schema', 'pg_toast')";
    client.rows(&format!("{CATALOG} WHERE nspname NOT IN {system}"))
}

#[test]
fn list_matches_the_catalog() {
    on_every_installation(|installation| {
        let cluster = &Fixture::hard(installation).cluster;
        let copy = cluster.copy();
        let server = copy.start();

        let everything = cluster.tools("list -d postgres --system").json();
        assert_same_rows(
            &everything,
            &all_relations(&server.client()),
            "list --system",
        );
        assert_same_rows(
            &cluster.tools("list -d postgres").json(),
            &user_relations(&server.client()),
            "list",
        );
    });
}

/// Which words are keywords, and so need quotes, changes from version to version.
#[test]
fn list_quotes_names_as_quote_ident_does() {
    const SCRIPT: &str = r#"
        SELECT format('CREATE VIEW %I AS SELECT', name)
        FROM (SELECT word FROM pg_get_keywords()
              UNION VALUES ('1st'), ('_ok9'), ('dollar$'), ('say "hi"'), ('é'), ('a,b'), (E'a\nb'),
                           ('json'), ('json_table'), ('merge_action'), ('system_user')) names (name)
        \gexec
        CREATE SCHEMA "Order";
        CREATE TYPE "Order".pair AS (left_half int, right_half int);
        CREATE FOREIGN DATA WRAPPER nowhere;
        CREATE SERVER distant FOREIGN DATA WRAPPER nowhere;
        CREATE FOREIGN TABLE "Order".remote (id int) SERVER distant;
    "#;
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server.client().execute(SCRIPT);
        let expected = user_relations(&server.client());
        server.stop();

        assert_same_rows(&cluster.tools("list").json(), &expected, "list");
    });
}

#[test]
fn list_covers_all_databases_on_request() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server
        .client()
        .execute("CREATE DATABASE north; CREATE DATABASE south");
    let expected = ["north", "south", "postgres"].map(|database| {
        let client = server.client_of(database);
        client.execute(&format!("CREATE TABLE in_{database} (id int PRIMARY KEY)"));
        user_relations(&client)
    });
    server.stop();

    assert_same_rows(
        &cluster.tools("list --all-databases").json(),
        &expected.concat(),
        "list",
    );
}

/// Here a relation's tablespace 0 does not mean `base`, and even the catalogs are elsewhere.
#[test]
fn a_database_in_another_tablespace_is_found() {
    on_every_installation(|installation| {
        let location = temporary_folder();
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server.client().execute(&format!(
            "CREATE TABLESPACE annex LOCATION '{}';
             CREATE DATABASE moved TABLESPACE annex",
            location.path().display()
        ));
        let client = server.client_of("moved");
        client.execute(
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE away AS SELECT generate_series(1, 500) AS id;
             CREATE INDEX back_home ON away (id) TABLESPACE pg_default",
        );
        let relations = all_relations(&client);
        let answers = Answers::collect(&client);
        server.stop();

        assert_same_rows(
            &cluster.tools("list --system -d moved").json(),
            &relations,
            "list",
        );
        let ours = cluster.tools("pgstattuple --all -d moved").json();
        assert_same_rows(&ours, &answers.reports(Function::Tuple), "pgstattuple");
    });
}

#[test]
fn names_in_a_latin1_database_are_read_and_written_as_utf8() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        server
            .client()
            .execute("CREATE DATABASE western ENCODING 'LATIN1' TEMPLATE template0");
        let client = server.client_of("western");
        client.execute(
            r#"CREATE EXTENSION pgstattuple;
               CREATE SCHEMA "Bücher";
               CREATE TABLE "Bücher"."größe" AS SELECT generate_series(1, 40) AS id"#,
        );
        let name = r#""Bücher"."größe""#;
        let relations = user_relations(&client);
        let report = [Answers::collect(&client).report(Function::Tuple, name)];
        server.stop();

        assert_same_rows(&cluster.tools("list -d western").json(), &relations, "list");
        for spelling in [name, "größe"] {
            let ours = cluster
                .tools("pgstattuple -d western")
                .argument(spelling)
                .json();
            assert_same_rows(&ours, &report, spelling);
        }
        // This name cannot be written in LATIN1 at all.
        cluster
            .tools("pgstattuple -d western 表")
            .run()
            .assert_error(1, &["表"]);
    });
}
