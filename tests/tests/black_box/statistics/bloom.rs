//! pgstatbloomindex has no counterpart on the server, so pageinspect stands in for one.

use tests::{Fixture, assert_same_rows, newest, on_every_installation};

#[test]
fn reports_match_the_raw_pages() {
    on_every_installation(|installation| {
        let cluster = &Fixture::hard(installation).cluster;
        let expected = cluster
            .copy()
            .start()
            .client()
            .rows(include_str!("bloom.sql"));
        assert!(expected.iter().any(|row| row["deleted_pages"] != 0));

        assert_same_rows(
            &cluster.tools("pgstatbloomindex --all").json(),
            &expected,
            "bloom",
        );
    });
}

#[test]
fn a_vacuumed_index_has_one_entry_per_row() {
    let cluster = &Fixture::hard(newest()).cluster;
    let rows = cluster.copy().execute("SELECT count(*) FROM bl");
    let report = cluster.tools("pgstatbloomindex bl_default").json();
    assert_eq!(report[0]["entries"].to_string(), rows.trim());
}

#[test]
fn other_relations_are_refused() {
    let cluster = &Fixture::hard(newest()).cluster;
    for relation in ["bl", "bt_dedup", "gn_tags"] {
        let outcome = cluster.tools("pgstatbloomindex").argument(relation).run();
        outcome.assert_error(1, &[relation, "bloom"]);
    }
}
