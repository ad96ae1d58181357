//! The harness that makes real PostgreSQL the oracle for the `tools` binary.
//!
//! A test fills a throw-away [`Cluster`] through its [`Server`], stops it, runs [`Tools`] on the
//! files and compares the result with what the server said. The harness uses no other crate of
//! the workspace, so it cannot share their mistakes.
//!
//! ```no_run
//! use tests::{Cluster, on_every_installation};
//!
//! on_every_installation(|installation| {
//!     let cluster = Cluster::new(installation);
//!     cluster.execute("CREATE TABLE orders AS SELECT generate_series(1, 10) AS id");
//!     assert_eq!(cluster.tools("pgstattuple orders").json()[0]["tuple_count"], 10);
//! });
//! ```
//!
//! | Variable | Meaning |
//! |---|---|
//! | `MILLRACE_POSTGRES` | Colon-separated `bin` folders to use instead of searching |
//! | `MILLRACE_TOOLS` | The binary to test instead of building one |
//! | `MILLRACE_SEED` | A number that moves the seeded tests on to other cases |
//!
//! The harness reports every failure by panicking, which is what a test would do with an error.

#![allow(clippy::unwrap_used)]

mod answers;
mod client;
mod cluster;
mod fixture;
mod installation;
mod kernel;
mod outcome;
mod process;
mod scratch;
mod server;
mod tools;

pub use answers::{Answers, Function, Relation, assert_same_rows};
pub use client::Client;
pub use cluster::Cluster;
pub use fixture::{Fixture, PerInstallation};
pub use installation::{Installation, cache_folder, installations, newest, on_every_installation};
pub use kernel::io_methods;
pub use outcome::Outcome;
pub use process::run;
pub use scratch::{give_to_server_user, temporary_folder};
pub use server::Server;
pub use tools::Tools;

/// One JSON object: a row of a query, or of a report.
pub type Row = serde_json::Map<String, serde_json::Value>;

/// The size of a page in bytes.
pub const PAGE_SIZE: usize = 8192;
