//! Crashed clusters, against a copy that a server has recovered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pgdata::common::PoolSettings;
use pgdata::{DataDirectory, ReadFiles, RecoveryOptions};
use storage_page::Page;
use storage_smgr::{Caching, Fork, OsFileSystem};
use tests::{Cluster, Fingerprint, newest, on_every_installation};

use crate::{IMAGES, masks, random, workload};

/// The forks' files under `folder`. An empty one may be a dropped relation's, which waits for a checkpoint.
fn relation_files(
    files: &dyn ReadFiles,
    root: &Path,
    folder: &Path,
    found: &mut BTreeSet<PathBuf>,
) {
    for name in files.list(&root.join(folder)).unwrap() {
        let path = folder.join(&name);
        match files.length(&root.join(&path)) {
            Ok(1..) if Fork::parse_name(&name).is_some() => _ = found.insert(path),
            Ok(_) => {}
            Err(_) => relation_files(files, root, &path, found),
        }
    }
}

fn pages_of(files: &dyn ReadFiles, path: &Path) -> Vec<Page> {
    let mut pages = vec![Page::zeroed(); files.length(path).unwrap() as usize / 8192];
    let file = files.open(path, Caching::Buffered).unwrap();
    (file.read_fully(bytemuck::cast_slice_mut(&mut pages), 0))
        .unwrap_or_else(|error| panic!("{path:?}: {error}"));
    pages
}

/// Asserts that `source`, read as `options` say, has the pages of `recovered`.
pub fn assert_same_pages(source: &Cluster, options: &RecoveryOptions, recovered: &Cluster) {
    let directory = DataDirectory::open_with(
        std::sync::Arc::new(OsFileSystem),
        source.path(),
        &[],
        options,
    )
    .unwrap();
    let view = directory.adapt(PoolSettings::default()).storage.file_system;
    let [ours, theirs] = [(&*view, source), (&OsFileSystem, recovered)].map(|(files, cluster)| {
        let mut found = BTreeSet::new();
        for folder in ["global", "base", "pg_tblspc"] {
            relation_files(files, cluster.path(), folder.as_ref(), &mut found);
        }
        // Of an unlogged relation, only the init fork is read.
        let init_fork = |path: &Path| {
            path.to_str()
                .unwrap()
                .trim_end_matches("_fsm")
                .trim_end_matches("_vm")
                .to_owned()
                + "_init"
        };
        found.retain(|path| files.length(&cluster.file(init_fork(path))).is_err());
        found
    });
    assert_eq!(
        ours.symmetric_difference(&theirs).collect::<Vec<_>>(),
        [""; 0].map(Path::new),
        "of {ours:?}"
    );
    for path in ours {
        let fork = Fork::parse_name(path.file_name().unwrap()).unwrap().1;
        let (ours, theirs) = (
            pages_of(&*view, &source.file(&path)),
            pages_of(&OsFileSystem, &recovered.file(&path)),
        );
        assert_eq!(ours.len(), theirs.len(), "{path:?}");
        // Nobody reads the upper levels of the free-space map without going on to its leaves.
        for block in if fork == Fork::FreeSpace { 2 } else { 0 }..ours.len() {
            let difference = masks::difference(&ours[block], &theirs[block], fork);
            assert_eq!(difference, None, "block {block} of {path:?}");
        }
    }
}

fn assert_reads_as_recovered(crashed: &Cluster) {
    let (before, recovered) = (Fingerprint::of(crashed.path()), crashed.copy());
    recovered.start().stop();
    // So little memory that the index of the WAL spills.
    let mut options = RecoveryOptions::default();
    options.memory_bytes = 64 << 10;
    assert_same_pages(crashed, &options, &recovered);

    let statistics = [
        "pgstattuple",
        "pgstattuple-approx",
        "pgstatindex",
        "pgstathashindex",
        "pgstatginindex",
        "pgstatbloomindex",
    ];
    let commands = (statistics
        .map(|name| format!("{name} --all -d postgres"))
        .into_iter())
    .chain(["list --system", "report --min-gain 0", "check"].map(str::to_owned));
    for command in commands {
        let [ours, theirs] =
            [crashed, &recovered].map(|it| it.tools(&format!("{command} --format json")).run());
        ours.assert_code(0);
        let (ours, theirs) = (ours.rows(), theirs.assert_code(0).rows());
        assert_eq!(ours.len(), theirs.len(), "{command}");
        (ours.iter().zip(&theirs)).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{command}"));
    }
    let server = recovered.start();
    for (table, columns) in workload::TABLES {
        let theirs = server.client().execute(&format!(
            "COPY (SELECT {columns} FROM {table}) TO STDOUT (FORMAT csv, HEADER)"
        ));
        let ours = crashed
            .tools(&format!("scan {table} --columns {columns}"))
            .run();
        assert!(ours.assert_code(0).stdout == theirs, "{table}");
    }
    let ages = "SELECT datname AS name, age(datfrozenxid) AS xid_age, mxid_age(datminmxid) AS multixact_age FROM pg_database ORDER BY 1";
    let info = crashed.tools("info").json().remove(0);
    assert_eq!(
        info["databases"],
        serde_json::json!(server.client().rows(ages))
    );
    assert_eq!(
        (&info["state"], &info["consistent"]),
        (&"crashed".into(), &true.into())
    );
    before.assert_unchanged();
}

#[test]
fn random_workloads_that_crash_at_random_points() {
    on_every_installation(|installation| {
        let mut random = random(installation.major);
        let filled = Cluster::new(installation);
        filled.execute(workload::SCHEMA);
        for buffers in ["shared_buffers=512kB", "shared_buffers=128MB"] {
            let cluster = if random.bool() {
                filled.copy()
            } else {
                filled.copy().without_checksums()
            };
            let images = format!("full_page_writes={}", random.bool());
            let server = cluster.start_with(&[buffers, &images]);
            let client = server.client();
            client.execute(&workload::statements(&mut random, 10));
            client.execute("BEGIN; INSERT INTO parts (side) VALUES (0); PREPARE TRANSACTION 'early'; CHECKPOINT");
            client.execute(
                &workload::statements(&mut random, 50).replace("VACUUM FULL pg_class", ""),
            );
            client.execute("COMMIT PREPARED 'early'; VACUUM FULL pg_class; BEGIN; DELETE FROM parts WHERE id = 1; PREPARE TRANSACTION 'late'".replace(';', ";\n").as_str());
            let mut busy = client
                .spawn(&workload::statements(&mut random, 400).replace("UPDATE parts", "-- "));
            std::thread::sleep(Duration::from_millis(random.u64(..400)));
            server.crash();
            busy.wait().unwrap();
            assert_reads_as_recovered(&cluster);
        }
    });
}

#[test]
fn rare_records() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        let server = cluster.start_with(&[IMAGES]);
        // Version 14 ends each change of a database or a tablespace with a checkpoint, so those come first.
        let (tables, databases) = workload::RARE_RECORDS.split_once("RESET ALL;").unwrap();
        let (first, last) = databases.split_once("DROP DATABASE passing;").unwrap();
        let first = first.replace("ALTER TABLE repeats SET TABLESPACE space;", "");
        server.client().execute(&format!(
            "{} {first} DROP DATABASE passing; {last} {tables}",
            workload::SCHEMA
        ));
        server.client().execute(
            "ALTER TABLE repeats SET TABLESPACE space;
             DO $$ BEGIN FOR n IN 1..33000 LOOP INSERT INTO scratch VALUES (n); IF n % 7 = 0 THEN ROLLBACK; ELSE COMMIT; END IF; END LOOP; END $$",
        );
        server.crash();
        assert_reads_as_recovered(&cluster);
    });
}

#[test]
fn torn_pages_are_mended_from_their_images() {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&[IMAGES]);
    server.client().execute("CREATE TABLE t AS SELECT generate_series(1, 1000) id; VACUUM t; CHECKPOINT; DELETE FROM t WHERE id = 1");
    let file = server.client().file_of("t");
    server.crash();
    cluster.edit_page(&file, 0, |page| page[4096..].fill(7));
    assert_eq!(cluster.tools("scan t --count").text(), "999\n");
    cluster.tools("check").run().assert_code(0);
    cluster.edit_page(&file, 1, |page| page[4096..].fill(7));
    cluster
        .tools("scan t --count")
        .run()
        .assert_error(3, &["block 1", "checksum"]);
}

#[test]
fn redo_does_not_hide_a_bad_checksum_or_a_lost_file() {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute("CREATE TABLE t AS SELECT generate_series(1, 10) id; CHECKPOINT; DELETE FROM t WHERE id = 1");
    let file = server.client().file_of("t");
    server.crash();
    cluster.edit_page(&file, 0, |page| page[8000] ^= 1);
    cluster
        .tools("scan t --count")
        .run()
        .assert_error(3, &["block 0", "checksum"]);
    cluster.truncate(&file, 0);
    cluster
        .tools("scan t --count")
        .run()
        .assert_error(3, &["block 0", "cannot be redone", "absent"]);
    std::fs::remove_file(cluster.file(&file)).unwrap();
    cluster
        .tools("scan t --count")
        .run()
        .assert_error(3, &[&file, "missing"]);
}

#[test]
fn relations_that_minimal_logging_only_syncs() {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&[
        "wal_level=minimal",
        "max_wal_senders=0",
        "wal_skip_threshold=0",
    ]);
    server.client().execute(
        "CREATE TABLE t AS SELECT generate_series(1, 100000) id; DELETE FROM t WHERE id <= 10",
    );
    server.crash();
    assert_eq!(cluster.tools("scan t --count").text(), "99990\n");
}
