//! Every field and every refusal of the five server functions, on the two case files.

use tests::{Cluster, Fixture, Function, PAGE_SIZE, on_every_installation};

#[test]
fn reports_on_the_hard_cases_match() {
    on_every_installation(|installation| Fixture::hard(installation).assert_reports_match());
}

#[test]
fn reports_on_the_pitfalls_match() {
    on_every_installation(|installation| Fixture::pitfalls(installation).assert_reports_match());
}

#[test]
fn what_the_server_refuses_is_refused_by_name() {
    on_every_installation(|installation| {
        for fixture in [Fixture::hard(installation), Fixture::pitfalls(installation)] {
            for function in Function::ALL {
                assert_refusals(fixture, function);
            }
        }
    });
}

/// Names every relation at once, and expects a report or an error for each.
fn assert_refusals(fixture: &Fixture, function: Function) {
    let relations = &fixture.answers.relations;
    let outcome = fixture
        .questioned
        .tools(&format!("{} --format json", function.command()))
        .arguments(relations.iter().map(|relation| &relation.name))
        .run();
    outcome.assert_code(1);
    let reports = fixture.answers.reports(function);
    tests::assert_same_rows(&outcome.rows(), &reports, function.command());

    let errors = outcome.errors();
    assert_eq!(errors.len(), relations.len() - reports.len(), "{outcome}");
    for refused in relations
        .iter()
        .filter(|relation| relation.report(function).is_none())
    {
        let is_named = errors.iter().any(|error| error.contains(&refused.name));
        assert!(is_named, "no error names {}: {outcome}", refused.name);
    }
}

/// Only an interrupted vacuum leaves a half-dead page behind, so the flag is set by hand.
#[test]
fn a_half_dead_btree_page_counts_as_empty() {
    const BTPO_FLAGS: usize = PAGE_SIZE - 4;
    const BTP_LEAF: u8 = 1;
    const BTP_HALF_DEAD: u8 = 16;

    on_every_installation(|installation| {
        let cluster = Cluster::new(installation).without_checksums();
        let file = cluster.execute(
            "CREATE EXTENSION pgstattuple;
             CREATE TABLE numbers AS SELECT generate_series(1, 5000) AS id;
             CREATE INDEX numbers_id ON numbers (id);
             SELECT pg_relation_filepath('numbers_id')",
        );
        cluster.edit_page(file.trim(), 2, |page| {
            assert_eq!(page[BTPO_FLAGS], BTP_LEAF);
            page[BTPO_FLAGS] |= BTP_HALF_DEAD;
        });

        let fixture = Fixture::of(cluster);
        assert_eq!(
            fixture.answers.report(Function::Btree, "public.numbers_id")["empty_pages"],
            1
        );
        fixture.assert_reports_match();
    });
}

/// Vacuum leaves deleted GiST leaves, which hold a transaction ID in place of line pointers.
#[test]
fn deleted_gist_pages_count_as_they_do_on_the_server() {
    const SCRIPT: &str = "
        CREATE EXTENSION pgstattuple;
        CREATE EXTENSION pageinspect;
        CREATE TABLE places AS SELECT g AS id, point(g, g) AS place FROM generate_series(1, 8000) g;
        CREATE INDEX places_gist ON places USING gist (place);
        DELETE FROM places WHERE id > 1000;
        VACUUM (INDEX_CLEANUP on) places;
        SELECT bool_or('deleted' = ANY (flags))
        FROM generate_series(0, pg_relation_size('places_gist') / 8192 - 1) block,
             gist_page_opaque_info(get_raw_page('places_gist', block));
    ";
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        assert_eq!(
            cluster.execute(SCRIPT),
            "t\n",
            "vacuum should have deleted pages"
        );
        Fixture::of(cluster).assert_reports_match();
    });
}
