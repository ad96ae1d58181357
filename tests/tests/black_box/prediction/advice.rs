//! The advice is the gentlest that will do, and a server that follows it gives the space back.

use std::collections::BTreeSet;

use tests::{Cluster, on_every_installation};

use super::{by_name, sizes};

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
        let report = by_name(cluster.tools("report").json());
        let advice: BTreeSet<&str> = report
            .values()
            .filter_map(|row| row["advice"].as_str())
            .collect();
        let expected = [
            "VACUUM FULL public.sparse;",
            "VACUUM public.cut_short;",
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
                .tools("report")
                .json()
                .iter()
                .all(|row| row["advice"].is_null())
        );
    });
}

#[test]
fn a_prepared_transaction_of_any_database_defeats_a_rebuild_and_is_named() {
    let cluster = Cluster::new(tests::newest());
    cluster.execute(
        "CREATE TABLE kept AS SELECT generate_series(1, 20000) AS id;
         \\connect template1
         BEGIN; SELECT pg_current_xact_id(); PREPARE TRANSACTION 'forgotten';
         \\connect postgres
         DELETE FROM kept",
    );
    let outcome = cluster.tools("report kept --format json").run();
    outcome
        .assert_code(0)
        .assert_warning(&["prepared", "forgotten"]);
    let size = cluster.execute("VACUUM FULL kept; SELECT pg_relation_size('kept')");
    assert!(size.trim().parse::<u32>().unwrap() > 20000 * 32, "{size}");
    assert_eq!(outcome.rows()[0]["rebuilt_bytes"], 0);
}
