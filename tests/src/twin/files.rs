//! Creates the twin's table, and puts our files in place of its own.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::Twin;
use crate::millrace::names_in;
use crate::{Cluster, Millrace, Server, give_to_server_user, postgres_18, run};

const TOAST_PREFIX: &str = "pg_toast.pg_toast_";
/// The OIDs that need not match ours start here, far beyond any that a test's database reaches.
const SPARE_OIDS_START: u32 = 1_000_000;

/// A cluster with the extensions that the checks need. They create no relation, so any OID is free.
pub(super) fn blank_cluster() -> Cluster {
    static TEMPLATE: LazyLock<Cluster> = LazyLock::new(|| {
        let cluster: Cluster = Cluster::new(postgres_18());
        cluster.execute(
            "CREATE EXTENSION amcheck; CREATE EXTENSION bloom; CREATE EXTENSION pageinspect;
             CREATE EXTENSION pg_visibility; CREATE EXTENSION pgstattuple",
        );
        cluster
    });
    TEMPLATE.copy()
}

/// The qualified name of the database's only TOAST table, if it has one.
#[track_caller]
pub(super) fn toast_table(database: &Millrace) -> Option<String> {
    let mut names: Vec<String> = database.relation_files().into_keys().collect();
    names.retain(|name| name.starts_with(TOAST_PREFIX) && !name.ends_with("_index"));
    assert!(names.len() <= 1, "a twin needs a database of one table");
    names.pop()
}

impl Twin<'_> {
    #[track_caller]
    pub(super) fn install(&self) {
        let heaps = self
            .heaps()
            .into_iter()
            .map(|name| (name, self.heap_source));
        let indexes = self
            .indexes()
            .into_iter()
            .map(|(name, _, source)| (name, source));
        let sources: BTreeMap<String, &Millrace> = heaps.chain(indexes).collect();

        let server: Server<'_> = self.cluster.start_for_upgrade();
        server.client().execute(&self.creation_script());
        let targets: Vec<String> = (server.client()).execute_each(
            sources
                .keys()
                .map(|name| format!("SELECT pg_relation_filepath('{name}')")),
        );
        server.stop();

        for ((name, source), target) in sources.iter().zip(targets) {
            replace_forks(
                &source.relation_files()[name],
                &self.cluster.file(target.trim()),
            );
        }
        // The server would zero a bad page of a free-space or visibility map, and carry on.
        run(self.cluster.program("pg_checksums").arg("--check"));
    }

    fn creation_script(&self) -> String {
        let mut spare: u32 = SPARE_OIDS_START;
        let mut next_spare = || {
            spare += 1;
            spare
        };
        let mut script: String = choose("pg_type_oid", next_spare());
        script += &choose("array_pg_type_oid", next_spare());
        if let Some(toast) = &self.toast {
            let table_oid: u32 = toast[TOAST_PREFIX.len()..].parse().unwrap();
            script += &choose_relation("heap", table_oid);
            script += &choose_relation("toast", table_oid + 1);
            script += &choose_relation("index", next_spare());
        } else {
            script += &choose_relation("heap", next_spare());
        }
        script += &format!("CREATE UNLOGGED TABLE {};\n", self.table.definition());
        for index in &self.table.indexes {
            script += &choose_relation("index", next_spare());
            script += &format!("{};\n", index.statement(self.table.name));
        }
        script
    }
}

fn choose(what: &str, oid: u32) -> String {
    format!("SELECT binary_upgrade_set_next_{what}({oid});\n")
}

fn choose_relation(kind: &str, oid: u32) -> String {
    choose(&format!("{kind}_pg_class_oid"), oid) + &choose(&format!("{kind}_relfilenode"), oid)
}

/// Gives the relation whose first file is `target` exactly the forks and segments of `source`.
fn replace_forks(source: &Path, target: &Path) {
    let with_suffix =
        |first: &Path, suffix: &str| PathBuf::from(format!("{}{suffix}", first.display()));
    for suffix in suffixes(target) {
        // This fork is what marks the relation as unlogged.
        if suffix != "_init" {
            fs::remove_file(with_suffix(target, &suffix)).unwrap();
        }
    }
    for suffix in suffixes(source) {
        let copy: PathBuf = with_suffix(target, &suffix);
        fs::copy(with_suffix(source, &suffix), &copy).unwrap();
        give_to_server_user(&copy);
    }
}

/// What the name of each of a relation's files adds to that of its first.
fn suffixes(first: &Path) -> Vec<String> {
    let number: &str = first.file_name().unwrap().to_str().unwrap();
    names_in(first.parent().unwrap())
        .iter()
        .filter_map(|name| name.strip_prefix(number))
        .filter(|suffix| suffix.is_empty() || suffix.starts_with(['_', '.']))
        .map(str::to_owned)
        .collect()
}
