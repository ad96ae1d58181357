//! Instructions per block, counted by running this program again under callgrind.

use std::env;
use std::process::{Command, Output};

use engine::{IoMethod, Options};
use tempfile::TempDir;

use super::reading::Reading;
use super::setup::{PER_BLOCK, SYNC, Setup, State};
use super::task::Prepared;

/// Tells the child which side to run.
const SIDE_VARIABLE: &str = "MILLRACE_BENCH_COUNTED_SIDE";

/// The side to run once, if this process is the child.
pub fn requested_side() -> Option<String> {
    env::var(SIDE_VARIABLE).ok()
}

/// The child's work. The scan has one row per page, so the answer that it prints counts the blocks.
pub fn run_once(reading: &Reading, side: &str) {
    let mut options: Options = Setup::named(side).options(State::PageCached);
    // It keeps all the work on the thread that is counted.
    options.pool.io.method = IoMethod::Sync;
    let blocks: String = reading.in_new_pool(State::PageCached, &options, |_, task| {
        counted_by_callgrind(task)
    });
    println!("{blocks}");
}

#[inline(never)]
fn counted_by_callgrind(task: Prepared<'_>) -> String {
    task()
}

/// The counts for the experiment with this title, in words.
pub fn describe(title: &str) -> String {
    if Command::new("valgrind").arg("--version").output().is_err() {
        return "not counted: valgrind is not installed".to_owned();
    }
    let [stream, per_block]: [f64; 2] = [SYNC, PER_BLOCK].map(|side| count(title, side));
    format!("{stream:.0} against {per_block:.0} per-block")
}

fn count(title: &str, side: &str) -> f64 {
    let folder: TempDir = tempfile::tempdir().unwrap();
    let output: Output = Command::new("valgrind")
        .args([
            "--tool=callgrind",
            "--toggle-collect=*counted_by_callgrind*",
        ])
        .arg(format!(
            "--callgrind-out-file={}/out",
            folder.path().display()
        ))
        .arg(env::current_exe().unwrap())
        .args(["--bench", super::GROUP, title])
        .env(SIDE_VARIABLE, side)
        .output()
        .unwrap();
    let log: String = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "callgrind failed:\n{log}");
    let last_number = |line: &str| line.split_whitespace().last()?.parse::<f64>().ok();
    let collected: &str = log.lines().find(|line| line.contains("Collected")).unwrap();
    let instructions: f64 = last_number(collected).unwrap();
    assert!(instructions > 0.0, "callgrind did not see the scan");
    instructions / last_number(&String::from_utf8_lossy(&output.stdout)).unwrap()
}
