//! Relation names follow SQL, and a wrong one gets suggestions.

use tests::{Cluster, Fixture, newest};

fn hard_cases() -> &'static Cluster {
    &Fixture::hard(newest()).cluster
}

#[track_caller]
fn resolve(cluster: &Cluster, name: &str) -> String {
    let rows = cluster.tools("pgstattuple").argument(name).json();
    assert_eq!(rows.len(), 1);
    rows[0]["relation"].as_str().unwrap().to_owned()
}

#[test]
fn names_resolve_as_they_do_on_the_server() {
    let long = "x".repeat(70);
    let cluster = hard_cases().copy();
    let server = cluster.start();
    server.client().execute(&format!(
        r#"CREATE TABLE north.plain (); CREATE TABLE "say ""hi""" (); CREATE TABLE {long} ()"#
    ));

    let names = [
        "plain",
        "PUBLIC.Plain",
        r#""public"."plain""#,
        "north.plain",
        "MixedCase",
        r#""MixedCase""#,
        r#""with space.and dot""#,
        r#""say ""hi""""#,
        "größe_表",
        "south.twin",
        "new_name",
        "pg_class",
        &long,
    ];
    let expected = server.client().execute_each(names.map(|name| {
        format!(
            "SELECT identity FROM pg_identify_object('pg_class'::regclass, '{name}'::regclass, 0)"
        )
    }));
    server.stop();

    for (name, expected) in names.iter().zip(expected) {
        assert_eq!(resolve(&cluster, name), expected.trim_end(), "{name}");
    }
}

#[test]
fn a_name_outside_public_needs_no_schema_if_it_is_the_only_one() {
    assert_eq!(
        resolve(hard_cases(), "sql_features"),
        "information_schema.sql_features"
    );
}

#[test]
fn an_ambiguous_name_gets_the_candidates() {
    hard_cases()
        .tools("pgstattuple twin")
        .run()
        .assert_error(1, &["north.twin", "south.twin"]);
}

#[test]
fn an_unknown_name_gets_suggestions() {
    for (name, suggestion) in [
        ("tosty", "toasty"),
        ("public.twin", "north.twin"),
        (r#""PLAIN""#, "public.plain"),
    ] {
        let outcome = hard_cases().tools("pgstattuple").argument(name).run();
        outcome.assert_error(1, &[name, suggestion]);
    }
}

/// Each of these has a convincing row in `pg_class`: renamed, rolled back and only prepared.
#[test]
fn invisible_catalog_rows_do_not_resolve() {
    for name in ["old_name", "never_was", "not_yet"] {
        hard_cases()
            .tools("pgstattuple")
            .argument(name)
            .run()
            .assert_error(1, &[name]);
    }
}

#[test]
fn a_malformed_name_is_rejected() {
    for name in ["", "a.b.c.d", "plain.", r#""plain"#, r#""""#] {
        let outcome = hard_cases().tools("pgstattuple").argument(name).run();
        assert!(
            matches!(outcome.code, 1 | 2) && outcome.errors().len() == 1,
            "{outcome}"
        );
    }
}

#[test]
fn a_relation_of_the_wrong_kind_is_told_why() {
    for (command, name, reason) in [
        ("pgstattuple", "just_a_view", "view"),
        ("pgstattuple", "part", "partitioned"),
        ("pgstattuple", "gn_tags", "gin"),
        ("pgstattuple-approx", "seq_used", "sequence"),
        ("pgstatindex", "plain", "table"),
        ("pgstatindex", "hs_int", "hash"),
        ("pgstatindex", "refiled_invalid", "valid"),
    ] {
        let outcome = hard_cases().tools(command).argument(name).run();
        outcome.assert_error(1, &[name]);
        assert!(
            outcome
                .stderr
                .replacen(name, "", 1)
                .to_lowercase()
                .contains(reason),
            "{outcome}"
        );
    }
}

#[test]
fn reports_keep_the_order_of_the_names_and_survive_a_bad_one() {
    let outcome = hard_cases()
        .tools("pgstattuple toasty absent bulk --format json")
        .run();
    let rows = outcome.assert_error(1, &["absent"]).rows();
    let relations: Vec<_> = rows.iter().map(|row| &row["relation"]).collect();
    assert_eq!(relations, ["public.toasty", "public.bulk"]);
}

#[test]
fn an_unknown_name_points_to_the_other_databases() {
    let cluster = tests::Cluster::new(tests::newest());
    cluster.execute("CREATE DATABASE north; CREATE DATABASE south;");
    cluster
        .tools("pgstattuple orders -d postgres")
        .run()
        .assert_error(1, &["orders", "-d", "north", "south"]);
}
