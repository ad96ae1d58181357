//! The verdict covers what it says, and all that was not verified is named.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;

use tests::{Cluster, newest, on_every_installation};

use super::victim::{self, assert_among, assert_nothing, check, check_with, page};

const SCRIPT: &str = "
    CREATE ACCESS METHOD exotic TYPE INDEX HANDLER bthandler;
    CREATE OPERATOR CLASS exotic_ops DEFAULT FOR TYPE int USING exotic AS
        OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 =, OPERATOR 4 >=, OPERATOR 5 >, FUNCTION 1 btint4cmp(int, int);
    CREATE ACCESS METHOD columnar TYPE TABLE HANDLER heap_tableam_handler;
    CREATE TABLE t AS SELECT g AS id, md5(g::text)::tsvector AS word FROM generate_series(1, 5000) g;
    CREATE TABLE foreign_rows USING columnar AS SELECT 1;
    CREATE INDEX t_whole ON t (id);
    CREATE INDEX t_exotic ON t USING exotic (id);
    CREATE INDEX t_brin ON t USING brin (id int4_bloom_ops);
    CREATE INDEX t_whole_hash ON t USING hash (id) WHERE id > 5;
    CREATE INDEX t_hash ON t USING hash (md5(id::text));
    CREATE INDEX t_partial ON t (id) WHERE sqrt(id) > 5;
    CREATE INDEX t_expression ON t (sqrt(id));
    CREATE INDEX t_invalid ON t (id);
    UPDATE pg_index SET indisvalid = false WHERE indexrelid = 't_invalid'::regclass;
    SELECT format('CREATE INDEX t_word_%s ON t (word)', g) FROM generate_series(1, 8) g \\gexec
    SELECT pg_relation_filepath('t_exotic');
";

static CLUSTER: LazyLock<(Cluster, String)> = LazyLock::new(|| {
    let cluster = Cluster::new(newest());
    let file = cluster.execute(SCRIPT).trim().to_owned();
    (cluster, file)
});

/// Each relation with a gap, some words about it, and the exit code if it is named.
fn gaps() -> impl Iterator<Item = (String, &'static str, i32)> {
    let others = [
        ("t_exotic", "unknown access method", 1),
        ("foreign_rows", "unknown access method", 1),
        ("t_brin", "operator classes", 0),
        ("t_invalid", "invalid", 1),
        ("t_hash", "missing", 0),
        ("t_partial", "missing", 0),
        ("t_expression", "expressions", 0),
    ];
    (others
        .into_iter()
        .map(|(name, words, code)| (format!("public.{name}"), words, code)))
    .chain((1..=8).map(|number| (format!("public.t_word_{number}"), "key order", 1)))
}

#[test]
fn every_gap_is_named_in_every_format() {
    let cluster = &CLUSTER.0;
    let text = cluster.tools("check").text();
    assert!(
        text.starts_with("No damage found in what could be verified."),
        "{text}"
    );
    assert!(
        !text.contains("t_whole") && !text.contains("pg_catalog"),
        "{text}"
    );
    let for_programs =
        ["json", "csv"].map(|it| cluster.tools(&format!("check --format {it}")).run());
    for (name, words, _) in gaps() {
        let mut sections = text.split("\n\n");
        assert!(
            sections.any(|it| it.contains(words) && it.contains(&name)),
            "{name}: {text}"
        );
        for outcome in &for_programs {
            outcome
                .assert_code(0)
                .assert_warning(&["not verified", words, &name]);
        }
    }
    let without_checksums = cluster.copy().without_checksums();
    assert_nothing(check(&without_checksums, "t_whole").assert_warning(&["no checksums"]));
}

#[test]
fn a_named_relation_that_cannot_be_verified_is_a_failure() {
    for (name, words, code) in gaps() {
        let outcome = CLUSTER.0.tools(&format!("check {name}")).run();
        assert_eq!(
            outcome.stdout.contains("No damage found"),
            code == 0,
            "{outcome}"
        );
        match code {
            0 => outcome.assert_quiet_success(),
            _ => outcome.assert_error(code, &[&name, "not verified", words]),
        };
    }
    assert!(
        CLUSTER
            .0
            .tools("check t_whole")
            .text()
            .starts_with("No damage found. ")
    );
    CLUSTER.0.tools("check t").text();
}

#[test]
fn an_index_of_an_unknown_kind_that_is_cut_gets_a_warning() {
    let cluster = CLUSTER.0.copy();
    cluster.truncate(&CLUSTER.1, 2 * 8192);
    assert_nothing(check(&cluster, "").assert_warning(&["t_exotic", "shorter"]));
}

#[test]
fn the_catalogs_are_verified_in_full() {
    on_every_installation(|installation| {
        assert_nothing(check(&Cluster::new(installation), "").assert_quiet_success());
    });
    // Functions of one name are sorted by their arguments' types, which are an `oidvector`.
    let (cluster, index) = (
        victim::without_checksums(),
        "pg_proc_proname_args_nsp_index",
    );
    let outcome = check_with(&cluster, index, victim::file(index), |bytes| {
        let leaf = page(bytes, 1);
        let is_abs = |&item: &usize| leaf[victim::item(leaf, item)][8..].starts_with(b"abs\0");
        let first = victim::pointer((2..).find(is_abs).unwrap());
        leaf[first..first + 8].rotate_left(4);
    });
    assert_among(
        &outcome,
        (index, victim::file(index), Some(1), "out of order"),
    );
}

#[test]
fn a_low_limit_on_open_files_is_kept_to() {
    let cluster = victim::with_checksums();
    let expected = cluster.tools("check").text();
    for (limit, flags) in [
        (64, ""),
        (64, "--jobs 64"),
        (16, "--jobs 8 --io-method worker"),
    ] {
        let limited = |command| {
            cluster
                .tools(&format!("{command} {flags}"))
                .with_descriptor_limit(limit)
        };
        assert_eq!(limited("check").text(), expected);
        limited("report").run().assert_code(0);
        limited("pgstattuple --all").text();
    }
}

#[test]
fn what_was_not_read_is_not_called_sound() {
    let cluster = victim::with_checksums();
    let file = cluster.file(victim::file("bare"));
    fs::set_permissions(file, Permissions::from_mode(0o000)).unwrap();
    for command in ["check", "check bare vacuumed", "check absent vacuumed"] {
        let outcome = cluster.tools(command).unprivileged().run();
        let text = &outcome.assert_code(1).stdout;
        assert!(text.starts_with("The check is incomplete"), "{outcome}");
        assert!(
            command == "check" || text.contains("Checked 1 relation,"),
            "{outcome}"
        );
    }
}
