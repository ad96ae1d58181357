//! Tests of the `tools` binary against real PostgreSQL servers.
//!
//! They form one program so that each fixture is built once. What depends on the server's version
//! runs on every installation; the rest runs on the newest.

#![allow(clippy::unwrap_used)]

mod check;
mod command_line;
mod directory;
mod limits;
mod loading;
mod manual;
mod prediction;
mod report;
mod scan;
mod statistics;
mod support;
mod twin;
mod writing;
