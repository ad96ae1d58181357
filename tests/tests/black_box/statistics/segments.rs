//! A table of more than 1 GiB, which PostgreSQL splits into several files.

use std::fs;

use tests::{Cluster, Function, PAGE_SIZE, assert_same_rows, newest};

const SEGMENT_BYTES: u64 = 1 << 30;

/// One row per page, with changes on both sides of the boundary at block 131072.
const SCRIPT: &str = "
    CREATE EXTENSION pgstattuple;
    CREATE UNLOGGED TABLE huge (id int, filler text) WITH (fillfactor = 10);
    INSERT INTO huge SELECT g, repeat('x', 900) FROM generate_series(1, 133000) g;
    VACUUM huge;
    DELETE FROM huge WHERE ctid BETWEEN '(128000,0)' AND '(132500,0)' AND id % 3 = 0;
";

/// One test does it all, in place, because the table is too large to build twice or to copy.
#[test]
fn every_segment_is_read_and_a_lost_one_is_damage() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    let client = server.client();
    client.execute(SCRIPT);
    let first = client.file_of("huge");
    let report = |function: &str| {
        client.rows(&format!(
            "SELECT 'public.huge' AS relation, *, true AS consistent FROM {function}('huge')"
        ))
    };
    let reports = [
        (Function::Tuple, report("pgstattuple")),
        (Function::Approx, report("pgstattuple_approx")),
    ];
    server.stop();

    for (function, expected) in &reports {
        for flags in [
            "",
            "--jobs 1 --read-mode block",
            "--jobs 3 --io-combine-limit 13",
        ] {
            let command = format!("{} huge {flags}", function.command());
            assert_same_rows(&cluster.tools(&command).json(), expected, &command);
        }
    }
    let table_len = &reports[0].1[0]["table_len"];
    assert!(table_len.as_u64().unwrap() > SEGMENT_BYTES);
    assert_eq!(&cluster.tools("list").json()[0]["size_bytes"], table_len);

    let (second, third) = (format!("{first}.1"), format!("{first}.2"));
    let rename = |from: &str, to: &str| fs::rename(cluster.file(from), cluster.file(to)).unwrap();
    let assert_damage = |words: &[&str]| {
        cluster
            .tools("pgstattuple huge")
            .run()
            .assert_error(3, words);
    };

    // Truncation leaves empty segments behind, which are harmless.
    fs::write(cluster.file(&third), "").unwrap();
    assert_same_rows(
        &cluster.tools("pgstattuple huge").json(),
        &reports[0].1,
        "empty segment",
    );

    // A block is numbered within the relation, not within its file.
    let flip_a_bit = || cluster.edit_page(&second, 5, |page| page[PAGE_SIZE - 1] ^= 1);
    flip_a_bit();
    assert_damage(&["huge", &second, "block 131077"]);
    flip_a_bit();

    // A middle segment is missing.
    rename(&second, &third);
    assert_damage(&["huge", &second]);

    // The last segment is missing.
    rename(&third, "set aside");
    assert_damage(&["huge", &second]);

    // A segment is short, although another follows it.
    rename("set aside", &second);
    cluster.truncate(&first, SEGMENT_BYTES - PAGE_SIZE as u64);
    assert_damage(&["huge", &first]);
}
