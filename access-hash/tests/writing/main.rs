//! The write path against a model and a structural checker, across crashes and beside readers.

#[path = "../../../access-common/tests/rig/mod.rs"]
mod rig;

mod checker;
mod damage;
mod model;
mod scenarios;
mod support;
mod threads;
