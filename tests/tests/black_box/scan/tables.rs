//! Tables that are more than one file of whole rows, and directories that are not consistent.

use tests::{Cluster, Fixture, newest, on_every_installation};

use super::oracle::{Selection, ask, assert_same_set, assert_same_text, copy};
use crate::support::shop;

#[test]
fn a_partitioned_table_scans_its_partitions() {
    const SCRIPT: &str = "
        CREATE TABLE sales (id int, region text, amount int8) PARTITION BY RANGE (id);
        CREATE TABLE sales_low PARTITION OF sales FOR VALUES FROM (0) TO (100);
        CREATE TABLE sales_shuffled (amount int8, gone bool, region text, id int);
        ALTER TABLE sales_shuffled DROP COLUMN gone;
        ALTER TABLE sales ATTACH PARTITION sales_shuffled FOR VALUES FROM (100) TO (200);
        CREATE TABLE sales_nested PARTITION OF sales DEFAULT PARTITION BY HASH (id);
        CREATE TABLE sales_even PARTITION OF sales_nested FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE sales_odd PARTITION OF sales_nested FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE sales_detached PARTITION OF sales FOR VALUES FROM (400) TO (500);
        INSERT INTO sales SELECT g, 'r' || g % 4, g * 10 FROM generate_series(0, 600) g;
        ALTER TABLE sales DETACH PARTITION sales_detached;
        ALTER TABLE sales ADD COLUMN note text DEFAULT 'added later';
        CREATE TABLE childless (id int) PARTITION BY LIST (id);
    ";
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(SCRIPT);
        let some = Selection::new("sales", "amount,id", &["region = 'r1'", "amount > 500"]);
        let expected = ask(
            &cluster.copy().start().client(),
            [
                copy("(TABLE sales)"),
                some.copy(),
                some.select("count(*)"),
                some.select("sum(id)"),
            ],
        );

        assert_same_set(&cluster.tools("scan sales").run(), &expected[0]);
        assert_same_set(&some.scan(&cluster, "").run(), &expected[1]);
        assert_eq!(some.filter(&cluster, "--count").text(), expected[2]);
        assert_eq!(some.filter(&cluster, "--sum id").text(), expected[3]);
        assert_eq!(
            cluster
                .tools("scan sales --limit 150")
                .text()
                .lines()
                .count(),
            1 + 150
        );
        assert_eq!(cluster.tools("scan childless").text(), "id\n");
    });
}

#[test]
fn the_partitioned_tables_of_the_case_files_match() {
    on_every_installation(|installation| {
        let fixtures = [
            (Fixture::hard(installation), "part"),
            (Fixture::pitfalls(installation), "parted"),
        ];
        for (Fixture { cluster, .. }, table) in fixtures {
            let expected = cluster.copy().execute(&copy(&format!("(TABLE {table})")));
            assert_same_set(&cluster.tools("scan").argument(table).run(), &expected);
        }
    });
}

#[test]
fn unusual_tables_match_copy() {
    const SCRIPT: &str = r#"
        CREATE TABLE parent AS SELECT 1 AS id;
        CREATE TABLE child (extra text) INHERITS (parent);
        INSERT INTO child VALUES (2, 'not in COPY of the parent');

        CREATE TABLE columnless ();
        INSERT INTO columnless SELECT FROM generate_series(1, 3);
        CREATE TABLE headers ("a,b" int, "say ""hi""" int, "Größe" int);
        CREATE TABLE lone AS SELECT unnest(ARRAY['\.', '', NULL, '\.x']) AS only_column;

        CREATE TABLE dropped (id int2, place point, words tsvector, last int8);
        INSERT INTO dropped VALUES (1, '(1,2)', 'a b', 3), (2, NULL, 'c', 4);
        ALTER TABLE dropped DROP COLUMN place, DROP COLUMN words;

        CREATE TABLE defaulted AS SELECT 1::int2 AS id;
        ALTER TABLE defaulted ADD list int[] DEFAULT '{1,NULL}', ADD big float8 DEFAULT 1.5,
          ADD key uuid DEFAULT md5('')::uuid, ADD long text DEFAULT repeat('long', 5000),
          ADD document jsonb DEFAULT '{"a": 1}', ADD flag bool DEFAULT true;
        ALTER TABLE defaulted ALTER big SET DEFAULT 2.5;
        INSERT INTO defaulted (id) VALUES (2);

        SELECT format('CREATE TABLE broad AS SELECT %s',
                      string_agg(format('nullif(%s %% 3, 0) AS c%s', g, g), ', '))
        FROM generate_series(1, 1600) g \gexec
    "#;
    on_every_installation(|installation| {
        let tables = [
            "parent",
            "child",
            "columnless",
            "headers",
            "lone",
            "dropped",
            "defaulted",
            "broad",
        ];
        let cluster = Cluster::new(installation);
        cluster.execute(SCRIPT);
        let expected = ask(&cluster.copy().start().client(), tables.map(copy));

        for (table, expected) in tables.iter().zip(expected) {
            let outcome = cluster.tools("scan").argument(table).run();
            match *table {
                "parent" => outcome.assert_code(0).assert_warning(&["public.child"]),
                _ => outcome.assert_quiet_success(),
            };
            assert_same_text(&outcome.stdout, &expected, table);
        }
    });
}

#[test]
fn a_sum_finds_its_column_in_every_layout() {
    const SCRIPT: &str = "
        CREATE TABLE layouts (flag bool, padded int8, small int2, gone int4, past_dropped int2,
                              note text, past_text int4);
        INSERT INTO layouts
        SELECT true, g * 1000, nullif(g % 5, 0), -g, g + 7, repeat('x', g % 9), g * 3
        FROM generate_series(1, 200) g;
        ALTER TABLE layouts DROP COLUMN gone;
        INSERT INTO layouts SELECT false, g, g, g * 2, 'y', g FROM generate_series(1, 50) g;

        CREATE TABLE widened AS SELECT g AS id FROM generate_series(1, 20) g;
        ALTER TABLE widened ADD filled int4 DEFAULT 11, ADD empty int8;
        INSERT INTO widened VALUES (21, 500, 9000);
    ";
    const COLUMNS: [(&str, &str); 6] = [
        ("layouts", "padded"),
        ("layouts", "small"),
        ("layouts", "past_dropped"),
        ("layouts", "past_text"),
        ("widened", "filled"),
        ("widened", "empty"),
    ];
    let cluster = Cluster::new(newest());
    cluster.execute(SCRIPT);
    let queries = COLUMNS.map(|(table, column)| format!("SELECT sum({column}) FROM {table}"));
    let expected = ask(&cluster.copy().start().client(), queries);

    for ((table, column), expected) in COLUMNS.into_iter().zip(expected) {
        let sum = cluster
            .tools(&format!("scan {table} --sum {column}"))
            .text();
        assert_eq!(sum, expected, "{table}.{column}");
    }
}

#[test]
fn generated_columns_are_left_out_unless_named() {
    on_every_installation(|installation| {
        let has_virtual_columns = installation.major >= 18;
        let cluster = Cluster::new(installation);
        cluster.execute(&format!(
            "CREATE TABLE squares (side int, area int GENERATED ALWAYS AS (side * side) STORED, {}
                                   note text);
             INSERT INTO squares (side, note) SELECT g, 'n' || g FROM generate_series(1, 9) g",
            if has_virtual_columns {
                "border int GENERATED ALWAYS AS (4 * side) VIRTUAL,"
            } else {
                ""
            }
        ));
        let named = Selection::new("squares", "note,area", &["area > 20"]);
        let expected = ask(
            &cluster.copy().start().client(),
            [copy("squares"), named.copy()],
        );

        assert_same_text(
            &cluster.tools("scan squares").text(),
            &expected[0],
            "all columns",
        );
        assert_same_text(
            &named.scan(&cluster, "").text(),
            &expected[1],
            "named columns",
        );
        if has_virtual_columns {
            for flags in [
                ["--columns", "border"],
                ["--sum", "border"],
                ["--where", "border = 4"],
            ] {
                let outcome = cluster.tools("scan squares").arguments(flags).run();
                outcome.assert_error(1, &["border", "virtual"]);
            }
        }
    });
}

#[test]
fn a_value_needs_no_quotes() {
    let cluster = &Fixture::hard(newest()).cluster;
    for (table, bare, quoted) in [
        (
            "plain",
            "ts < 2020-01-01 00:30:00+00",
            "ts < '2020-01-01 00:30:00+00'",
        ),
        ("evolved", "label = filled in", "label = 'filled in'"),
        ("gn", "tags @> {1,102}", "tags @> '{1,102}'"),
    ] {
        let query = Selection::new(table, "id", &[quoted]).copy();
        let expected = ask(&cluster.copy().start().client(), [query]);
        assert!(expected[0].lines().count() > 1);
        assert_same_set(
            &Selection::new(table, "id", &[bare]).scan(cluster, "").run(),
            &expected[0],
        );
    }
}

#[test]
fn rows_come_as_json_on_request() {
    let rows = shop().cluster.tools("scan orders --limit 5").json();
    let expected = shop()
        .cluster
        .copy()
        .start()
        .client()
        .rows("TABLE orders LIMIT 5");
    assert_eq!(rows.len(), expected.len());
    for (ours, expected) in rows.iter().zip(&expected) {
        assert_eq!(
            (&ours["id"], &ours["note"]),
            (&expected["id"], &expected["note"])
        );
    }
}

#[test]
fn a_directory_that_lacks_wal_needs_permission() {
    let original = shop().cluster.copy();
    let server = original.start();
    let expected = server.client().execute(&copy("orders"));
    let cluster = server.base_backup(&["-Xnone"]);

    let refusal = cluster.tools("scan orders").run();
    assert_eq!(
        refusal.assert_error(1, &["--allow-inconsistent"]).stdout,
        ""
    );

    let allowed = cluster.tools("scan orders --allow-inconsistent").run();
    assert_same_text(
        &allowed.assert_code(0).assert_warning(&[]).stdout,
        &expected,
        "orders",
    );
}

#[test]
fn a_parent_gives_its_own_rows_and_names_its_children() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let expected = cluster.execute(
            "CREATE TABLE parent AS SELECT 1 AS id;
             CREATE TABLE child () INHERITS (parent);
             CREATE TABLE grandchild () INHERITS (child);
             INSERT INTO grandchild VALUES (2);
             CREATE TABLE bereft (id int);
             CREATE TABLE gone () INHERITS (bereft);
             DROP TABLE gone;
             COPY parent TO STDOUT (FORMAT csv, HEADER)",
        );
        let outcome = cluster.tools("scan parent").run();
        outcome.assert_warning(&["inherit", "public.child", "public.grandchild"]);
        assert_eq!(outcome.assert_code(0).stdout, expected);
        assert_eq!(cluster.tools("scan grandchild").text(), "id\n2\n");
        assert_eq!(cluster.tools("scan bereft").text(), "id\n");
    });
}
