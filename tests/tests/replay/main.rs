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

use tests::{random, workload};

/// The harness turns images off for speed, which no real server does.
const IMAGES: &str = "full_page_writes=on";
