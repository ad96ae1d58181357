//! The `backup` group: `check` of a compressed tar against a restore, and reading from an object store.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use tests::{Cluster, ObjectStore, PgBackRest, Reaction, postgres_15, postgres_18, run};

use crate::database::Database;
use crate::measure::Measurement;
use crate::ours::{Sample, time_process};
use crate::report;
use crate::rows::Target;

/// The name that a filter matches.
pub const GROUP: &str = "backup";

/// The titles of its two parts.
pub const TITLES: [&str; 2] = ["compressed tars", "object store"];

const PEAK_BYTES_MAX: u64 = 512_000_000;
const LATENCY: Duration = Duration::from_millis(20);
const SHARE_MAX: f64 = 0.02;

/// About 3 GB, in a form that is quick to make.
const REMOTE_TABLES: &str = "
    CREATE TABLE small AS SELECT generate_series(1, 1000) AS id;
    CREATE TABLE medium WITH (fillfactor = 10) AS SELECT g AS id, repeat('x', 900) FROM generate_series(1, 1000) g;
    SELECT format('CREATE TABLE filler_%s WITH (fillfactor = 10) AS SELECT g, repeat(md5(g::text), 28)
                   FROM generate_series(1, 18000) g', n) FROM generate_series(1, 20) n \\gexec";

/// `check`, against what PostgreSQL's own programs need in order to say as much.
pub fn against_restoring() {
    let database = Database::open_or_build();
    let caption = "`check` of the benchmark database's backup, against unpacking, `pg_verifybackup`, recovery and \
                   `pg_amcheck --heapallindexed --jobs=2`.";
    report::print_heading(caption, "PostgreSQL", "Millrace");
    for (compression, name, factor) in [
        ("zstd", "base.tar.zst", 4.0),
        ("gzip:1", "base.tar.gz", 2.0),
    ] {
        eprintln!("timing a backup in {compression}");
        let server = database.served.start();
        let backup = server.base_backup(&[
            "--format=tar",
            "--wal-method=fetch",
            "--compress",
            compression,
        ]);
        server.stop();
        run(&mut Command::new("sync"));
        let check = || time_process(backup.tools("check"));
        let (first, theirs) = (check(), time_restore(&backup, name));
        let measurement = Measurement::new(&[first, check(), check()], vec![theirs], None);
        report::print_row(name, &measurement, Target::Faster(factor), PEAK_BYTES_MAX);
    }
}

fn time_restore(backup: &Cluster, name: &str) -> f64 {
    let (restored, start) = (Cluster::vacant(postgres_18()), Instant::now());
    run(postgres_18()
        .program("/bin/tar")
        .arg("-xf")
        .arg(backup.file(name))
        .arg("-C")
        .arg(restored.path()));
    run(postgres_18()
        .program("pg_verifybackup")
        .arg("-m")
        .arg(backup.file("backup_manifest"))
        .arg(restored.path()));
    let server = restored.start();
    run(server.client().program("pg_amcheck").args([
        "--all",
        "--install-missing",
        "--heapallindexed",
        "--jobs=2",
    ]));
    start.elapsed().as_secs_f64() * 1000.0
}

/// Streams against single blocks, and how much of a backup one small table takes.
pub fn from_object_store() {
    eprintln!("making and uploading two backups of 3 GB");
    let (cluster, program) = (
        Cluster::vacant(postgres_15()),
        PgBackRest::new(&[&["bundle=y"]]),
    );
    cluster.initialize(&[]);
    cluster.execute(REMOTE_TABLES);
    let server = program.start(&cluster);
    let tar = server.base_backup(&["--format=tar"]);
    program.run(
        &cluster,
        &server,
        "backup --start-fast --compress-type=none",
    );
    server.stop();
    let store = ObjectStore::start();
    let sources = [
        ("a plain tar", tar.path(), "tar"),
        ("a pgBackRest set", &program.repository(1), "repository"),
    ]
    .map(|(title, folder, key)| (title, store.upload(folder, key), size_of_folder(folder)));
    run(&mut Command::new("sync"));
    let proxy = store.proxy(|_| Reaction::Pass(LATENCY));

    let time = |mode: &str| {
        let outcome = proxy
            .tools(&format!(
                "scan medium --sum id --stats --read-mode {mode} -D {}",
                sources[0].1
            ))
            .run();
        assert_eq!(outcome.assert_code(0).stdout, "500500\n");
        outcome.statistics()[0]["elapsed_ms"].as_f64().unwrap()
    };
    let ours = Sample {
        milliseconds: time("stream"),
        peak_bytes: None,
    };
    report::print_heading(
        "From an object store that takes 20 ms more for each request.",
        "Per block",
        "Stream",
    );
    let measurement = Measurement::new(&[ours], vec![time("block")], None);
    report::print_row(
        "scan of 1000 pages",
        &measurement,
        Target::Faster(20.0),
        PEAK_BYTES_MAX,
    );

    println!(
        "\n| A small table from | Stored | Fetched | Share | Target | Result | Time |\n|---|--:|--:|--:|--:|---|--:|"
    );
    for (title, path, stored) in sources {
        proxy.take_bytes();
        let seconds =
            time_process(proxy.tools(&format!("scan small -D {path}"))).milliseconds / 1000.0;
        let (stored, fetched) = (stored as f64 / 1e6, proxy.take_bytes() as f64 / 1e6);
        let (percent, verdict) = (
            100.0 * fetched / stored,
            report::verdict(fetched / stored < SHARE_MAX),
        );
        println!(
            "| {title} | {stored:.0} MB | {fetched:.1} MB | {percent:.2}% | < 2% | {verdict} | {seconds:.1} s |"
        );
    }
}

fn size_of_folder(path: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata().unwrap() {
        found if found.is_dir() => size_of_folder(&entry.path()),
        found => found.len(),
    };
    fs::read_dir(path).unwrap().flatten().map(size).sum()
}
