//! The manual's table of what each program finds is what they do find.

use std::fs;

use tests::{Cluster, postgres_18};

use super::kinds::cases;
use super::victim::check;

fn verifies(backup: &Cluster) -> bool {
    postgres_18()
        .program("pg_verifybackup")
        .arg(backup.path())
        .output()
        .unwrap()
        .status
        .success()
}

/// Whether `pg_amcheck` objects to the cluster, and `pg_verifybackup` to a backup that is taken of it.
fn with_server(cluster: &Cluster) -> [bool; 2] {
    let server = cluster.start();
    let flags = [
        "--install-missing",
        "--heapallindexed",
        "--parent-check",
        "--checkunique",
        "--schema=public",
    ];
    let passes = server
        .client()
        .program("pg_amcheck")
        .args(flags)
        .output()
        .unwrap()
        .status
        .success();
    [
        !passes,
        !verifies(&server.base_backup(&["--no-verify-checksums"])),
    ]
}

fn row(title: &str, cluster: &Cluster, others: impl FnOnce() -> Option<[bool; 2]>) -> String {
    let ours = check(cluster, "-d postgres").code == 3;
    let checksums = cluster
        .program("pg_checksums")
        .arg("--check")
        .output()
        .unwrap()
        .stderr;
    let checksums = String::from_utf8_lossy(&checksums).contains("checksum verification failed");
    let (amcheck, manifest) = others()
        .map(|[amcheck, manifest]| (amcheck, manifest))
        .unzip();
    let cells = [Some(ours), amcheck, Some(checksums), manifest]
        .map(|found| found.map_or("no server", |it| if it { "yes" } else { "no" }));
    format!("| {title} | {} |\n", cells.join(" | "))
}

#[test]
fn the_table_in_the_manual() {
    let mut table = String::new();
    for case in cases().into_iter().filter(|case| !case.title.is_empty()) {
        let cluster = Cluster::new(postgres_18());
        (case.plant)(&cluster);
        table += &row(case.title, &cluster, || {
            cluster
                .file("pg_notify")
                .exists()
                .then(|| with_server(&cluster))
        });
    }
    let cluster = Cluster::new(postgres_18());
    let server = cluster.start();
    server.client().execute("CREATE TABLE t AS SELECT 1");
    let backup = server.base_backup(&[]);
    backup.truncate(&server.client().file_of("t"), 0);
    table += &row("A file emptied after its backup was taken", &backup, || {
        Some([with_server(&backup.copy())[0], !verifies(&backup)])
    });

    let manual =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/check.md")).unwrap();
    assert!(
        manual.contains(&table),
        "docs/check.md should have:\n{table}"
    );
}
