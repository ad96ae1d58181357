//! The write path, and searches beside it.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../../../access-common/tests/rig/mod.rs"]
mod rig;

mod cases;
mod checker;
mod damage;
mod index;
mod model;
mod readers;
mod sizes;
