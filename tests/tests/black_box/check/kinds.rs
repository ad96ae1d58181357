//! The damage that people meet, planted on every version. Each case is about the table `t`, or its index `i`.

use std::fs;

use tests::{Cluster, Outcome, PAGE_SIZE, on_every_installation};

use super::victim::{assert_nothing, check};
use crate::support::file_of;

/// Some damage, and the one kind of finding that it must give.
pub struct Case {
    /// Its row in the manual's table, if it has one.
    pub title: &'static str,
    pub plant: Box<dyn Fn(&Cluster) + Sync>,
    code: &'static str,
    relation: Option<&'static str>,
    words: &'static str,
}

fn case(
    title: &'static str,
    (code, relation, words): (&'static str, &'static str, &'static str),
    plant: impl Fn(&Cluster) + Sync + 'static,
) -> Case {
    Case {
        title,
        plant: Box::new(plant),
        code,
        relation: Some(relation).filter(|it| !it.is_empty()),
        words,
    }
}

fn script(text: impl Into<String>) -> impl Fn(&Cluster) + Sync {
    let text = text.into();
    move |cluster| drop(cluster.execute(&text))
}

/// Runs `change` while `pg_index` says otherwise of `i`.
fn while_not(flag: &str, change: &str) -> String {
    let set = |value| {
        format!(
            "UPDATE pg_index SET {flag} = {value} WHERE indexrelid = 'i'::regclass;\n\\connect\n"
        )
    };
    format!("{}{change};{}", set(false), set(true))
}

const ROWS: &str = "
    CREATE TABLE t (k int, word text, doc jsonb, tags int[], p point, at timestamp);
    CREATE PROCEDURE fill(first int, last int) LANGUAGE sql AS $$
        INSERT INTO t SELECT g, 'Wörd' || g, jsonb_build_object('name', 'n' || g), ARRAY[g % 7, g], point(g, g % 9),
            timestamp '2020-01-01' + g * interval '1 hour'
        FROM generate_series(first, last) g $$;
    CALL fill(1, 1000);
";

/// One row that `index` has not seen.
fn missed(title: &'static str, index: &str) -> Case {
    let (code, insert) = (
        if index.contains("brin") {
            "wrong_summary"
        } else {
            "missing_entry"
        },
        while_not("indisready", "CALL fill(5000, 5000)"),
    );
    case(
        title,
        (code, "public.i", "is missing from the"),
        script(format!(
            "CREATE EXTENSION bloom; {ROWS} CREATE INDEX i ON t {index}; {insert}"
        )),
    )
}

/// Two rows with one key, of which the index has both or only the first.
fn duplicate(
    title: &'static str,
    (index, flag): (&str, &str),
    values: &str,
    words: &'static str,
) -> Case {
    let insert = while_not(flag, &format!("INSERT INTO t VALUES {values}"));
    let table = "CREATE TABLE t (k numeric, word text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (NULL, NULL), (NULL, NULL)";
    case(
        title,
        ("duplicate_key", "public.i", words),
        script(format!(
            "{table}; CREATE UNIQUE INDEX i ON t {index}; {insert}"
        )),
    )
}

/// Changes the first of some bytes in a file as bad memory would, so that the checksum is right.
fn overwrite(cluster: &Cluster, file: &str, (marker, skipped): (&[u8], usize), new: &[u8]) {
    let mut bytes = fs::read(cluster.file(file)).unwrap();
    let start = bytes
        .windows(marker.len())
        .position(|it| it == marker)
        .unwrap()
        + skipped;
    bytes[start..][..new.len()].copy_from_slice(new);
    fs::write(cluster.file(file), bytes).unwrap();
    for action in ["--disable", "--enable"] {
        tests::run(cluster.program("pg_checksums").args([action, "--no-sync"]));
    }
}

/// Plants `new` in a value of `t`, which holds the word `marker`.
fn in_value(
    column: &'static str,
    value: &'static str,
    is_external: bool,
    new: &'static [u8],
) -> impl Fn(&Cluster) + Sync {
    move |cluster| {
        let holder = if is_external { "reltoastrelid" } else { "oid" };
        let file = cluster.execute(&format!(
            "CREATE TABLE t (v {column}); INSERT INTO t SELECT {value}; SELECT pg_relation_filepath({holder}) FROM pg_class WHERE relname = 't'"
        ));
        overwrite(cluster, file.trim(), (b"rker", 0), new);
    }
}

/// Puts back some files as they were before `later`.
fn stale(
    first: &'static str,
    later: &'static str,
    files: fn(&Cluster) -> Vec<String>,
) -> impl Fn(&Cluster) + Sync {
    move |cluster| {
        cluster.execute(&format!("{ROWS}{first}"));
        let old = cluster.copy();
        cluster.execute(later);
        for file in files(&old) {
            tests::run(
                std::process::Command::new("rm")
                    .arg("-r")
                    .arg(cluster.file(&file)),
            );
            tests::run(
                std::process::Command::new("cp")
                    .arg("-a")
                    .arg(old.file(&file))
                    .arg(cluster.file(&file)),
            );
        }
    }
}

const LONG_TEXT: &str = "'marker' || string_agg(md5(g::text), '') FROM generate_series(1, 400) g";
const LONG_REPEATS: &str =
    "'marker' || string_agg(repeat(md5(g::text), 9), '') FROM generate_series(1, 400) g";
const MULTIXACT: &str =
    "BEGIN; SELECT FROM t FOR KEY SHARE; SAVEPOINT s; UPDATE t SET word = '' WHERE k = 1; COMMIT;";

#[rustfmt::skip]
pub fn cases() -> Vec<Case> {
    vec![
        case("A flipped bit on disk", ("wrong_checksum", "public.t", ""), |cluster| {
            cluster.execute(ROWS);
            cluster.edit_page(&file_of(cluster, "t"), 1, |page| page[PAGE_SIZE - 9] ^= 1);
        }),
        case("An index out of order under a changed collation", ("key_order", "public.i", "out of order"), script("
            CREATE COLLATION c (locale = 'en_US.UTF-8');
            CREATE TABLE t AS SELECT unnest(ARRAY['apple', 'äpple', 'zebra', 'öl']) COLLATE c AS word; CREATE INDEX i ON t (word);
            UPDATE pg_collation SET collcollate = 'sv_SE.UTF-8' WHERE collname = 'c'")),
        duplicate("Duplicates in a unique index", ("(k)", "indisunique"), "(1.0, 'c')", "2 live rows of public.t have the key (k)=(1): (0,1), (0,5)"),
        duplicate("", ("(upper(word)) WHERE k > 0", "indisunique"), "(3, 'B'), (0, 'a')", "(expression)=(B): (0,2), (0,5)"),
        duplicate("", ("(md5(word))", "indisunique"), "(3, 'b')", "(0,2) and (0,5) have the same key"),
        missed("A row missing from a B-tree", "(k)"),
        missed("", "(k) WHERE k > 500 AND NOT (word IS NULL OR k IN (7, 8)) AND word <> 'x'"),
        missed("", "(lower(word), (doc ->> 'name'), (k::int8 + 1), (at::date), (k::text))"),
        missed("", "(md5(word))"),
        missed("A row missing from a hash, bloom, GIN, GiST or SP-GiST index", "USING gin (tags)"),
        missed("", "USING gin (doc) WITH (fastupdate = off) WHERE k > 3"),
        missed("", "USING hash (word)"),
        missed("", "USING hash (doc)"),
        missed("", "USING bloom (k, word)"),
        missed("", "USING gist (p)"),
        missed("", "USING spgist (word)"),
        missed("A BRIN summary that does not cover a row", "USING brin (word, k)"),
        missed("", "USING brin (at timestamp_minmax_multi_ops)"),
        case("Entries for rows that a stale table lacks", ("stray_entry", "public.i", "unused item"),
            stale("CREATE INDEX i ON t (k)", "CALL fill(0, 0)", |old| vec![file_of(old, "t")])),
        case("Rows older than `relfrozenxid`", ("unfrozen_row", "public.t", "relfrozenxid"),
            script(format!("{ROWS} UPDATE pg_class SET relfrozenxid = pg_current_xact_id()::xid WHERE relname = 't'"))),
        case("", ("unfrozen_row", "public.t", "relminmxid"),
            script(format!("{ROWS}{MULTIXACT} UPDATE pg_class SET relminmxid = '2' WHERE relname = 't'"))),
        case("`pg_xact` that disagrees with rows", ("transaction_status", "public.t", "pg_xact says otherwise"), |cluster| {
            let id: usize = cluster.execute(&format!("{ROWS} SELECT max(xmin::text) FROM t")).trim().parse().unwrap();
            cluster.edit_page("pg_xact/0000", 0, |page| page[id / 4] ^= 0b11 << (id % 4 * 2));
        }),
        case("", ("transaction_status", "public.t", ""), |cluster| {
            cluster.execute(&format!("{ROWS}{MULTIXACT}"));
            cluster.edit_page("pg_multixact/offsets/0000", 0, |page| page.fill(0));
        }),
        case("Pages from after the end of the WAL", ("future_page", "public.t", "after the end of the WAL"),
            stale("", "SELECT count(*) FROM t; VACUUM FREEZE t", |_| vec!["global/pg_control".into(), "pg_wal".into()])),
        case("A visibility map that lies", ("visibility_map", "public.t", "all-visible"),
            stale("VACUUM FREEZE t", "DELETE FROM t WHERE k % 5 = 0", |old| vec![file_of(old, "t") + "_vm"])),
        case("A compressed value that does not decode", ("invalid_value", "public.t", "(0,1) has a value that does not decompress in column \"v\""),
            in_value("bytea", "('marker' || repeat('x', 9000))::bytea", false, &[0xFF; 12])),
        case("", ("invalid_value", "public.t", "decompress"), in_value("text", LONG_REPEATS, true, &[0xFF; 12])),
        case("Text that is invalid in its encoding", ("invalid_encoding", "public.t", "(0,1)"), in_value("text", "'marker'", false, &[0xE9])),
        case("", ("invalid_encoding", "public.t", "(0,1)"), in_value("text", LONG_TEXT, true, &[0xE9])),
        case("", ("invalid_encoding", "public.t", "(0,1)"), in_value("jsonb", "'{\"a\": [\"marker\"]}'", false, &[0xE9])),
        case("", ("invalid_encoding", "public.t", "(0,1)"), in_value("varchar[]", "'{a,marker}'", false, &[0])),
        case("A live row whose TOAST chunk is deleted", ("toast_value", "public.t", "missing chunks"), script(format!("
            CREATE EXTENSION pg_surgery; CREATE TABLE t AS SELECT {LONG_TEXT};
            SELECT heap_force_kill(reltoastrelid, '{{\"(0,2)\"}}') FROM pg_class WHERE relname = 't'"))),
        case("A catalog that points at a lost row", ("catalog_reference", "pg_catalog.pg_class", "relowner"),
            script(format!("{ROWS} CREATE ROLE gone; ALTER TABLE t OWNER TO gone; DELETE FROM pg_authid WHERE rolname = 'gone'"))),
        case("", ("catalog_reference", "pg_catalog.pg_depend", "pg_proc has no row"),
            script(format!("{ROWS} DELETE FROM pg_proc WHERE proname = 'fill'"))),
        case("An empty folder lost in a copy", ("missing_folder", "", "missing"), |cluster| fs::remove_dir(cluster.file("pg_notify")).unwrap()),
        case("", ("missing_folder", "", "missing"), |cluster| fs::remove_dir(cluster.file("pg_logical/snapshots")).unwrap()),
    ]
}

impl Case {
    /// Its finding must be there, and no other kind.
    fn miss(&self, outcome: &Outcome) -> Option<String> {
        let rows = outcome.rows();
        let is_it = |row: &tests::Row| {
            row["relation"].as_str() == self.relation
                && row["problem"].as_str().unwrap().contains(self.words)
        };
        let is_explained = |row: &tests::Row| {
            row["code"] == self.code && row["advice"].as_str().is_some_and(|it| it.ends_with('.'))
        };
        let holds = outcome.code == 3 && rows.iter().any(is_it) && rows.iter().all(is_explained);
        (!holds).then(|| {
            format!(
                "expected {} in {:?} with {:?}: {outcome}",
                self.code, self.relation, self.words
            )
        })
    }
}

#[test]
fn each_kind_is_found_on_the_right_relation() {
    on_every_installation(|installation| {
        let miss = |(number, case): (usize, &Case)| {
            let cluster = Cluster::new(installation);
            (case.plant)(&cluster);
            Some(format!(
                "case {number}: {}",
                case.miss(&check(&cluster, "-d postgres"))?
            ))
        };
        let misses: Vec<_> = cases().iter().enumerate().filter_map(miss).collect();
        assert!(misses.is_empty(), "{}", misses.join("\n"));
    });
}

#[test]
fn duplicates_are_found_whatever_the_index_holds() {
    let cluster = Cluster::new(tests::newest());
    let unseen = while_not("indisready", "CALL fill(17, 17); CALL fill(17, 18)");
    cluster.execute(&format!(
        "{ROWS} CALL fill(1001, 30000); CREATE UNIQUE INDEX i ON t (word, k); {unseen}"
    ));
    for memory in ["64MB", "16kB"] {
        let outcome = check(&cluster, &format!("t --work-mem {memory}"));
        let rows = outcome.assert_code(3).rows();
        let problems: Vec<_> = rows
            .iter()
            .filter(|row| row["code"] == "duplicate_key")
            .map(|row| row["problem"].as_str().unwrap())
            .collect();
        let has = |words| problems.iter().any(|it| it.contains(words));
        assert!(
            problems.len() == 2
                && has("3 live rows of public.t have the key (word, k)=(Wörd17, 17): (0,17), ")
                && has("=(Wörd18, 18)"),
            "{outcome}"
        );
        assert!(
            rows.iter().any(|row| row["code"] == "missing_entry"
                && row["advice"].as_str().unwrap().contains("only trace")),
            "{outcome}"
        );
    }
    let text = cluster.tools("check t").run().stdout;
    assert_eq!(text.matches("duplicate_key: ").count(), 1, "{text}");
}

#[test]
fn dead_and_uncommitted_rows_and_nulls_are_no_duplicates() {
    let cluster = Cluster::new(tests::postgres_18());
    cluster.execute(
        "CREATE TABLE t (k int, n int); CREATE UNIQUE INDEX i ON t (k); CREATE INDEX ON t (n);
         INSERT INTO t VALUES (1, 0), (2, 0), (NULL, 0), (NULL, 0);
         DO $$ BEGIN FOR g IN 1..3000 LOOP UPDATE t SET n = g WHERE k = 1; END LOOP; END $$;
         BEGIN; DELETE FROM t WHERE k = 2; INSERT INTO t VALUES (2, 1); PREPARE TRANSACTION 'p';",
    );
    assert_nothing(&check(&cluster, "t"));
    cluster
        .execute("UPDATE pg_index SET indnullsnotdistinct = true WHERE indexrelid = 'i'::regclass");
    assert!(
        check(&cluster, "t")
            .assert_code(3)
            .stdout
            .contains("(k)=(null): (0,3), (0,4)")
    );
}
