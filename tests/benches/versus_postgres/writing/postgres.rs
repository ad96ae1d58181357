//! PostgreSQL's side: an ordinary table, and a CHECKPOINT that brings its files up to date as ours are.

use std::path::Path;

use tests::{Client, Cluster, Index, Server, postgres_18};

use super::input::Input;
use super::steps::{COLUMNS, DOOMED, Subject};
use super::turns::{Answer, Side};
use crate::ours::Sample;
use crate::postgres::timings;

/// Durable, with the memory and the workers that we have by default. It logs as little as a server
/// without replicas can, recycles its log files, and takes no checkpoint but the one that is timed.
pub const SETTINGS: [&str; 10] = [
    "fsync=on",
    "full_page_writes=on",
    "shared_buffers=128MB",
    "maintenance_work_mem=64MB",
    "max_parallel_maintenance_workers=2",
    "wal_level=minimal",
    "max_wal_senders=0",
    "min_wal_size=2GB",
    "max_wal_size=8GB",
    "checkpoint_timeout=1h",
];

/// A new cluster in `folder`, with checksums.
pub fn cluster(folder: &Path) -> Cluster {
    let cluster: Cluster = Cluster::kept(postgres_18(), folder.join("postgres"));
    cluster.initialize(&[]);
    cluster
}

/// Two databases of a running server.
pub struct Postgres<'server> {
    input: &'server Input,
    maintenance: Client<'server>,
    loaded: Client<'server>,
    copy: Client<'server>,
}

impl<'server> Postgres<'server> {
    /// Will keep its databases on `server`.
    pub fn new(server: &'server Server<'_>, input: &'server Input) -> Self {
        Self {
            input,
            maintenance: server.client(),
            loaded: server.client_of("loaded"),
            copy: server.client_of("copied"),
        }
    }
}

/// Every untimed step ends with a checkpoint too, so no earlier work is charged to the statement.
fn time(client: &Client<'_>, statement: &str) -> Sample {
    let times: Vec<f64> =
        timings(&client.execute(&format!("\\timing on\n{statement};\nCHECKPOINT")));
    assert_eq!(times.len(), 2);
    Sample {
        milliseconds: times.iter().sum(),
        peak_bytes: None,
    }
}

impl Side for Postgres<'_> {
    fn start_afresh(&self) {
        self.maintenance
            .execute("DROP DATABASE IF EXISTS loaded; CREATE DATABASE loaded");
        self.loaded.execute(&format!(
            "CREATE EXTENSION bloom; CREATE EXTENSION pgstattuple;
             CREATE TABLE items ({COLUMNS}); CHECKPOINT"
        ));
    }

    fn load(&self) -> Sample {
        let file: &Path = &self.input.path;
        time(
            &self.loaded,
            &format!("COPY items FROM '{}' (FORMAT csv, HEADER)", file.display()),
        )
    }

    fn copy_loaded(&self) {
        self.maintenance.execute(
            "DROP DATABASE IF EXISTS copied; CREATE DATABASE copied TEMPLATE loaded STRATEGY file_copy",
        );
    }

    fn build(&self, index: Index) -> Sample {
        time(&self.copy, &index.statement("items"))
    }

    fn delete(&self) {
        self.copy
            .execute(&format!("DELETE FROM items WHERE {DOOMED}; CHECKPOINT"));
    }

    fn vacuum(&self) -> Sample {
        time(&self.copy, "VACUUM items")
    }

    /// After the load this sets the hint bits, so the builds are spared that.
    fn answer(&self, subject: Option<Subject>) -> Answer {
        let client: &Client<'_> = if subject.is_some() {
            &self.copy
        } else {
            &self.loaded
        };
        let found: Option<String> = subject.map(|Subject { index, search }| {
            let query: String = format!("SELECT sum(id) FROM items WHERE {search}");
            let plan: String =
                client.execute(&format!("SET enable_seqscan = off; EXPLAIN {query}"));
            assert!(plan.contains(&index.name()), "{plan}");
            client.execute(&format!("SET enable_seqscan = off; {query}"))
        });
        let answer: Answer =
            Answer::new(&client.rows("SELECT * FROM pgstattuple('items')")[0], found);
        client.execute("CHECKPOINT");
        answer
    }
}
