//! Databases that are awkward on purpose.

use tests::{Cluster, Fixture, newest, on_every_installation};

use super::promises::assert_keeps_promises;
use super::{assert_predicts, by_name, miss, number, sizes, text};

const CASES: &str = include_str!("cases.sql");

#[test]
fn the_pitfalls_are_predicted() {
    on_every_installation(|installation| {
        let report = assert_predicts(&Fixture::pitfalls(installation).cluster);
        assert_eq!(
            number(&report["public.repeats_k"], "rebuilt_bytes"),
            19 * 8192
        );
        assert_eq!(
            number(&report["public.mostly_null_r"], "reclaimable_bytes"),
            0
        );
        let of_toast_waste = (report.values())
            .filter(|row| row["table"] == "public.toast_waste" && row["kind"] == "toast table");
        assert!(
            of_toast_waste
                .map(|row| number(row, "reclaimable_bytes"))
                .sum::<i64>()
                > 80 * 8192
        );
    });
}

#[test]
fn rows_and_entries_that_change_their_form_are_predicted() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        cluster.execute(CASES);
        let report = assert_predicts(&cluster);
        assert!(assert_keeps_promises(&cluster, "--min-gain 0").len() > 5);
        for grown in [
            "public.added",
            "public.loosened",
            "public.loosened_pkey",
            "public.ninth",
        ] {
            assert!(number(&report[grown], "reclaimable_bytes") < 0, "{grown}");
        }
    });
}

#[test]
fn an_index_that_is_rebuilt_alone_is_predicted_too() {
    let cluster = Cluster::new(newest());
    cluster.execute(CASES);
    let mut report = by_name(cluster.tools("report pivots chains hashed").json());
    // Only its table's full vacuum merges a unique index's NULLs.
    report.remove("public.pivots_nullif_idx").unwrap();
    let server = cluster.start();
    server.client().execute("ANALYZE; REINDEX SCHEMA public");
    let after = sizes(&server.client());
    let indexes = report.values().filter(|row| row["kind"] == "index");
    let misses: Vec<_> = indexes
        .filter_map(|row| miss(row, after[text(row, "relation")]))
        .collect();
    assert!(report.len() > 15 && misses.is_empty(), "{misses:#?}");
}

#[test]
fn the_hard_cases_are_reported_with_warnings() {
    on_every_installation(|installation| {
        let cluster = &Fixture::hard(installation).cluster;
        let outcome = cluster.tools("report --format json").run();
        outcome.assert_code(0);
        outcome.assert_warning(&["prepared transaction"]);
        outcome.assert_warning(&["refiled_invalid", "invalid"]);
        let report = by_name(outcome.rows());
        for name in [
            "refiled_invalid",
            "gn_tags",
            "geo_gist",
            "geo_spgist",
            "geo_brin",
        ] {
            let row = &report[&format!("public.{name}")];
            assert_eq!(
                row["rebuilt_bytes"].is_null(),
                name == "refiled_invalid",
                "{row:?}"
            );
            assert!(number(row, "size_bytes") > 0, "{row:?}");
        }
        assert!(!report.contains_key("public.seq_used"));
        cluster
            .tools("report seq_used")
            .run()
            .assert_message(&["seq_used", "sequence"])
            .assert_code(1);
    });
}

#[test]
fn a_running_cluster_is_predicted_as_a_stopped_one() {
    let cluster = Cluster::new(newest());
    cluster.execute(CASES);
    let exact = by_name(cluster.tools("report pivots chains hashed").json());
    let _server = cluster.start();
    let outcome = cluster
        .tools("report pivots chains hashed --format json")
        .run();
    outcome.assert_quiet_success();
    assert_eq!(outcome.rows().len(), exact.len());
    for row in outcome.rows() {
        let expected = number(&exact[text(&row, "relation")], "rebuilt_bytes");
        assert!(
            (number(&row, "rebuilt_bytes") - expected).abs() <= 8192.max(expected / 20),
            "{row:?}"
        );
    }
}

#[test]
fn an_unreadable_relation_spoils_only_what_depends_on_it() {
    let cluster = Cluster::new(newest());
    cluster.execute(CASES);
    let whole = by_name(cluster.tools("report").json());
    let [heap, index, lost] = ["chains", "added_pkey", "hashed_bloom"]
        .map(|name| crate::support::file_of(&cluster, name));
    cluster.edit_page(&heap, 3, |page| page[5000] ^= 1);
    cluster.edit_page(&index, 2, |page| page[5000] ^= 1);
    std::fs::remove_file(cluster.file(lost)).unwrap();

    let outcome = cluster.tools("report --format json").run();
    outcome.assert_code(3);
    assert_eq!(outcome.errors().len(), 3, "{outcome}");
    for name in ["public.chains", "public.added_pkey", "public.hashed_bloom"] {
        outcome.assert_message(&[name]);
    }
    let report = by_name(outcome.rows());
    for (name, row) in &whole {
        match name.as_str() {
            "public.hashed_bloom" => assert!(!report.contains_key(name)),
            "public.chains" | "public.chains_pkey" | "public.added_pkey" => {
                assert!(report[name]["rebuilt_bytes"].is_null())
            }
            _ => assert_eq!(
                report[name]["rebuilt_bytes"], row["rebuilt_bytes"],
                "{name}"
            ),
        }
    }
}

#[test]
fn deduplication_follows_from_the_operator_classes_and_not_from_the_metapage() {
    /// `btm_allequalimage`, which is 0 in an index that `pg_upgrade` has kept from version 12.
    const ALL_EQUAL_IMAGE: usize = 64;
    const KEYS: [(&str, bool); 10] = [
        ("(n)", true),
        ("(t)", true),
        ("(t text_pattern_ops, n)", true),
        ("((n + 1))", true),
        ("(t COLLATE caseless)", false),
        ("(n) INCLUDE (t)", false),
        ("(n, (n::numeric))", false),
        ("((n::float8))", false),
        ("((ARRAY[n]))", false),
        ("((n * interval '1 day'))", false),
    ];
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation).without_checksums();
        // The builds of the older versions have no ICU, and take the catalog's word.
        let caseless = match installation.major {
            17.. => "(provider = icu, locale = 'und-u-ks-level2', deterministic = false);",
            _ => {
                "(locale = 'C.UTF-8');
                  UPDATE pg_collation SET collisdeterministic = false WHERE collname = 'caseless';
                  \\connect"
            }
        };
        let mut script = format!(
            "CREATE COLLATION caseless {caseless}
             CREATE TABLE repeats (n int, t text);
             INSERT INTO repeats SELECT g % 10, 'key ' || g % 10 FROM generate_series(1, 20000) g;"
        );
        for (number, (keys, _)) in KEYS.iter().enumerate() {
            script += &format!(
                "CREATE INDEX old_{number} ON repeats {keys} WITH (deduplicate_items = off);
                 ALTER INDEX old_{number} RESET (deduplicate_items);
                 SELECT pg_relation_filepath('old_{number}');"
            );
        }
        for file in cluster.execute(&script).lines() {
            cluster.edit_page(file, 0, |page| page[ALL_EQUAL_IMAGE] = 0);
        }
        let report = assert_predicts(&cluster);
        for (number, (keys, merges)) in KEYS.into_iter().enumerate() {
            let gain = super::number(
                &report[&format!("public.old_{number}")],
                "reclaimable_bytes",
            );
            assert_eq!(gain > 200_000, merges, "{keys}");
        }
        assert_eq!(assert_keeps_promises(&cluster, "--min-gain 0").len(), 4);
    });
}
