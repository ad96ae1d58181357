//! Replay of PostgreSQL's WAL, against servers that recover the same files.

#![allow(clippy::unwrap_used)]

mod bad_wal;
mod bank;
mod crashes;
mod masks;
mod records;
mod running;
mod targets;
mod transactions;
mod workload;

/// The harness turns images off for speed, which no real server does.
const IMAGES: &str = "full_page_writes=on";

fn random(salt: u32) -> fastrand::Rng {
    let seed = std::env::var("MILLRACE_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap());
    fastrand::Rng::with_seed(seed << 32 | u64::from(salt))
}
