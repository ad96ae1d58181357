//! Never a wrong answer: what we cannot do is refused by name.

use tests::{Cluster, Fixture, newest};

use super::oracle::{Selection, ask, assert_right_or_refused, assert_same_set};

fn hard_cases() -> &'static Cluster {
    &Fixture::hard(newest()).cluster
}

#[track_caller]
fn assert_refused(cluster: &Cluster, command: &str, conditions: &[&str], words: &[&str]) {
    let filters = conditions
        .iter()
        .flat_map(|condition| ["--where", condition]);
    let outcome = cluster.tools(command).arguments(filters).run();
    assert_eq!(outcome.assert_error(1, words).stdout, "");
}

#[test]
fn a_relation_without_rows_of_its_own() {
    for relation in ["just_a_view", "plain_pkey", "mv_unpopulated"] {
        assert_refused(hard_cases(), &format!("scan {relation}"), &[], &[relation]);
    }
}

/// Leaving the partition out would silently lose its rows.
#[test]
fn a_foreign_partition() {
    let cluster = Cluster::new(newest());
    cluster.execute(
        "CREATE FOREIGN DATA WRAPPER nowhere;
         CREATE SERVER distant FOREIGN DATA WRAPPER nowhere;
         CREATE TABLE sales (id int) PARTITION BY LIST (id);
         CREATE FOREIGN TABLE sales_abroad PARTITION OF sales DEFAULT SERVER distant",
    );
    assert_refused(&cluster, "scan sales", &[], &["sales_abroad"]);
}

#[test]
fn an_unknown_column_or_index() {
    assert_refused(
        hard_cases(),
        "scan plain --columns id,absent",
        &[],
        &["absent"],
    );
    assert_refused(hard_cases(), "scan plain --sum absent", &[], &["absent"]);
    assert_refused(hard_cases(), "scan plain", &["absent = 1"], &["absent"]);
    assert_refused(hard_cases(), "scan evolved --columns gone", &[], &["gone"]);
    assert_refused(hard_cases(), "scan plain --index absent", &[], &["absent"]);
}

#[test]
fn a_type_that_is_only_printed_in_a_condition_or_a_sum() {
    assert_refused(
        hard_cases(),
        "scan gn --count",
        &["words = lone"],
        &["words"],
    );
    assert_refused(hard_cases(), "scan evolved --sum label", &[], &["label"]);

    let expected = hard_cases().copy().execute("SELECT count(*) FROM gn");
    assert_eq!(hard_cases().tools("scan gn --count").text(), expected);
}

#[test]
fn a_nonsensical_condition() {
    for condition in [
        "id",
        "id ~ 1",
        "id = many",
        "s = 1.5x",
        "d = 2001-02-30",
        "id @> {1}",
        "id is",
    ] {
        let outcome = hard_cases()
            .tools("scan plain --where")
            .argument(condition)
            .run();
        assert!(
            matches!(outcome.code, 1 | 2) && outcome.errors().len() == 1,
            "{outcome}"
        );
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn flags_that_contradict_each_other() {
    for flags in ["--count --sum id", "--bitmap"] {
        hard_cases()
            .tools(&format!("scan plain {flags}"))
            .run()
            .assert_code(2);
    }
}

#[test]
fn an_index_that_cannot_answer() {
    for (table, index, condition) in [
        ("bt", "bt_partial", "id > 5"),
        ("bt", "bt_partial", "grp = 4"),
        ("bt", "bt_expr", "t = abc"),
        ("refiled", "refiled_invalid", "id = 1"),
        ("plain", "hot_pkey", "id = 1"),
        ("hs", "hs_int", "i > 5"),
        ("hs", "hs_int", "b = 0"),
        ("hs", "hs_text", "t is null"),
        ("geo", "geo_gist", "id = 1"),
        ("geo", "geo_brin", "id = 1"),
        ("gn", "gn_words", "id = 1"),
    ] {
        let command = format!("scan {table} --count --index {index}");
        assert_refused(hard_cases(), &command, &[condition], &[index]);
    }
}

/// These can be answered correctly, but not by the obvious search.
#[test]
fn an_index_that_could_mislead() {
    const SCRIPT: &str = "
        CREATE FUNCTION backwards(int, int) RETURNS int IMMUTABLE RETURN btint4cmp($2, $1);
        CREATE OPERATOR CLASS backwards_ops FOR TYPE int USING btree AS
          OPERATOR 1 >, OPERATOR 2 >=, OPERATOR 3 =, OPERATOR 4 <=, OPERATOR 5 <,
          FUNCTION 1 backwards(int, int);
        CREATE INDEX bt_backwards ON bt (id backwards_ops);
        CREATE FUNCTION last_digits(int) RETURNS int IMMUTABLE RETURN $1 % 1000;
        CREATE OPERATOR CLASS last_digits_ops FOR TYPE int USING hash AS
          OPERATOR 1 =, FUNCTION 1 last_digits(int);
        CREATE INDEX bt_last_digits ON bt USING hash (id last_digits_ops);
        CREATE INDEX bt_pattern ON bt (t text_pattern_ops);
        CREATE INDEX bt_half_expression ON bt ((id % 7), id);
    ";
    let cases = [
        ("bt", "bt_backwards", "id < 100"),
        ("bt", "bt_last_digits", "id = 7919"),
        ("bt", "bt_pattern", "t < '1'"),
        ("bt", "bt_half_expression", "id < 100"),
        ("bt", "bt_partial", "grp = 3"),
        ("bl", "bl_default", "a > 20"),
        ("bl", "bl_default", "a is null"),
        ("gn", "gn_tags", "tags @> '{}'"),
        ("gn", "gn_tags", "tags && '{}'"),
        ("gn", "gn_tags", "tags @> '{NULL}'"),
        ("gn", "gn_tags", "tags && '{NULL,5}'"),
        ("gn", "gn_tags", "tags is null"),
        ("gn", "gn_tags", "tags = '{}'"),
        ("part", "part_id", "id > 400"),
    ];
    let cluster = hard_cases().copy();
    let server = cluster.start();
    server.client().execute(SCRIPT);
    let selections = cases.map(|(table, _, condition)| Selection::new(table, "id", &[condition]));
    let expected = ask(&server.client(), selections.iter().map(Selection::copy));
    server.stop();

    for (((_, index, _), selection), expected) in cases.iter().zip(&selections).zip(expected) {
        let outcome = selection.scan(&cluster, &format!("--index {index}")).run();
        assert_right_or_refused(&outcome, &expected, &[index, "tags"]);
    }
}

/// It takes a server with ICU, since a machine need have no locale but C.
#[test]
fn text_is_compared_under_its_own_collation() {
    const SCRIPT: &str = r#"
        CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE DOMAIN surname AS text COLLATE "en-x-icu";
        CREATE TABLE words (id int, inherited text, english text COLLATE "en-x-icu", family surname,
                            folded text COLLATE caseless, bytewise text COLLATE "C",
                            posix text COLLATE "POSIX", unicode text COLLATE ucs_basic);
        INSERT INTO words SELECT g, word, word, word, word, word, word, word
        FROM generate_series(1, 3000) g, concat(substr('aAbBéZ', g % 6 + 1, 1), g % 50) word;
        CREATE INDEX english_btree ON words (english);
        CREATE INDEX english_hash ON words USING hash (english);
        CREATE INDEX folded_hash ON words USING hash (folded);
        CREATE INDEX recollated ON words (bytewise COLLATE "en-x-icu");
    "#;
    let selection = |condition: &str| Selection::new("words", "id", &[condition]);
    let required = [
        ("bytewise < 'a'", ""),
        ("posix < 'a'", ""),
        ("unicode > 'b'", ""),
        ("inherited = 'B3'", ""),
        ("english = 'B3'", ""),
        ("english = 'B3'", "--index english_hash"),
        ("folded is not null", ""),
        ("inherited < 'b'", ""),
        ("english < 'b'", ""),
        ("family < 'b'", ""),
        ("folded = 'b3'", ""),
    ];
    let optional = [
        ("english = 'B3'", "english_btree"),
        ("bytewise < 'a'", "recollated"),
        ("folded = 'b3'", "folded_hash"),
    ];

    let cluster = Cluster::new(newest());
    let server = cluster.start();
    // The database's libc locale still reads C, although ICU decides the order.
    server
        .client()
        .execute("CREATE DATABASE icu LOCALE_PROVIDER icu ICU_LOCALE en TEMPLATE template0");
    let client = server.client_of("icu");
    client.execute(SCRIPT);
    let required_rows = ask(
        &client,
        required.map(|(condition, _)| selection(condition).copy()),
    );
    let optional_rows = ask(
        &client,
        optional.map(|(condition, _)| selection(condition).copy()),
    );
    server.stop();

    for ((condition, flags), expected) in required.iter().zip(required_rows) {
        assert_same_set(&selection(condition).scan(&cluster, flags).run(), &expected);
    }
    for ((condition, index), expected) in optional.iter().zip(optional_rows) {
        let outcome = selection(condition)
            .scan(&cluster, &format!("--index {index}"))
            .run();
        assert_right_or_refused(&outcome, &expected, &[index]);
    }
}
