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
//! What we write is judged the other way round. A [`Mirror`] makes each change both in a scratch
//! [`Millrace`] database and on a server, and a [`Twin`] is a server that runs on our files.
//!
//! ```no_run
//! use tests::{Index, Mirror, Table};
//!
//! let mut mirror = Mirror::new(Table::new("orders", "id int4, note text"));
//! mirror.create_index(Index::hash("id"));
//! mirror.load("SELECT g, md5(g::text) FROM generate_series(1, 10000) g");
//! mirror.delete(&["id > 5000"]);
//! mirror.assert_postgres_accepts();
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
mod fingerprint;
mod fixture;
mod installation;
mod kernel;
mod lines;
mod millrace;
mod mirror;
mod object_store;
mod outcome;
mod pgbackrest;
mod process;
mod schema;
mod scratch;
mod server;
mod tools;
mod twin;
pub mod workload;

pub use answers::{Answers, Function, Relation, assert_same_rows};
pub use client::Client;
pub use cluster::Cluster;
pub use fingerprint::Fingerprint;
pub use fixture::{Fixture, PerInstallation};
pub use installation::{
    Installation, cache_folder, duckdb, installations, newest, on_every_installation, postgres_15,
    postgres_18, with_extensions,
};
pub use kernel::io_methods;
pub use lines::assert_same_set;
pub use millrace::Millrace;
pub use mirror::Mirror;
pub use object_store::{ObjectStore, Proxy, Reaction};
pub use outcome::Outcome;
pub use pgbackrest::PgBackRest;
pub use process::run;
pub use schema::{Index, Method, Table};
pub use scratch::{give_to_server_user, temporary_file, temporary_folder};
pub use server::Server;
pub use tools::Tools;
pub use twin::Twin;
pub use workload::random;

/// The manual's Rust examples have to compile.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../docs/embedding.md")]
struct Manual;

/// One JSON object: a row of a query, or of a report.
pub type Row = serde_json::Map<String, serde_json::Value>;

/// The size of a page in bytes.
pub const PAGE_SIZE: usize = 8192;
