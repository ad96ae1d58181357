//! pgbench's bank, whose four tables add up to the same balance in every snapshot.

use std::path::Path;
use std::process::{Child, Stdio};

use tempfile::TempDir;
use tests::{Client, Cluster, Installation, Server};

use crate::IMAGES;

const BALANCES: [(&str, &str); 4] = [
    ("pgbench_accounts", "abalance"),
    ("pgbench_tellers", "tbalance"),
    ("pgbench_branches", "bbalance"),
    ("pgbench_history", "delta"),
];

/// A stopped cluster with the tables, and one transaction in their history.
pub fn new(installation: &'static Installation) -> Cluster {
    let cluster = Cluster::new(installation);
    let server = cluster.start();
    tests::run(
        server
            .client()
            .program("pgbench")
            .args(["--initialize", "--quiet"]),
    );
    server
        .client()
        .execute("DELETE FROM pgbench_accounts WHERE aid > 20000; VACUUM");
    server
        .client()
        .execute("INSERT INTO pgbench_history (delta) VALUES (0)");
    server.stop();
    cluster
}

/// pgbench at work, until this is dropped.
pub struct Load(
    Child,
    #[expect(dead_code, reason = "it holds the script")] TempDir,
);

impl Load {
    pub fn start(client: &Client<'_>, per_second: u32) -> Self {
        let folder = tests::temporary_folder();
        let script = "\\set aid random(1, 20000)\n\\set tid random(1, 10)\n\\set delta random(-5000, 5000)\nBEGIN;
            UPDATE pgbench_accounts SET abalance = abalance + :delta WHERE aid = :aid;
            UPDATE pgbench_tellers SET tbalance = tbalance + :delta WHERE tid = :tid;
            UPDATE pgbench_branches SET bbalance = bbalance + :delta;
            INSERT INTO pgbench_history (tid, aid, delta) VALUES (:tid, :aid, :delta);
            END;";
        std::fs::write(folder.path().join("script"), script).unwrap();
        let mut command = client.program("pgbench");
        command.args([
            "--client=3",
            "--time=600",
            "--no-vacuum",
            &format!("--rate={per_second}"),
            "--file",
        ]);
        command
            .arg(folder.path().join("script"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self(command.spawn().unwrap(), folder)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// Waits for some more transactions.
pub fn let_run(server: &Server<'_>, transactions: u32) {
    let count = server
        .client()
        .value("SELECT count(*) FROM pgbench_history");
    server.wait_until(&format!(
        "SELECT count(*) >= {count} + {transactions} FROM pgbench_history"
    ));
}

/// Puts the server under load for a few transactions.
pub fn let_run_once(server: &Server<'_>) {
    let load = Load::start(&server.client(), 1000);
    let_run(server, 5);
    drop(load);
    server
        .wait_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE application_name = 'pgbench'");
}

pub fn start_archiving<'a>(cluster: &'a Cluster, archive: &Path, more: &[&str]) -> Server<'a> {
    let command = format!(
        "archive_command='cp %p {0}/%f.new && mv {0}/%f.new {0}/%f'",
        archive.display()
    );
    cluster.start_with(&[&[IMAGES, "archive_mode=on", &command], more].concat())
}

pub fn archive_all(server: &Server<'_>) {
    let last = server
        .client()
        .value("SELECT pg_walfile_name(pg_switch_wal() - 1)");
    server.wait_until(&format!("SELECT coalesce(last_archived_wal >= '{last}' AND last_archived_wal !~ 'history', false) FROM pg_stat_archiver"));
}

/// The balance, once all four tables agree on it, and the number of transactions.
#[track_caller]
pub fn ours(cluster: &Cluster, flags: &[&str]) -> String {
    let scan = |rest: String| {
        cluster
            .tools(&format!("scan {rest}"))
            .arguments(flags)
            .text()
    };
    let sums = BALANCES.map(|(table, column)| scan(format!("{table} --sum {column}")));
    assert!(
        sums.iter().all(|sum| *sum == sums[0]),
        "{flags:?}: {sums:?}"
    );
    format!(
        "{}|{}",
        sums[0].trim(),
        scan("pgbench_history --count".to_owned()).trim()
    )
}

pub fn theirs(server: &Server<'_>) -> String {
    server
        .client()
        .value("SELECT sum(delta), count(*) FROM pgbench_history")
}
