//! `transactions`, and the morning after a mistake.

use tests::{Cluster, Row, on_every_installation, temporary_folder};

use crate::bank;

/// Each statement, and the rows that it must lead to.
#[rustfmt::skip]
const STEPS: [(&str, &[&str]); 14] = [
    ("INSERT INTO orders SELECT g, repeat(md5(g::text), 9999) FROM generate_series(1, 10) g", &["public.orders 10 0 0"]),
    ("COPY orders (id) FROM PROGRAM 'seq 11 500'", &["public.orders 490 0 0"]),
    ("BEGIN; DELETE FROM orders; ROLLBACK", &[]),
    ("BEGIN; UPDATE orders SET note = '' WHERE id < 4; SAVEPOINT a; DELETE FROM orders; ROLLBACK TO a;
      INSERT INTO parts VALUES (1), (2); COMMIT", &["public.orders 0 3 0", "public.parts_1 1 0 0", "public.parts_2 1 0 0"]),
    ("INSERT INTO orders VALUES (1), (501) ON CONFLICT (id) DO UPDATE SET note = 'again'", &["public.orders 1 1 0"]),
    ("VACUUM FULL; ANALYZE", &[]),
    ("BEGIN; ALTER TABLE orders ALTER id TYPE bigint; DELETE FROM orders WHERE id = 2; COMMIT", &["public.orders 0 0 1"]),
    ("BEGIN; DELETE FROM orders WHERE id > 100; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'", &["public.orders 0 0 401"]),
    ("BEGIN; TRUNCATE parts_1; INSERT INTO parts VALUES (1); COMMIT", &["public.parts_1 1 0 0 truncated"]),
    ("CREATE SCHEMA \"Sales\"; CREATE TABLE \"Sales\".draft AS SELECT 1 id", &["\"Sales\".draft 1 0 0"]),
    ("ALTER TABLE \"Sales\".draft RENAME TO final; UPDATE \"Sales\".final SET id = 2", &["\"Sales\".final 0 1 0"]),
    ("DROP TABLE orders", &["public.orders 0 0 0 dropped"]),
    ("VACUUM FULL pg_class", &[]),
    ("DROP DATABASE old", &["0 0 0 dropped"]),
];

fn summary(rows: &[Row]) -> Vec<String> {
    let text = |row: &Row| {
        let cells = ["relation", "inserted", "updated", "deleted", "event"].map(|name| &row[name]);
        let words = cells
            .iter()
            .filter(|it| !it.is_null())
            .map(|it| it.as_str().map_or(it.to_string(), str::to_owned));
        words.collect::<Vec<_>>().join(" ")
    };
    rows.iter().map(text).collect()
}

#[test]
fn they_show_who_changed_what_and_lead_back_to_the_rows() {
    on_every_installation(|installation| {
        let (cluster, archive) = (Cluster::new(installation), temporary_folder());
        let server = bank::start_archiving(
            &cluster,
            archive.path(),
            &["track_commit_timestamp=on", "wal_keep_size=1GB"],
        );
        let client = server.client();
        client.execute(
            "CREATE TABLE orders (id int PRIMARY KEY, note text); CREATE DATABASE old;
             CREATE TABLE parts (id int) PARTITION BY LIST (id);
             CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1); CREATE TABLE parts_2 PARTITION OF parts DEFAULT",
        );
        server
            .client_of("old")
            .execute("CREATE TABLE kept (id int)");
        let backup = server.base_backup(&[]);
        server
            .client_of("old")
            .execute("INSERT INTO kept VALUES (1)");
        STEPS
            .iter()
            .for_each(|(statement, _)| _ = client.execute(statement));
        bank::archive_all(&server);
        let tools = |command: &str| {
            backup
                .tools(command)
                .argument("--wal")
                .argument(archive.path())
        };

        let all = tools("transactions").json();
        let expected = [
            &["public.kept 1 0 0"][..],
            &STEPS.map(|step| step.1).concat(),
        ]
        .concat();
        assert_eq!(summary(&all), expected);
        assert_eq!(
            (&all[0]["database"], &all[1]["database"]),
            (&"old".into(), &"postgres".into())
        );
        for row in &all {
            assert_eq!(
                row["time"],
                client.value(&format!(
                    "SELECT pg_xact_commit_timestamp('{}')",
                    row["xid"]
                ))
            );
        }
        // The running server has no files of the dropped database any more, but its WAL has the rest.
        assert_eq!(
            cluster.tools("transactions -d postgres").json(),
            all[1..all.len() - 1]
        );

        let orders = tools("transactions orders").json();
        let [.., delete, drop] = &orders[..] else {
            panic!()
        };
        let count = |at: String| tools("scan orders --count").arguments(["--at", &at]).run();
        assert_eq!(backup.tools("scan orders --count").text(), "0\n");
        for (at, rows) in [
            (format!("before:{}", delete["xid"]), "500\n"),
            (format!("before:{}", drop["xid"]), "99\n"),
            (delete["lsn"].as_str().unwrap().to_owned(), "99\n"),
        ] {
            assert_eq!(count(at).assert_quiet_success().stdout, rows);
        }
        tools("scan orders")
            .run()
            .assert_error(1, &["no relation", "orders"]);

        assert_eq!(summary(&tools("transactions parts").json()).len(), 3);
        assert_eq!(
            summary(&tools("transactions final").json()),
            ["\"Sales\".draft 1 0 0", "\"Sales\".final 0 1 0"]
        );
        let between = format!(
            "transactions --since before:{} --until {}",
            delete["xid"],
            drop["lsn"].as_str().unwrap()
        );
        assert_eq!(
            summary(&tools(&between).json()),
            expected[expected.len() - 6..expected.len() - 1]
        );
        let since =
            tools("transactions orders").arguments(["--since", delete["time"].as_str().unwrap()]);
        assert_eq!(since.json(), std::slice::from_ref(drop));
        tools("transactions ordres")
            .run()
            .assert_error(1, &["no relation", "ordres"]);
        tools("transactions --since name:absent")
            .run()
            .assert_error(1, &["name:absent"]);
    });
}
