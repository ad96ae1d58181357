//! The split of a table's bytes, against what the server says of the same rows.

use tests::{Cluster, postgres_18};

use super::{by_name, number, sizes};

const CAUSES: [&str; 8] = [
    "live_bytes",
    "header_bytes",
    "padding_bytes",
    "dropped_bytes",
    "dead_bytes",
    "reserved_bytes",
    "free_bytes",
    "tail_bytes",
];

#[test]
fn each_cause_is_what_the_server_measures() {
    let cluster = Cluster::new(postgres_18());
    let server = cluster.start();
    let client = server.client();
    client.execute(
        "CREATE EXTENSION pgstattuple;
         CREATE TABLE mixed (flag bool, big int8, note text, gone text) WITH (fillfactor = 70);
         INSERT INTO mixed SELECT true, g, repeat('n', g % 200), nullif(repeat('g', g % 9), '') FROM generate_series(1, 9000) g;
         DELETE FROM mixed WHERE big % 5 = 1",
    );
    // Before any query can prune it.
    let physical = client.rows("SELECT * FROM pgstattuple('mixed')").remove(0);
    server.stop();
    let before_drop = cluster.copy();
    cluster.execute("ALTER TABLE mixed DROP gone");
    let server = before_drop.start();
    let logical = (server.client()).rows(
        "SELECT sum(9 + pg_column_size(note)) AS live, sum(pg_column_size(gone)) AS dropped,
                sum(27 + (gone IS NULL)::int) AS headers FROM mixed",
    );

    let report = by_name(cluster.tools("report mixed").json());
    let cause = |name: &str| number(&report["public.mixed"], name);
    let pages = cause("size_bytes") / 8192;
    assert_eq!(CAUSES.map(cause).iter().sum::<i64>(), cause("size_bytes"));
    assert_eq!(cause("live_bytes"), number(&logical[0], "live"));
    assert_eq!(cause("dropped_bytes"), number(&logical[0], "dropped"));
    assert_eq!(
        cause("header_bytes"),
        number(&logical[0], "headers") + 24 * pages
    );
    assert_eq!(
        cause("reserved_bytes") + cause("free_bytes"),
        number(&physical, "free_space")
    );
    assert_eq!(cause("reserved_bytes"), pages * (8192 * 30 / 100));
    // The server counts neither a dead row's line pointer nor the padding after it.
    let beyond = cause("dead_bytes") - number(&physical, "dead_tuple_len");
    assert!(
        (4..12).contains(&(beyond / number(&physical, "dead_tuple_count"))),
        "{beyond}"
    );
    assert!(cause("padding_bytes") >= 7 * number(&physical, "tuple_count"));
}

#[test]
fn the_tail_is_what_a_plain_vacuum_cuts() {
    let cluster = Cluster::new(postgres_18());
    let table = |name: &str, options: &str, deleted: &str| {
        format!(
            "CREATE TABLE {name} (id int, body text) {options};
             ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL;
             INSERT INTO {name} SELECT g, repeat('b', CASE WHEN g % 50 = 0 THEN 5000 ELSE 50 END) FROM generate_series(1, 20000) g;
             DELETE FROM {name} WHERE {deleted};"
        )
    };
    let tables = [
        table("at_end", "", "id > 3000"),
        table("at_front", "", "id < 17000"),
        table("too_short", "", "id > 19500"),
        table("all_of_it", "", "true"),
        table(
            "forbidden",
            "WITH (vacuum_truncate = off, toast.vacuum_truncate = off)",
            "id > 3000",
        ),
    ];
    cluster.execute(&tables.concat());
    let report = by_name(cluster.tools("report").json());
    for row in report.values().filter(|row| row["access_method"] == "heap") {
        assert_eq!(
            CAUSES.map(|cause| number(row, cause)).iter().sum::<i64>(),
            number(row, "size_bytes"),
            "{row:?}"
        );
    }
    let server = cluster.start();
    server.client().execute("VACUUM");
    for (name, size) in sizes(&server.client()) {
        let row = &report[&name];
        if row["access_method"] == "heap" {
            assert_eq!(
                number(row, "size_bytes") - number(row, "tail_bytes"),
                size,
                "{row:?}"
            );
        }
    }
    assert!(number(&report["public.at_end"], "tail_bytes") > 0);
}
