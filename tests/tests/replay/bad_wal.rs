//! WAL that is missing, foreign, damaged or cut short.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use pgwal::LogPosition;
use tests::{Cluster, newest};

use crate::IMAGES;

const SEGMENT_BYTES: u64 = 1 << 20;

/// A crashed cluster whose table `t` has got 1,000 rows, one commit each, and the end of the WAL after each.
fn crashed(afterwards: &str) -> (Cluster, Vec<u64>) {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&[IMAGES]);
    let inserts = "INSERT INTO t VALUES (1); SELECT pg_current_wal_insert_lsn();\n".repeat(1000);
    let script = format!(
        "CREATE TABLE t (id int); SELECT FROM pg_switch_wal(); CHECKPOINT; {inserts} {afterwards}"
    );
    let ends = server.client().execute(&script);
    server.crash();
    (
        cluster,
        ends.lines()
            .filter_map(LogPosition::parse)
            .map(|it| it.0)
            .collect(),
    )
}

/// The first of `starts` whose record is far from a page's header.
fn within_sector(starts: &[u64]) -> u64 {
    *starts.iter().find(|&start| start % 512 < 300).unwrap()
}

fn segment(cluster: &Cluster, position: u64) -> PathBuf {
    cluster.file(format!(
        "pg_wal/0000000100000000{:08X}",
        position / SEGMENT_BYTES
    ))
}

fn name_of(cluster: &Cluster, position: u64) -> String {
    segment(cluster, position)
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .to_owned()
}

fn overwritten(original: &Cluster, position: u64, bytes: &[u8]) -> Cluster {
    let cluster = original.copy();
    let file = fs::File::options()
        .write(true)
        .open(segment(&cluster, position))
        .unwrap();
    file.write_all_at(bytes, position % SEGMENT_BYTES).unwrap();
    cluster
}

/// Every command says `words`, and only `check` and those that are allowed to go on.
#[track_caller]
fn assert_lost(cluster: &Cluster, code: i32, words: &[&str]) {
    for command in ["scan t", "list", "report", "pgstattuple t", "info"] {
        let outcome = cluster.tools(command).run();
        outcome.assert_error(code, &[words, &["--allow-inconsistent"]].concat());
        assert_eq!(outcome.stdout, "");
    }
    for command in ["check", "check t"] {
        let outcome = cluster.tools(command).run();
        assert!(
            words
                .iter()
                .all(|word| outcome.assert_code(3).stdout.contains(word)),
            "{outcome}"
        );
    }
    let outcome = cluster
        .tools("pgstattuple t --allow-inconsistent --format json")
        .run();
    outcome
        .assert_code(0)
        .assert_warning(&[words, &["approximate"]].concat());
    assert_eq!(outcome.rows()[0]["consistent"], false);
}

#[test]
fn damage_in_the_middle_is_not_the_end() {
    let (cluster, ends) = crashed("");
    assert_eq!(cluster.tools("scan t --count").text(), "1000\n");
    let page = ends[100].next_multiple_of(8192);
    for (position, bytes) in [
        (within_sector(&ends[1..]) + 30, &[0xAA, 0x55][..]),
        (within_sector(&ends[990..]) + 1, &[0xFF]),
        (page, &[0; 8192]),
        (page + 8, &[0xEE]),
    ] {
        let damaged = overwritten(&cluster, position, bytes);
        assert_lost(
            &damaged,
            3,
            &["damaged", &name_of(&cluster, position), "commits follow"],
        );
    }
}

#[test]
fn a_ragged_end_is_the_end() {
    let (cluster, ends) = crashed("");
    let sector = ends[985].next_multiple_of(512);
    let cut = ends[990] + 20;
    for (position, bytes) in [
        (sector, &[0; 512][..]),
        (cut, &[0; 8192]),
        (cut, &[0x5A; 3000]),
        (ends[999] - 12, &[0xFF]),
    ] {
        let ragged = overwritten(&cluster, position, bytes);
        let outcome = ragged.tools("scan t --count").run();
        assert_eq!(
            outcome.stderr.contains("power cut"),
            position == sector,
            "{outcome}"
        );
        ragged.tools("check").run().assert_code(0);
        assert_eq!(
            outcome.assert_code(0).stdout,
            ragged.execute("SELECT count(*) FROM t")
        );
    }
}

#[test]
fn a_page_or_the_control_file_proves_that_more_was_written() {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&[IMAGES, "shared_buffers=128kB"]);
    let end = server.client().value(
        "CREATE TABLE t (id int); CREATE TABLE filler (id int); SELECT FROM pg_switch_wal(); CHECKPOINT; INSERT INTO t VALUES (1);
         SELECT pg_current_wal_insert_lsn(); INSERT INTO t VALUES (2); INSERT INTO filler SELECT generate_series(1, 9000)",
    );
    server.crash();
    let end = LogPosition::parse(end.trim()).unwrap().0;
    let zeros = |from: u64| vec![0; (SEGMENT_BYTES - from % SEGMENT_BYTES) as usize];
    let cut = overwritten(&cluster, end, &zeros(end));
    cut.tools("scan t")
        .run()
        .assert_message(&["block 0", "past the end of the WAL"])
        .assert_code(3);
    cut.tools("check").run().assert_code(3);

    let start = end - end % SEGMENT_BYTES + 64;
    assert_lost(
        &overwritten(&cluster, start, &zeros(start)),
        3,
        &["damaged", "checkpoint"],
    );
}

#[test]
fn missing_foreign_and_cut_segments_are_named() {
    let more = "SELECT FROM pg_switch_wal(); INSERT INTO t SELECT generate_series(1, 9000); DELETE FROM t;".repeat(2);
    let (cluster, ends) = crashed(&more);
    let middle = ends[999] + SEGMENT_BYTES;
    let (name, own) = (
        name_of(&cluster, middle),
        fs::read(segment(&cluster, middle)).unwrap(),
    );

    let mut foreign = own.clone();
    foreign[24] ^= 1;
    fs::write(segment(&cluster, middle), foreign).unwrap();
    assert_lost(&cluster, 1, &[&name, "another cluster"]);
    fs::write(segment(&cluster, middle), &own[..20_000]).unwrap();
    assert_lost(&cluster, 3, &[&name, "length"]);
    fs::remove_file(segment(&cluster, middle)).unwrap();
    assert_lost(&cluster, 1, &[&name, "missing"]);
    let report = cluster
        .tools("report --min-gain 0 --allow-inconsistent --format sql")
        .run();
    assert!(
        !report.assert_code(0).stdout.contains("VACUUM FULL pg_")
            && !report.stdout.contains("REINDEX INDEX"),
        "{report}"
    );

    // Any whole copy will do.
    let archive = tests::temporary_folder();
    fs::write(
        archive.path().join(format!("{name}.partial")),
        &own[..30_000],
    )
    .unwrap();
    fs::write(archive.path().join(format!("{name}-copy")), &own[..40_000]).unwrap();
    fs::write(segment(&cluster, middle), own).unwrap();
    assert_eq!(
        cluster
            .tools("scan t --count --wal")
            .argument(archive.path())
            .text(),
        "0\n"
    );

    let other = Cluster::vacant(newest());
    other.initialize(&["--wal-segsize=1"]);
    let outcome = cluster
        .tools("scan t --wal")
        .argument(other.file("pg_wal"))
        .run();
    outcome.assert_error(1, &["another cluster"]);
}

#[test]
fn a_record_that_a_crash_cut_off_is_passed_over() {
    let cluster = Cluster::new(newest());
    let settings = [IMAGES, "wal_keep_size=1GB"];
    let server = cluster.start_with(&settings);
    server.client().execute("CREATE TABLE t (id int)");
    let backup = server.base_backup(&[]);
    let end = server
        .client()
        .value("SELECT pg_logical_emit_message(true, 'long', repeat('x', 1500000))");
    server.crash();
    fs::remove_file(segment(&cluster, LogPosition::parse(&end).unwrap().0)).unwrap();
    let server = cluster.start_with(&settings);
    server.client().execute("INSERT INTO t VALUES (7)");
    server.crash();

    let start = pgdata::DataDirectory::open(backup.path())
        .unwrap()
        .moment()
        .redo;
    let (mut reader, mut kinds) = (crate::records::reader_of(&cluster, start), Vec::new());
    while let Some(record) = reader.next_record().unwrap() {
        kinds.push((record.manager.0, record.kind));
    }
    assert!(kinds.contains(&(0, 0xD0)));
    assert_eq!(
        backup
            .tools("scan t --wal")
            .argument(cluster.file("pg_wal"))
            .text(),
        "id\n7\n"
    );
}

#[test]
fn an_archive_is_not_followed_into_minimal_logging() {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&["wal_keep_size=1GB"]);
    let backup = server.base_backup(&[]);
    server.stop();
    let server = cluster.start_with(&[
        "wal_keep_size=1GB",
        "wal_level=minimal",
        "max_wal_senders=0",
    ]);
    server.client().execute("CREATE TABLE t AS SELECT 1");
    server.crash();
    backup
        .tools("list --wal")
        .argument(cluster.file("pg_wal"))
        .run()
        .assert_error(1, &["wal_level=minimal"]);
}
