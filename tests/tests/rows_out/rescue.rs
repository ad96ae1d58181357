//! `--deleted` and `--salvage`.

use std::fs;

use tests::{Cluster, PAGE_SIZE, duckdb, newest, on_every_installation, temporary_folder};

use crate::support::{assert_same, copy};

const TABLE: &str = "
    CREATE TABLE t (id int PRIMARY KEY, amount numeric NOT NULL, body text NOT NULL) WITH (autovacuum_enabled = off);
    ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
    INSERT INTO t SELECT g, g + 0.5, repeat(md5(g::text), CASE WHEN g % 100 = 0 THEN 400 ELSE 1 END) FROM generate_series(1, 1000) g;";

const TOAST: &str = "SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 't'";

#[test]
fn deleted_rows_are_those_of_committed_deletes() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start();
        let client = server.client();
        client.execute(TABLE);
        client.execute("UPDATE t SET amount = 0 WHERE id % 7 = 0; BEGIN; DELETE FROM t WHERE id < 50; ROLLBACK");
        let expected = client.execute(&copy("(SELECT ctid, xmin, * FROM t WHERE id % 20 = 0)"));
        let deleter =
            client.value("BEGIN; DELETE FROM t WHERE id % 20 = 0; SELECT txid_current(); COMMIT");
        let toast = client.value(TOAST);
        server.stop();
        let scan = |flags: &str| cluster.tools(&format!("scan t --deleted {flags}"));
        assert_same(
            &scan("--columns ctid,xmin,id,amount,body").text(),
            &expected,
            "deleted",
        );
        assert_eq!(
            scan(&format!("--count --where xmax={deleter}")).text(),
            "50\n"
        );
        assert_eq!(scan("--sum id --where id<=40").text(), "60\n");

        cluster.execute(&format!("VACUUM {toast}"));
        let gone = scan("--where id=100 --columns id,body").run();
        gone.assert_code(1)
            .assert_message(&["column body", "removed after the row was deleted"]);
        assert_eq!(gone.stdout, "id,body\n100,\n");
        cluster.execute("VACUUM t");
        assert_eq!(scan("--count").text(), "0\n");
    });
}

#[test]
fn salvage_names_each_loss_and_gives_the_rest() {
    let cluster = Cluster::new(newest()).without_checksums();
    let server = cluster.start();
    let client = server.client();
    client.execute(TABLE);
    let toast = client.value(TOAST);
    let [heap, chunks, index] =
        ["t", &toast, &format!("{toast}_index")].map(|it| client.file_of(it));
    let expected = client.execute(&copy(
        "(SELECT id, nullif(amount, 1.5) AS amount, CASE WHEN id NOT IN (2, 100) THEN body END AS body FROM t \
         WHERE id <> 3 AND (ctid::text::point)[0] NOT IN (2, 3))",
    ));
    server.stop();
    let tuple = |page: &[u8; PAGE_SIZE], item: usize| {
        usize::from(u16::from_le_bytes([page[20 + 4 * item], page[21 + 4 * item]]) & 0x7FFF)
    };
    cluster.edit_page(&heap, 0, |page| {
        // A digit above 9999, a byte that is no UTF-8, and a header that is longer than its tuple.
        for (item, offset) in [(1, 32), (2, 40), (3, 22)] {
            page[tuple(page, item) + offset] = 0xFF;
        }
    });
    (2..4).for_each(|block| cluster.edit_page(&heap, block, |page| page.fill(0xAB)));
    cluster.edit_page(&chunks, 0, |page| page.fill(0));

    cluster.tools("scan t").run().assert_code(3);
    for loses_index in [false, true] {
        if loses_index {
            fs::remove_file(cluster.file(&index)).unwrap();
        }
        let salvaged = cluster.tools("scan t --salvage").run();
        assert_same(&salvaged.assert_code(3).stdout, &expected, "salvage");
        let losses = [
            "column amount of the row at (0,1)",
            "column body of the row at (0,2)",
            "the row at (0,3) of",
            "block 2 of",
            "block 3 of",
            "column body of the row at (0,100)",
        ];
        assert!(
            salvaged.errors().len() == losses.len()
                && losses.iter().all(|it| salvaged.stderr.contains(it)),
            "{salvaged}"
        );
    }

    let (rows, folder) = (expected.lines().count() - 1, temporary_folder());
    cluster
        .tools("export t --to")
        .argument(folder.path())
        .run()
        .assert_code(3);
    assert_eq!(
        fs::read_dir(folder.path().join("public.t")).map_or(0, Iterator::count),
        0
    );
    cluster
        .tools("export t --salvage --to")
        .argument(folder.path())
        .run()
        .assert_code(3);
    let counts = format!("{rows}|{}\n", rows - 2);
    assert_eq!(
        duckdb(&format!(
            "SELECT count(*), count(body) FROM '{}/*/*.parquet'",
            folder.path().display()
        )),
        counts
    );
    let dump = cluster.tools("dump --salvage").run();
    assert_eq!(
        Cluster::new(newest()).execute(
            &(dump.assert_code(3).stdout.clone() + "SELECT count(*), count(body) FROM public.t")
        ),
        counts
    );
    assert!(
        cluster
            .tools("dump")
            .run()
            .assert_code(3)
            .stdout
            .contains("this dump lacks rows of public.t")
    );
}

#[test]
fn salvage_gives_the_pages_of_a_cut_file() {
    let cluster = Cluster::new(newest());
    let facts = cluster.execute(&format!(
        "{TABLE} SELECT pg_relation_filepath('t'), count(*) FROM t WHERE ctid < '(4,0)'"
    ));
    let (file, rows) = facts.split_once('|').unwrap();
    cluster.truncate(file, 4 * PAGE_SIZE as u64 + 100);
    let salvaged = cluster.tools("scan t --salvage --count").run();
    assert_eq!(salvaged.assert_code(3).stdout, rows);
}
