//! Parquet and Arrow, read by DuckDB and by the `arrow` crate; and parts.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;

use tests::{Cluster, duckdb, newest, on_every_installation, temporary_folder};

use crate::support::copy;

const TABLE: &str = "
    CREATE TYPE pair AS (n numeric(5, 1), tags text[]); CREATE DOMAIN price AS numeric(38, 10);
    CREATE TABLE t AS SELECT g AS id, g % 2 = 0 AS b, (g % 99)::int2 AS s, nullif(hashint8(g)::int8 * 99999, 0) AS l, (g / 7.0)::float4 AS f, g / 3.0::float8 AS d,
        (hashint4(g) * 1e17 / 7)::price AS p, g / 7.0 AS free, date '1960-01-01' + g AS day, time '00:00' + g * interval '1.000001 s' AS clock,
        timestamp '1890-01-01' + g * interval '99.5 hours' AS ts, to_timestamp(g * 99999.25) AS tz, md5(g::text)::uuid AS u,
        CASE WHEN g % 5 > 0 THEN repeat('é,\"', g % 4 + 1) END AS name, decode(md5(g::text), 'hex') AS bytes, jsonb_build_object('g', g) AS doc,
        CASE WHEN g % 3 > 0 THEN ARRAY[g, NULL] WHEN g % 2 > 0 THEN '{}' END AS list, CASE WHEN g % 4 > 0 THEN ROW(g % 999 / 10.0, ARRAY['a'])::pair END AS pair,
        g * interval '1 day 1 s' AS span, int4range(0, g) AS r FROM generate_series(1, 20000) g;";

#[test]
fn duckdb_finds_the_servers_values() {
    on_every_installation(|installation| {
        let (cluster, folder) = (Cluster::new(installation), temporary_folder());
        let flat = "id, b, s, l, f, d, p, free, day, clock, ts, tz, u, name, encode(bytes, 'hex') AS bytes, doc, cardinality(list) AS length, \
                    list[1] AS first, (pair).n, (pair).tags[1] AS tag, span, r";
        let place = folder.path().display();
        fs::write(
            format!("{place}/server.csv"),
            cluster.execute(&format!(
                "{TABLE} {}",
                copy(&format!("(SELECT {flat} FROM t)"))
            )),
        )
        .unwrap();
        let written = cluster.tools("export --to").argument(folder.path()).json();
        assert_eq!(
            (&written[0]["relation"], &written[0]["rows"]),
            (&"public.t".into(), &20000.into())
        );
        let status = cluster
            .tools("scan t --format parquet")
            .into_command()
            .stdout(File::create(format!("{place}/scan.parquet")).unwrap())
            .status();
        assert!(status.unwrap().success());

        for files in ["public.t/*.parquet", "scan.parquet"] {
            let flat = flat
                .replace("encode(bytes, 'hex')", "lower(hex(bytes))")
                .replace("cardinality", "len");
            let answer = duckdb(&format!(
                "CREATE VIEW ours AS FROM '{place}/{files}'; CREATE TABLE flat AS SELECT {flat} FROM ours;
                 CREATE TABLE server AS FROM flat LIMIT 0; COPY server FROM '{place}/server.csv' (HEADER, QUOTE '\"', ESCAPE '\"');
                 SELECT count(*) FROM flat; FROM flat EXCEPT FROM server LIMIT 1; FROM server EXCEPT FROM flat LIMIT 1;
                 SELECT string_agg(column_type, ';') FROM (DESCRIBE ours)"
            ));
            let types = "INTEGER;BOOLEAN;SMALLINT;BIGINT;FLOAT;DOUBLE;DECIMAL(38,10);VARCHAR;DATE;TIME;TIMESTAMP;TIMESTAMP WITH TIME ZONE;UUID;\
                         VARCHAR;BLOB;JSON;INTEGER[];STRUCT(n DECIMAL(5,1), tags VARCHAR[]);VARCHAR;VARCHAR";
            assert_eq!(answer, format!("20000\n{types}\n"));
        }
        let stream = cluster
            .tools("scan t --format arrow")
            .into_command()
            .output()
            .unwrap()
            .stdout;
        let batches = arrow_ipc::reader::StreamReader::try_new(&stream[..], None).unwrap();
        assert_eq!(
            batches.map(|it| it.unwrap().num_rows()).sum::<usize>(),
            20000
        );
    });
}

#[test]
fn a_value_that_does_not_fit_is_an_error_with_a_way_out() {
    let values = [
        "'NaN'::numeric(5, 1)",
        "'infinity'::date",
        "'-infinity'::timestamp",
        "'294276-01-01'::timestamptz",
        "'24:00'::time",
        "'{{1}}'::int[]",
        "'[0:0]={1}'::int[]",
    ];
    let (cluster, folder) = (Cluster::new(newest()), temporary_folder());
    let script = values.iter().enumerate().map(|(number, value)| {
        format!("CREATE TABLE t{number} AS SELECT {value} AS v; TABLE t{number};")
    });
    let expected = cluster.execute(&String::from_iter(script));
    let export = |flags: &str| {
        cluster
            .tools(&format!("export {flags} --to"))
            .argument(folder.path())
            .run()
    };
    let refused = export("");
    assert!(
        refused
            .assert_code(1)
            .errors()
            .iter()
            .all(|it| it.contains("(0,1)") && it.contains("--as-text")),
        "{refused}"
    );
    assert_eq!(refused.errors().len(), values.len());
    export("--as-text w").assert_error(1, &["\"w\""]);
    export("--as-text v").assert_quiet_success();
    assert_eq!(
        duckdb(&format!(
            "SELECT v FROM read_parquet('{}/*/*.parquet', filename = true) ORDER BY filename",
            folder.path().display()
        )),
        expected
    );
}

#[test]
fn parts_add_up_to_the_whole() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        "CREATE TABLE \"a/b.c é\" (id int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF \"a/b.c é\" FOR VALUES FROM (0) TO (9);
         CREATE TABLE high PARTITION OF \"a/b.c é\" DEFAULT; INSERT INTO \"a/b.c é\" SELECT generate_series(1, 5000)",
    );
    for count in [1, 2, 7, 40] {
        let (folder, mut rows) = (temporary_folder(), String::new());
        for number in (1..=count).chain([1]) {
            cluster
                .tools(&format!("export --part {number}/{count} --to"))
                .argument(folder.path())
                .text();
        }
        (1..=count).for_each(|number| {
            rows += &cluster
                .tools(&format!("scan high --part {number}/{count}"))
                .text()[3..]
        });
        assert_eq!(rows, cluster.tools("scan high").text()[3..]);
        let files = format!("{}/public.a%2Fb%2Ec%20é", folder.path().display());
        assert_eq!(
            duckdb(&format!(
                "SELECT count(*), count(DISTINCT id) FROM '{files}/*.parquet'"
            )),
            "5000|5000\n"
        );
        assert!(
            fs::read_dir(&files).unwrap().all(|it| it
                .unwrap()
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o77
                == 0)
        );
        cluster
            .tools("export --part 1/3 --to")
            .argument(folder.path())
            .run()
            .assert_code(1)
            .assert_message(&["other parts"]);
    }

    cluster.tools("scan high --part 3/2").run().assert_code(2);
    let archive = temporary_folder();
    cluster
        .tools("scan high --part 1/2 --wal")
        .argument(archive.path())
        .run()
        .assert_error(2, &["--at"]);
    for inside in [
        cluster.file("out"),
        archive
            .path()
            .join("new/../..")
            .join(cluster.path())
            .join("base/out"),
    ] {
        cluster
            .tools("export --to")
            .argument(&inside)
            .run()
            .assert_error(1, &["data directory"]);
        assert!(!inside.exists());
    }
    let server = cluster.start_with(&["full_page_writes=on"]);
    cluster
        .tools("scan high --part 1/2")
        .run()
        .assert_error(1, &["running"]);
    server.stop();
}
