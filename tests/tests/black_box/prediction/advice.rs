//! The advice is the gentlest that will do, and a server that follows it gives the space back.

use std::collections::BTreeSet;

use tests::{Cluster, newest, on_every_installation};

use super::promises::{assert_keeps_promises, commands};
use super::{by_name, number, sizes};

const SCRIPT: &str = "
    SELECT format('CREATE TABLE %I (id int PRIMARY KEY, body text);
                   INSERT INTO %1$I SELECT g, repeat(''b'', 80) FROM generate_series(1, 20000) g', name)
    FROM unnest('{healthy,sparse,cut_short,loose_indexes,growing}'::text[]) name \\gexec
    DELETE FROM sparse WHERE id % 2 = 0;
    DELETE FROM cut_short WHERE id > 5000;
    CREATE INDEX loose_hash ON loose_indexes USING hash (id) WITH (fillfactor = 10);
    ALTER INDEX loose_hash RESET (fillfactor);
    ALTER TABLE loose_indexes ADD CONSTRAINT exclusive EXCLUDE (id WITH =) WITH (fillfactor = 10);
    ALTER INDEX exclusive RESET (fillfactor);
    CREATE UNIQUE INDEX ON healthy (nullif(id, id));
    CREATE UNIQUE INDEX loose_nulls ON loose_indexes (nullif(id, id)) WITH (fillfactor = 30);
    ALTER INDEX loose_nulls RESET (fillfactor);
    CREATE INDEX growing_loose ON growing (id) WITH (fillfactor = 30);
    ALTER INDEX growing_loose RESET (fillfactor);
    ALTER TABLE growing SET (fillfactor = 20);
";

#[test]
fn following_the_advice_leaves_none_to_give() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(SCRIPT);
        let report = by_name(cluster.tools("report --min-gain 64kB").json());
        let advice: BTreeSet<&str> = report
            .values()
            .filter_map(|row| row["advice"].as_str())
            .collect();
        let expected = [
            "VACUUM FULL public.sparse;",
            "VACUUM (INDEX_CLEANUP ON) public.cut_short;",
            "REINDEX INDEX CONCURRENTLY public.cut_short_pkey;",
            "ANALYZE public.loose_indexes; REINDEX INDEX CONCURRENTLY public.loose_hash;",
            "REINDEX INDEX public.exclusive;",
            "REINDEX INDEX CONCURRENTLY public.loose_nulls;",
            "REINDEX INDEX CONCURRENTLY public.growing_loose;",
        ];
        assert_eq!(advice, expected.into());

        let server = cluster.start();
        server.client().execute(&expected.join("\n"));
        let after = sizes(&server.client());
        server.stop();
        for row in report.values().filter(|row| !row["advice"].is_null()) {
            assert_eq!(super::miss(row, after[super::text(row, "relation")]), None);
        }
        let sparse = after
            .iter()
            .filter(|(name, _)| report[*name]["table"] == "public.sparse");
        assert_eq!(
            report["public.sparse"]["spare_bytes"],
            sparse.map(|(_, size)| size).sum::<i64>()
        );
        assert!(
            cluster
                .tools("report --min-gain 64kB")
                .json()
                .iter()
                .all(|row| row["advice"].is_null())
        );
    });
}

#[test]
fn indexes_that_hold_most_of_the_gain_come_first_and_the_rewrite_is_a_note() {
    // The benchmark's `fragmented` at a twentieth of its size, under a twentieth of the floor.
    const FLOOR: &str = "--min-gain 400kB";
    let benchmark = include_str!("../../../cases/benchmark.sql");
    let from_table = &benchmark[benchmark.find("CREATE TABLE fragmented").unwrap()..];
    let script = from_table.split_once("\n\n").unwrap().0;
    let cluster = Cluster::new(newest());
    cluster.execute(&format!(
        "{}\nVACUUM (FREEZE, ANALYZE)",
        script.replace("* :scale", "/ 20")
    ));

    let kept = assert_keeps_promises(&cluster, FLOOR);
    assert_eq!(kept.len(), 5, "{kept:?}");
    assert!(
        kept.iter()
            .all(|one| one.command.contains("REINDEX INDEX CONCURRENTLY")),
        "{kept:?}"
    );
    let report = by_name(cluster.tools(&format!("report {FLOOR}")).json());
    let added = number(&report["public.fragmented"], "rewrite_bytes");
    let screen = cluster.tools(&format!("report {FLOOR}")).text();
    let note = format!(
        "-- The blocking VACUUM FULL public.fragmented would add {:.1} MiB",
        added as f64 / 1048576.0
    );
    assert!(
        screen.rfind("  REINDEX INDEX") < screen.find(&note),
        "{screen}"
    );

    let server = cluster.start();
    let total = || sizes(&server.client()).values().sum::<i64>();
    server.client().execute(&commands(&kept).join("\n"));
    let before = total();
    server.client().execute("VACUUM FULL fragmented");
    assert!((before - total() - added).abs() < added / 20, "{added}");
}

#[test]
fn an_empty_tail_is_cut_whatever_would_keep_a_plain_vacuum_from_it() {
    on_every_installation(|installation| {
        let table = |name: &str, options: &str| {
            format!(
                "CREATE TABLE {name} (id int PRIMARY KEY, body text) {options};
                 INSERT INTO {name} SELECT g, repeat('b', 900) FROM generate_series(1, 12000) g;
                 DELETE FROM {name} WHERE id BETWEEN 200 AND 11997;
                 VACUUM {name};
                 DELETE FROM {name} WHERE id > 11997;"
            )
        };
        let cluster = Cluster::new(installation);
        cluster.execute(
            &(table("few_dead", "") + &table("forbidden", "WITH (vacuum_truncate = off)")),
        );
        let server = cluster.copy();
        let uncut = server.execute("VACUUM; SELECT min(pg_relation_size(name::regclass)) FROM unnest('{few_dead,forbidden}'::text[]) name");
        assert!(uncut.trim().parse::<u32>().unwrap() > 11 << 20, "{uncut}");

        assert_eq!(
            commands(&assert_keeps_promises(&cluster, "")),
            [
                "VACUUM (INDEX_CLEANUP ON) public.few_dead;",
                "VACUUM (INDEX_CLEANUP ON, TRUNCATE ON) public.forbidden;",
            ]
        );
    });
}

#[test]
fn a_tail_and_a_toast_index_need_no_rewrite() {
    let cluster = Cluster::new(newest());
    let toast = cluster.execute(
        "CREATE TABLE mostly_tail AS SELECT g AS id FROM generate_series(1, 100000) g;
         DELETE FROM mostly_tail WHERE id > 40000 OR id % 2 = 0;
         CREATE TABLE emptied (body text);
         ALTER TABLE emptied ALTER body SET STORAGE EXTERNAL;
         INSERT INTO emptied SELECT repeat('e', 2100) FROM generate_series(1, 4000);
         DELETE FROM emptied; VACUUM emptied;
         SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'emptied'",
    );
    assert_eq!(
        commands(&assert_keeps_promises(&cluster, "--min-gain 64kB")),
        [
            "VACUUM (INDEX_CLEANUP ON) public.mostly_tail;",
            &format!("REINDEX INDEX CONCURRENTLY {}_index;", toast.trim()),
        ]
    );
    let report = by_name(cluster.tools("report mostly_tail --min-gain 64kB").json());
    assert_eq!(report["public.mostly_tail"]["rewrite_bytes"], 88 * 8192);
}

#[test]
fn the_floor_is_eight_megabytes_and_min_gain_moves_it() {
    let cluster = Cluster::new(newest());
    // One row fills a page.
    for (name, pages) in [("below", 1023), ("at_floor", 1024), ("tiny", 20)] {
        cluster.execute(&format!(
            "CREATE TABLE {name} (id int, body text) WITH (fillfactor = 10);
             INSERT INTO {name} SELECT g, repeat('b', 900) FROM generate_series(0, {pages}) g;
             DELETE FROM {name} WHERE id < {pages}"
        ));
    }
    for (flag, count) in [
        ("", 1),
        ("--min-gain 8184kB", 2),
        ("--min-gain 0", 3),
        ("--min-gain 0MB", 3),
        ("--min-gain 9MB", 0),
    ] {
        let kept = assert_keeps_promises(&cluster, flag);
        let all = ["at_floor", "below", "tiny"].map(|name| format!("VACUUM FULL public.{name};"));
        assert_eq!(commands(&kept), all[..count], "{flag}");
    }
}

#[test]
fn a_plain_reindex_is_said_to_block_reads_and_does() {
    let cluster = Cluster::new(newest());
    cluster.execute(SCRIPT);
    let screen = cluster.tools("report exclusive --min-gain 64kB").text();
    assert!(
        screen.contains("REINDEX blocks writes and nearly all queries"),
        "{screen}"
    );
    let manual = include_str!("../../../../docs/report.md");
    let row = manual
        .lines()
        .find(|line| line.starts_with("| `REINDEX INDEX` |"));
    assert!(row.unwrap().contains("nearly every read"), "{row:?}");

    // The prepared transaction stands for a REINDEX that is still at work.
    let outcome = cluster.execute(
        "BEGIN; REINDEX INDEX exclusive; PREPARE TRANSACTION 'reindexing';
         SET lock_timeout = '50ms';
         \\set ON_ERROR_STOP off
         SELECT body FROM loose_indexes LIMIT 1;
         \\echo :SQLSTATE",
    );
    assert_eq!(outcome, "55P03\n");
}

#[test]
fn estimates_promise_their_low_end() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        "-- ANALYZE samples this table, and 1% more rows would give its index a quarter more buckets.
         CREATE UNLOGGED TABLE sampled (id int) WITH (fillfactor = 10);
         INSERT INTO sampled SELECT generate_series(1, 780000);
         CREATE INDEX ON sampled USING hash (id) WITH (fillfactor = 40);
         ALTER INDEX sampled_id_idx RESET (fillfactor);
         -- The server compresses these values with lz4, and we try pglz.
         CREATE TABLE squeezed (body text COMPRESSION lz4);
         ALTER TABLE squeezed ALTER body SET STORAGE EXTERNAL;
         INSERT INTO squeezed SELECT (SELECT string_agg('word' || hashint4(g * 900 + i) % 99, ' ') FROM generate_series(1, 900) i)
             FROM generate_series(1, 500) g;
         ALTER TABLE squeezed ALTER body SET STORAGE EXTENDED;
         -- A GIN index that has grown in random order is larger after a build.
         CREATE TABLE tagged (id int, tags int[], body text);
         CREATE INDEX ON tagged USING gin (tags) WITH (fastupdate = off);
         INSERT INTO tagged SELECT g, ARRAY[hashint4(g), hashint4(-g)], repeat('b', 200) FROM generate_series(1, 30000) g;
         DELETE FROM tagged WHERE id % 7 = 0",
    );
    let outcome = cluster
        .tools("report -d postgres --min-gain 1TB --format json")
        .run();
    let expected = |table: &str| -> i64 {
        let own = outcome
            .rows()
            .into_iter()
            .filter(|row| row["table"] == format!("public.{table}"));
        own.filter_map(|row| row["reclaimable_bytes"].as_i64())
            .sum()
    };
    let kept = assert_keeps_promises(&cluster, "--min-gain 64kB");
    for table in ["sampled", "squeezed", "tagged"] {
        let one = kept.iter().find(|one| one.command.contains(table));
        assert!(
            one.is_some_and(|one| one.promised < expected(table)),
            "{table}: {kept:?}"
        );
    }
}

#[test]
fn no_rewrite_is_advised_that_would_build_an_invalid_index() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        "CREATE TABLE doubled (id int);
         INSERT INTO doubled SELECT g / 2 FROM generate_series(1, 50000) g;
         DELETE FROM doubled WHERE id % 3 = 0;
         \\set ON_ERROR_STOP off
         CREATE UNIQUE INDEX CONCURRENTLY failed ON doubled (id);",
    );
    let sizes = "SELECT pg_relation_size('failed') > 0;";
    let is_built = (cluster.copy()).execute(&format!("{sizes} VACUUM FULL doubled; {sizes}"));
    assert_eq!(is_built, "f\nt\n");
    let outcome = cluster.tools("report --min-gain 64kB --fail-over 30").run();
    outcome
        .assert_error(4, &["public.doubled", "--fail-over"])
        .assert_warning(&["public.doubled", "not advised", "public.failed"]);
    assert!(
        outcome.stdout.contains("withheld") && !outcome.stdout.contains("VACUUM"),
        "{outcome}"
    );
}
