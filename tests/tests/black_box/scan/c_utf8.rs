//! The C library's `C.UTF-8`, which before glibc 2.35 is not byte order.

use tests::{Cluster, Outcome, newest};

/// `old` sorts as ICU does while the indexes are built, and is then called `C.UTF-8`.
const SCRIPT: &str = "
    CREATE COLLATION old (provider = icu, locale = 'en');
    CREATE COLLATION recent (provider = libc, locale = 'C.UTF-8');
    CREATE VIEW words AS SELECT (ARRAY['a', 'B', 'é', '𝐀'])[g % 4 + 1] || g AS word FROM generate_series(1, 4000) g;
    CREATE TABLE before AS SELECT word COLLATE old, ARRAY[word] COLLATE old AS tags FROM words;
    CREATE INDEX before_word ON before (word);
    CREATE INDEX before_tags ON before USING gin (tags);
    CREATE TABLE since AS SELECT word COLLATE recent FROM words;
    CREATE INDEX since_word ON since (word);
    CREATE TABLE unindexed AS TABLE since;
    CREATE TABLE ascii AS SELECT ('x' || id || 'é') COLLATE recent AS word FROM generate_series(10, 99) id;
    SELECT count(*) FROM since WHERE word >= 'b';
    SELECT count(*) FROM ascii WHERE word >= 'x50';
    UPDATE pg_collation SET collprovider = 'c', collcollate = 'C.UTF-8', collversion = NULL WHERE collname = 'old';
    UPDATE pg_collation SET collversion = '2.28' WHERE collname = 'POSIX';
";

fn count(cluster: &Cluster, rest: &str) -> Outcome {
    cluster.tools(&format!("scan --count {rest}")).run()
}

#[test]
fn byte_order_is_trusted_only_where_it_is_seen_to_hold() {
    let cluster = Cluster::new(newest());
    let answers = cluster.execute(SCRIPT);
    let answers: Vec<_> = answers.split_inclusive('\n').collect();
    let assert_count = |rest: &str, expected: &str| {
        assert_eq!(
            count(&cluster, rest).assert_quiet_success().stdout,
            expected,
            "{rest}"
        );
    };

    for word in ["a4", "B2001", "é3002", "𝐀3"] {
        assert_count(
            &format!("before --index before_word --where word={word}"),
            "1\n",
        );
        assert_count(
            &format!("before --index before_tags --where tags@>{{{word}}}"),
            "1\n",
        );
    }
    for how in ["", "--index before_word"] {
        let outcome = count(&cluster, &format!("before --where word>=b {how}"));
        outcome.assert_error(1, &["C.UTF-8", "before_word"]);
    }
    let outcome = cluster.tools("check --format json").run();
    outcome
        .assert_code(0)
        .assert_warning(&["not verified", "C.UTF-8", "before_word"]);
    assert!(!outcome.stderr.contains("since_word"), "{outcome}");
    cluster
        .tools("check before_word")
        .run()
        .assert_error(1, &["not verified"]);

    assert!(
        cluster
            .tools("check since_word")
            .text()
            .starts_with("No damage found. ")
    );
    assert_count("since --where word>=b", answers[0]);
    assert_count("since --where word>=b --index since_word", answers[0]);
    assert_count("ascii --where word>=x50", answers[1]);
    count(&cluster, "unindexed --where word>=b").assert_error(1, &["C.UTF-8", "ASCII"]);

    // initdb records the library's version with each locale that it finds.
    cluster.execute("UPDATE pg_collation SET collversion = '2.35' WHERE collprovider = 'c' AND collversion > ''");
    assert_count("unindexed --where word>=b", answers[0]);
}
