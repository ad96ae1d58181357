//! Text under the C library's and ICU's collations.

use std::collections::BTreeSet;

use tests::{Cluster, Installation, installations, on_every_installation};

use super::victim::{assert_nothing, check};

/// Words that every language orders in its own way.
const WORDS: &str = "
    CREATE FUNCTION word(g int) RETURNS text LANGUAGE sql AS $$
        SELECT translate(left(md5(g::text), 1 + g % 5), '0123456789', (ARRAY['aAäÄ -zZöß', 'oOéè_.Eyåñ'])[1 + g % 2]) $$;
";

fn collations(installation: &Installation) -> Vec<&'static str> {
    let icu = [
        "provider = icu, locale = 'en'",
        "provider = icu, locale = 'de-u-co-phonebk'",
        "provider = icu, locale = 'und-u-ks-level1', deterministic = false",
    ];
    ["locale = 'en_US.UTF-8'", "locale = 'sv_SE.UTF-8'"]
        .into_iter()
        .chain(icu.into_iter().filter(|_| installation.has_icu()))
        .collect()
}

fn table(number: usize, collation: &str) -> String {
    format!(
        "CREATE COLLATION c{number} ({collation});
         CREATE TABLE t{number} (id int, word text COLLATE c{number}, padded char(7) COLLATE c{number}, words text[] COLLATE c{number});
         CREATE INDEX i{number} ON t{number} (word);
         CREATE INDEX ON t{number} (padded DESC, id) WHERE word < 'e';
         CREATE INDEX ON t{number} (lower(word), upper(padded), words);
         CREATE INDEX ON t{number} USING brin (word) WITH (pages_per_range = 1);
         CREATE INDEX ON t{number} USING hash (word);
         CREATE INDEX ON t{number} USING gin (words) WITH (fastupdate = off);
         INSERT INTO t{number} SELECT g, word(g), word(g + 1), ARRAY[word(g), word(-g % 1)] FROM generate_series(1, 3000) g;
         VACUUM t{number};
         BEGIN; UPDATE t{number} SET word = word(id + 7) WHERE id % 9 = 0; ROLLBACK;
         BEGIN; UPDATE t{number} SET word = word(id + 5) WHERE id % 9 = 1; PREPARE TRANSACTION 'p{number}';"
    )
}

#[test]
fn healthy_indexes_are_verified_and_scans_compare_as_the_server_does() {
    on_every_installation(|installation| {
        let (cluster, all) = (Cluster::new(installation), collations(installation));
        let server = cluster.start();
        server.client().execute(
            &all.iter()
                .enumerate()
                .fold(WORDS.to_owned(), |script, (number, it)| {
                    script + &table(number, it)
                }),
        );
        assert_nothing(&check(&cluster, "-d postgres"));
        let conditions = ["word < 'Ö'", "word >= 'äa'", "word = 'A'", "padded > 'e'"];
        let queries =
            (0..all.len()).flat_map(|number| conditions.map(|condition| (number, condition)));
        let answers = server.client().execute_each(
            queries
                .clone()
                .map(|(number, it)| format!("SELECT id FROM t{number} WHERE {it}")),
        );
        server.stop();

        let outcome = check(&cluster, "-d postgres");
        assert_nothing(&outcome);
        assert!(
            !outcome.stderr.contains("key order") && !outcome.stderr.contains("rows are missing"),
            "{outcome}"
        );
        for ((number, condition), answer) in queries.zip(answers) {
            for way in [String::new(), format!("--index i{number}")]
                .into_iter()
                .filter(|it| it.is_empty() || condition.starts_with("word"))
            {
                let outcome = cluster
                    .tools(&format!(
                        "scan t{number} --columns id --format json {way} --where"
                    ))
                    .argument(condition)
                    .run();
                let ours: BTreeSet<_> = outcome
                    .assert_code(0)
                    .rows()
                    .iter()
                    .map(|row| row["id"].to_string())
                    .collect();
                assert!(
                    ours.iter().eq(BTreeSet::from_iter(answer.lines())),
                    "{}: {outcome}",
                    all[number]
                );
            }
        }
    });
}

#[test]
fn a_cluster_whose_default_is_a_language() {
    on_every_installation(|installation| {
        let icu = (installation.has_icu() && installation.major >= 15)
            .then_some(&["--locale-provider=icu", "--icu-locale=en-US"][..]);
        for options in [&["--locale=en_US.UTF-8"][..]].into_iter().chain(icu) {
            let cluster = Cluster::vacant(installation);
            cluster.initialize(options);
            cluster.execute(&format!("{WORDS} CREATE TABLE t (word text PRIMARY KEY); INSERT INTO t SELECT DISTINCT word(g) FROM generate_series(1, 9000) g"));
            let outcome = check(&cluster, "");
            assert_nothing(&outcome);
            assert!(!outcome.stderr.contains("not verified"), "{outcome}");
        }
    });
}

#[test]
fn a_changed_order_is_damage_and_a_changed_version_is_not() {
    for installation in installations() {
        let icu = match installation.major {
            ..15 => "collcollate",
            15 | 16 => "colliculocale",
            _ => "colllocale",
        };
        let providers = [
            ("libc", "collcollate", "en_US.UTF-8", "sv_SE.UTF-8"),
            ("icu", icu, "en", "sv"),
        ];
        for (provider, column, english, swedish) in providers
            .into_iter()
            .take(1 + usize::from(installation.has_icu()))
        {
            let cluster = Cluster::new(installation);
            let set =
                |change: &str| format!("UPDATE pg_collation SET {change} WHERE collname = 'c';");
            cluster.execute(&format!(
                "{WORDS} CREATE COLLATION c (provider = {provider}, locale = '{english}');
                 CREATE TABLE t (word text COLLATE c CONSTRAINT i UNIQUE); INSERT INTO t SELECT DISTINCT word(g) FROM generate_series(1, 9000) g;
                 {}",
                set("collversion = '0.1'")
            ));
            assert_nothing(check(&cluster, "t").assert_warning(&[
                "\"c\"",
                "0.1",
                "still holds",
                "public.i",
            ]));

            // A server that searches in the wrong place lets duplicates in.
            let counts = cluster.execute(&format!(
                "{}\n\\connect\nINSERT INTO t SELECT word FROM t ON CONFLICT DO NOTHING;
                 SET enable_indexscan = off; SET enable_bitmapscan = off;
                 SELECT count(*) FROM (SELECT FROM t GROUP BY word COLLATE \"C\" HAVING count(*) > 1) AS keys; SELECT count(*) FROM t WHERE word >= 'z'",
                set(&format!("{column} = '{swedish}'"))
            ));
            let [duplicates, late] = counts
                .lines()
                .map(|it| it.parse::<usize>().unwrap())
                .collect::<Vec<_>>()[..]
            else {
                panic!("{counts}")
            };
            let outcome = check(&cluster, "t");
            outcome
                .assert_code(3)
                .assert_warning(&["0.1", "does not hold", "public.i"]);
            let rest = format!(
                "and {} more of this kind: a key that several",
                duplicates - 10
            );
            assert!(
                outcome.stdout.contains("key_order") && outcome.stdout.contains(&rest),
                "{rest}: {outcome}"
            );
            let scan = cluster
                .tools("scan t --index i --format json --where")
                .argument("word >= 'z'")
                .run();
            assert_eq!(scan.assert_code(0).rows().len(), late);
        }
    }
}

#[test]
fn a_locale_that_is_not_installed_is_named() {
    let cluster = Cluster::new(tests::newest());
    cluster.execute(&format!("{WORDS}{}", table(0, "locale = 'sv_SE.UTF-8'")));
    cluster.execute("UPDATE pg_collation SET collcollate = 'xx_YY.UTF-8' WHERE collname = 'c0'");
    assert_nothing(check(&cluster, "t0").assert_warning(&[
        "not verified",
        "not installed",
        "public.i0 (xx_YY.UTF-8)",
    ]));
    check(&cluster, "i0").assert_error(1, &["not verified", "xx_YY"]);
    cluster
        .tools("scan t0 --where word<'a'")
        .run()
        .assert_error(1, &["c0"]);
}
