//! Incremental chains, against what `pg_combinebackup` makes of them.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use pgdata::backup::{Backup, BackupOptions, OsFileSystem};
use storage_smgr::Caching;
use tests::{Cluster, Server, Tools, installations, postgres_18, run, temporary_folder};

use crate::support::{Harm, IMAGES, Origin, assert_found, assert_same_answers, under_load};

/// The server's summaries miss bits that are only cleared in a visibility map. Without this its next backup could have a
/// stale map, which `check` finds.
const REFRESH_MAPS: &str = "VACUUM (TRUNCATE false)";

fn next(server: &Server<'_>, prior: &Cluster, flags: &[&str]) -> Cluster {
    server.base_backup(
        &[
            &[
                "--incremental",
                prior.file("backup_manifest").to_str().unwrap(),
            ],
            flags,
        ]
        .concat(),
    )
}

/// The last of `chain`, with the others out of order.
fn tools(chain: &[Cluster], arguments: &str) -> Tools {
    let (newest, priors) = chain.split_last().unwrap();
    let order = (1..priors.len()).chain([0]);
    order.fold(newest.tools(arguments), |tools, at| {
        tools.argument("--prior").argument(priors[at].path())
    })
}

fn assert_same_files(ours: &Backup, theirs: &Cluster, folder: &Path) {
    let mut names = ours.files().list(&ours.root().join(folder)).unwrap();
    let mut expected: Vec<_> = fs::read_dir(theirs.file(folder))
        .unwrap()
        .map(|it| it.unwrap().file_name())
        .collect();
    names.sort();
    expected.sort();
    assert_eq!(names, expected);
    for path in names.iter().map(|name| folder.join(name)) {
        let Ok(expected) = fs::read(theirs.file(&path)) else {
            assert_same_files(ours, theirs, &path);
            continue;
        };
        let (path, mut bytes) = (ours.root().join(path), vec![1; expected.len() + 1]);
        let count = ours
            .files()
            .open(&path, Caching::Buffered)
            .unwrap()
            .read_fully(&mut bytes, 0)
            .unwrap();
        assert!(
            bytes[..count] == expected && ours.files().length(&path).unwrap() == count as u64,
            "{path:?}"
        );
    }
}

#[test]
fn a_chain_in_any_format_is_what_pg_combinebackup_makes() {
    postgres_18();
    for installation in installations().iter().filter(|it| it.major >= 17) {
        let origin = Origin::new(installation);
        let server = origin.cluster.start_with(&[IMAGES, "summarize_wal=on"]);
        // A table that is truncated while a backup runs has been seen to come out of pg_combinebackup with a stale page.
        server
            .client()
            .execute("ALTER TABLE items SET (vacuum_truncate = off)");
        let places = [(); 5].map(|()| temporary_folder());
        let mapping = |from: &Path, to: usize| {
            format!("-T{}={}", from.display(), places[to].path().display())
        };
        let mut chain = vec![server.base_backup(&[&mapping(origin.tablespace.path(), 0)])];
        // A table shrinks and grows again between two backups, and the other way round.
        let steps = [
            "DELETE FROM counter WHERE id > 300; VACUUM counter; INSERT INTO counter SELECT g, 1 FROM generate_series(1, 200) g",
            "INSERT INTO counter SELECT g, 2 FROM generate_series(1, 3000) g; CREATE DATABASE later STRATEGY file_copy; DROP DATABASE later",
            "DELETE FROM counter WHERE n = 2 AND id > 2500; VACUUM counter",
        ];
        for (step, script) in (1..).zip(steps) {
            server.client().execute(script);
            server.client().execute(REFRESH_MAPS);
            let flag = mapping(origin.tablespace.path(), step);
            chain.push(under_load(&server, step as u32, || {
                next(&server, &chain[step - 1], &[&flag])
            }));
        }
        let combined = Cluster::vacant(installation);
        run((installation.program("pg_combinebackup").args([
            "--no-sync",
            &mapping(places[3].path(), 4),
            "-o",
        ]))
        .arg(combined.path())
        .args(chain.iter().map(Cluster::path)));
        let mut options = BackupOptions::default();
        options.priors = chain[..3].iter().map(|it| it.path().to_owned()).collect();
        let ours = Backup::open(Arc::new(OsFileSystem), chain[3].path(), &options)
            .unwrap()
            .unwrap();
        for folder in ["base", "global", "pg_tblspc", "pg_xact"] {
            assert_same_files(&ours, &combined, folder.as_ref());
        }
        combined.start().stop();
        assert_same_answers(
            |command| tools(&chain, command).arguments(["--at", "latest"]),
            &combined,
        );

        for compression in ["--compress=zstd", "--compress=none"] {
            server.client().execute(
                "UPDATE far SET id = -id WHERE id < 90; UPDATE items SET n = n + 1 WHERE id < 200",
            );
            server.client().execute(REFRESH_MAPS);
            chain.push(next(
                &server,
                chain.last().unwrap(),
                &["--format=tar", compression],
            ));
        }
        // A crash empties the unlogged table, as a backup does.
        server.crash();
        origin.cluster.start().stop();
        assert_same_answers(|command| tools(&chain, command), &origin.cluster);
    }
}

#[test]
fn a_missing_link_is_named_and_a_harmed_one_is_damage() {
    let cluster = Cluster::new(postgres_18());
    let server = cluster.start_with(&["summarize_wal=on"]);
    server.client().execute("CREATE TABLE counter AS SELECT generate_series(1, 10000) AS id; VACUUM FREEZE counter; CHECKPOINT");
    let (file, older) = (
        server.client().file_of("counter"),
        tests::temporary_file(""),
    );
    fs::copy(cluster.file(&file), older.path()).unwrap();
    server
        .client()
        .execute("DELETE FROM counter WHERE id = 9000");
    let mut chain = vec![server.base_backup(&[])];
    for id in [1, 2] {
        server
            .client()
            .execute(&format!("DELETE FROM counter WHERE id = {id}"));
        chain.push(next(&server, chain.last().unwrap(), &[]));
    }
    assert_eq!(tools(&chain, "scan counter --count").text(), "9997\n");

    let label = fs::read_to_string(chain[0].file("backup_label")).unwrap();
    let start = label.split(' ').nth(3).unwrap();
    for command in ["check", "scan counter"] {
        tools(&chain[1..], command)
            .run()
            .assert_error(1, &["incremental", start, "--prior"]);
    }
    let other = Cluster::vacant(postgres_18());
    other.initialize(&[]);
    let foreign = other.start().base_backup(&[]);
    chain[1]
        .tools("list --prior")
        .argument(foreign.path())
        .run()
        .assert_error(1, &["another cluster"]);
    chain[0]
        .tools("list --prior")
        .argument(chain[1].path())
        .run()
        .assert_error(1, &["no incremental"]);

    let (folder, number) = file.rsplit_once('/').unwrap();
    let changes = format!("{folder}/INCREMENTAL.{number}");
    for (harmed, older) in [
        (chain[0].file(&file), older.path()),
        (chain[2].file(&changes), &chain[1].file(&changes)),
    ] {
        for harm in Harm::all(older) {
            harm.during(&harmed, || assert_found(tools(&chain, "check"), number));
        }
    }
    Harm::Cut.during(&chain[1].file(&changes), || {
        tools(&chain, "scan counter").run().assert_code(3).code
    });
}
