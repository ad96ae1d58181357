//! Databases that are built once per process, with the server's answers about them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};

use crate::{Answers, Cluster, Function, Installation, Row, assert_same_rows};

/// A value that is built on first use, once for each installation. It belongs in a `static`.
#[derive(Debug)]
pub struct PerInstallation<T: 'static>(Mutex<BTreeMap<PathBuf, &'static OnceLock<T>>>);

impl<T> PerInstallation<T> {
    /// Nothing built yet.
    #[expect(
        clippy::new_without_default,
        reason = "a static needs a const constructor"
    )]
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The installation's value. Different installations build theirs side by side.
    pub fn get_or_build(
        &self,
        installation: &Installation,
        build: impl FnOnce() -> T,
    ) -> &'static T {
        let mut slots = self.0.lock().unwrap();
        let slot = *slots
            .entry(installation.bin.clone())
            .or_insert_with(|| Box::leak(Box::default()));
        drop(slots);
        slot.get_or_init(build)
    }
}

/// A cleanly stopped cluster and the server's reports on its `postgres` database.
///
/// The server sets hint bits while it answers, which would spare us the hard part of visibility.
/// So it is asked on a copy, and there are two directories.
#[derive(Debug)]
pub struct Fixture {
    /// The directory before any question. The answers hold for all but its catalogs.
    pub cluster: Cluster,
    /// The directory after the questions. All the answers hold for it.
    pub questioned: Cluster,
    /// What the server said.
    pub answers: Answers,
}

impl Fixture {
    /// `cases/hard.sql`, with checksums. Shared between tests: change only a copy.
    pub fn hard(installation: &'static Installation) -> &'static Self {
        static FIXTURES: PerInstallation<Fixture> = PerInstallation::new();
        FIXTURES.get_or_build(installation, || {
            Self::build(
                Cluster::new(installation),
                include_str!("../cases/hard.sql"),
            )
        })
    }

    /// `cases/pitfalls.sql`, without checksums. Shared between tests: change only a copy.
    pub fn pitfalls(installation: &'static Installation) -> &'static Self {
        static FIXTURES: PerInstallation<Fixture> = PerInstallation::new();
        FIXTURES.get_or_build(installation, || {
            let cluster = Cluster::new(installation).without_checksums();
            Self::build(cluster, include_str!("../cases/pitfalls.sql"))
        })
    }

    /// Runs `script` on `cluster`, then collects the answers.
    pub fn build(cluster: Cluster, script: &str) -> Self {
        cluster.execute(script);
        Self::of(cluster)
    }

    /// Collects the answers about a stopped cluster that has the pgstattuple extension.
    pub fn of(cluster: Cluster) -> Self {
        let questioned = cluster.copy();
        let server = questioned.start();
        let answers = Answers::collect(&server.client());
        server.stop();
        Self {
            cluster,
            questioned,
            answers,
        }
    }

    /// Asserts that each statistics command takes the relations that the server takes, and gives
    /// the server's value in every field, both before and after the server set its hint bits.
    #[track_caller]
    pub fn assert_reports_match(&self) {
        for function in Function::ALL {
            let command = format!("{} --all", function.command());
            let expected = self.answers.reports(function);
            assert_same_rows(&self.questioned.tools(&command).json(), &expected, &command);

            let ours = self.without_catalogs(self.cluster.tools(&command).json());
            let context = format!("{command}, before the server read the tables");
            assert_same_rows(&ours, &self.without_catalogs(expected), &context);
        }
    }

    fn without_catalogs(&self, mut rows: Vec<Row>) -> Vec<Row> {
        for catalog in self
            .answers
            .relations
            .iter()
            .filter(|relation| relation.is_catalog)
        {
            rows.retain(|row| row["relation"] != catalog.name);
        }
        rows
    }
}
