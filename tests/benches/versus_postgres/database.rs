//! The benchmark database, built once and kept in the cache folder.
//!
//! There are two copies. We read one that is never started again, so it is consistent and keeps
//! its unhinted tuples. PostgreSQL serves the other, so that the two sides can take turns.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tests::{Cluster, cache_folder, give_to_server_user, postgres_18, run};

const SCRIPT: &str = include_str!("../../cases/benchmark.sql");
const BUILD_SETTINGS: [&str; 4] = [
    "wal_level=minimal",
    "max_wal_senders=0",
    "maintenance_work_mem=1GB",
    "shared_buffers=1GB",
];

/// The two copies of the database.
pub struct Database {
    /// The multiplier of every table's row count.
    pub scale: u32,
    /// The cleanly stopped copy that we read.
    pub stopped: Cluster,
    /// The copy that PostgreSQL serves.
    pub served: Cluster,
}

impl Database {
    /// The database of `cases/benchmark.sql`.
    pub fn open_or_build() -> Self {
        Self::from_script("benchmark", SCRIPT)
    }

    /// Opens a kept database, building it first if it is absent, unfinished or out of date.
    pub fn from_script(name: &str, script: &str) -> Self {
        let scale = env::var("MILLRACE_BENCH_SCALE").map_or(1, |scale| {
            scale
                .parse()
                .expect("MILLRACE_BENCH_SCALE is a whole number")
        });
        let folder = cache_folder().join(format!("{name}-{scale}"));
        let cluster = |name| Cluster::kept(postgres_18(), folder.join(name));
        let database = Self {
            scale,
            stopped: cluster("stopped"),
            served: cluster("served"),
        };

        // Written last, so it also proves that the build finished.
        let stamp = folder.join("built-from.sql");
        if !fs::read_to_string(&stamp).is_ok_and(|built| built == script) {
            database.build(&folder, script);
            fs::write(stamp, script).unwrap();
        }
        database
    }

    fn build(&self, folder: &Path, script: &str) {
        eprintln!(
            "building the database in {}, which takes minutes",
            folder.display()
        );
        if folder.exists() {
            fs::remove_dir_all(folder).unwrap();
        }
        fs::create_dir_all(folder).unwrap();
        give_to_server_user(folder);

        self.stopped.initialize(&[]);
        let server = self.stopped.start_with(&BUILD_SETTINGS);
        server
            .client()
            .execute(&format!("\\set scale {}\n{script}", self.scale));
        server.stop();
        self.renew_served();
    }

    /// Makes the two copies equal. Queries prune the one that is served, after which its statistics differ from ours.
    pub fn renew_served(&self) {
        if self.served.path().exists() {
            fs::remove_dir_all(self.served.path()).unwrap();
        }
        self.stopped.copy_to(&self.served);
        // Write-back would otherwise run during the first timings.
        run(&mut Command::new("sync"));
    }

    /// The size of a pool that holds any table with its indexes, in a form that both sides read.
    pub fn large_pool(&self) -> String {
        format!("{}GB", 2 * self.scale)
    }
}
