//! Nothing is found where nothing is wrong.

use tests::{Cluster, Fixture, newest, on_every_installation};

use super::victim::{assert_nothing, assert_nothing_but_gaps, check};
use crate::support::{pick, seeded};

#[test]
fn the_hard_cases_and_the_pitfalls() {
    on_every_installation(|installation| {
        let hard = Fixture::hard(installation);
        assert_nothing_but_gaps(&check(&hard.cluster, "--all-databases"));
        assert_nothing(&check(&hard.questioned, "--work-mem 4kB --buffers 128kB"));
        assert_nothing_but_gaps(&check(&Fixture::pitfalls(installation).cluster, ""));
    });
}

#[test]
fn the_summary_and_the_common_flags() {
    let cluster = &Fixture::hard(newest()).cluster;
    assert!(
        cluster
            .tools("check bt")
            .text()
            .starts_with("No damage found. Checked 9 relations, ")
    );
    assert!(cluster.tools("check part").text().contains("12 relations"));
    assert!(
        cluster
            .tools("check bt_dedup")
            .text()
            .contains("2 relations")
    );
    assert_eq!(
        cluster.tools("check bt_dedup --format csv").text(),
        "database,relation,file,block,problem,code,advice\n"
    );

    let runs = check(cluster, "bt --stats --repeat 2 --prewarm").statistics();
    assert!(
        runs.len() == 2 && runs[1]["blocks_read"] == 0 && runs[1]["hits"] != 0,
        "{runs:?}"
    );
    cluster
        .tools("check bt --all-databases")
        .run()
        .assert_code(2);
}

/// Keys that an index stores otherwise than its table, or sorts in a way that we cannot know.
const AWKWARD: &str = "
    CREATE EXTENSION bloom;
    CREATE FUNCTION backwards(int, int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT btint4cmp($2, $1)';
    CREATE OPERATOR CLASS backwards_ops FOR TYPE int USING btree AS
        OPERATOR 1 >, OPERATOR 2 >=, OPERATOR 3 =, OPERATOR 4 <=, OPERATOR 5 <, FUNCTION 1 backwards(int, int);
    CREATE TYPE mood AS ENUM ('low', 'high');
    ALTER TYPE mood ADD VALUE 'middling' BEFORE 'high';
    CREATE TABLE t (id int, hot int, padded bpchar, label name, long text, outside text, amount numeric,
        span interval, ratio float8, mood mood, tags int[], p point, doc jsonb) WITH (fillfactor = 70);
    ALTER TABLE t ALTER outside SET STORAGE EXTERNAL;
    CREATE INDEX t_backwards ON t (id backwards_ops);
    CREATE INDEX ON t (id oid_ops);
    CREATE INDEX ON t (padded);
    CREATE INDEX ON t (label DESC, mood NULLS FIRST);
    CREATE INDEX ON t (long text_pattern_ops) INCLUDE (id);
    CREATE INDEX ON t (outside);
    CREATE INDEX ON t (amount, span DESC NULLS LAST, ratio);
    CREATE INDEX ON t (tags, doc);
    CREATE INDEX ON t ((-id), left(long, 400));
    CREATE INDEX ON t USING hash (id);
    CREATE INDEX ON t USING bloom (id);
    CREATE INDEX ON t USING gin (tags, doc) WITH (gin_pending_list_limit = 64);
    CREATE INDEX ON t USING gist (p);
    CREATE INDEX ON t USING spgist (p);
    CREATE INDEX ON t USING brin (id);
    CREATE PROCEDURE fill(first int, count int) LANGUAGE sql AS $$
        INSERT INTO t SELECT g, 0, 'a' || repeat(' ', g % 3), nullif('n' || g % 50, 'n7'),
            lpad(g::text, 6, '0') || repeat(md5(g::text), g % 4 * g % 150),
            repeat('o', g % 19 / 18 * 2100), round(g % 9, g % 3), (ARRAY['1 day', '24 hours'])[g % 3]::interval,
            (ARRAY['0', '-0', 'NaN'])[g % 4]::float8, (enum_range(NULL::mood))[g % 4], ARRAY[g % 5, g], point(g, g % 9),
            to_jsonb(g % 20)
        FROM generate_series(first, first + count) g $$;
    CALL fill(-500, 2500);
    ALTER TABLE t ADD late text DEFAULT 'filled in';
    CREATE INDEX ON t (late);
    BEGIN; ALTER TABLE t ADD never int; INSERT INTO t (never) VALUES (1); ROLLBACK;
";

#[test]
fn awkward_keys_under_random_churn() {
    on_every_installation(|installation| {
        let mut random = seeded(installation.major);
        let cluster = Cluster::new(installation);
        let mut script = AWKWARD.to_owned();
        for _ in 0..2 {
            for _ in 0..12 {
                let (first, count) = (random.i32(-500..2000), random.i32(1..700));
                let rows = format!("WHERE id BETWEEN {first} AND {}", first + count);
                let change = match random.u8(..4) {
                    0 => format!("CALL fill({first}, {count})"),
                    1 => format!("DELETE FROM t {rows}"),
                    2 => format!("UPDATE t SET hot = hot + 1 {rows}"),
                    _ => format!("UPDATE t SET id = id + 7, long = left(long, 900) {rows}"),
                };
                let end = pick(&mut random, &["COMMIT", "COMMIT", "ROLLBACK"]);
                let after = pick(
                    &mut random,
                    &[
                        "",
                        "VACUUM t",
                        "VACUUM (INDEX_CLEANUP off) t",
                        "VACUUM FREEZE t",
                    ],
                );
                script += &format!("BEGIN; {change}; {end}; {after};");
            }
            cluster.execute(&std::mem::take(&mut script));
            assert_nothing(&check(&cluster, "t"));
        }
        let summary = cluster.tools("check t").text();
        let unordered =
            "Not verified: key order that only the server knows\n  public.t_backwards\n\n";
        assert!(summary.contains(unordered), "{summary}");
    });
}
