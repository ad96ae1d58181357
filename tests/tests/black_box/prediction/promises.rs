//! Runs a report's advice on a server, and measures what each command frees.

use std::thread;
use std::time::{Duration, Instant};

use tests::{Cluster, Server};

use super::{SIZES, number, text};

/// One command that was advised and run.
#[derive(Debug)]
pub struct Followed {
    pub command: String,
    pub promised: i64,
    pub freed: i64,
}

pub fn commands(followed: &[Followed]) -> Vec<&str> {
    followed.iter().map(|one| one.command.as_str()).collect()
}

/// Runs all that `report` advises under `flags` on a copy of a stopped cluster's `postgres` database, and
/// asserts that each command frees nine tenths of its promise.
#[track_caller]
pub fn assert_keeps_promises(cluster: &Cluster, flags: &str) -> Vec<Followed> {
    let outcome = cluster
        .tools(&format!("report -d postgres {flags} --format json"))
        .run();
    let mut rows = outcome.assert_code(0).rows();
    // A command that helps several relations is on each of them, and its promise on the first.
    rows.retain(|row| !row["advised_bytes"].is_null());

    let measure = format!("SELECT sum(bytes) FROM ({SIZES}) sizes;\n");
    let steps = rows
        .iter()
        .map(|row| format!("{}\n{measure}", text(row, "advice")));
    let script = format!(
        "SET lock_timeout = '20s';\n{measure}{}",
        steps.collect::<String>()
    );
    let totals = cluster.copy().start().client().execute(&script);
    let totals: Vec<i64> = totals.lines().map(|total| total.parse().unwrap()).collect();
    assert_eq!(totals.len(), rows.len() + 1);

    let followed: Vec<_> = (rows.iter().zip(totals.windows(2)))
        .map(|(row, totals)| Followed {
            command: text(row, "advice").to_owned(),
            promised: number(row, "advised_bytes"),
            freed: totals[0] - totals[1],
        })
        .collect();
    for Followed {
        command,
        promised,
        freed,
    } in &followed
    {
        let ratio = *freed as f64 / *promised as f64;
        println!(
            "ratio {ratio:.4}: {freed} of {promised} on {}: {command}",
            cluster.installation().major
        );
    }
    let broken: Vec<_> = followed
        .iter()
        .filter(|one| 10 * one.freed < 9 * one.promised)
        .collect();
    assert!(
        broken.is_empty(),
        "on {}: {broken:#?}",
        cluster.installation()
    );
    followed
}

/// Runs a standby with `hot_standby_feedback` until its slot has an xmin, and stops it.
pub fn leave_standby_slot(primary: &Server<'_>, slot: &str) {
    let standby = primary.base_backup(&["--write-recovery-conf", "--create-slot", "--slot", slot]);
    let server = standby.start_with(&["hot_standby_feedback=on", "wal_receiver_status_interval=1"]);
    let wait_for = |condition: &str| {
        let query =
            format!("SELECT {condition} FROM pg_replication_slots WHERE slot_name = '{slot}'");
        let deadline = Instant::now() + Duration::from_secs(120);
        while primary.client().value(&query) != "t" {
            assert!(
                Instant::now() < deadline,
                "the slot never reached {condition}"
            );
            thread::sleep(Duration::from_millis(100));
        }
    };
    wait_for("age(xmin) = 0");
    server.stop();
    wait_for("NOT active");
}
