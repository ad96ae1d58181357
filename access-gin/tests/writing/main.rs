//! The write path, against a model and an independent reading of the pages.

#[path = "../../../access-common/tests/rig/mod.rs"]
mod rig;

mod cases;
mod checker;
mod damage;
mod growth;
mod model;
mod readers;
mod subject;
