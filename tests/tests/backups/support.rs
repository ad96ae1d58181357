//! A cluster to back up, and the questions that a backup must answer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tests::{
    Cluster, Installation, Outcome, PAGE_SIZE, Server, Tools, run, temporary_folder, workload,
};

pub const IMAGES: &str = "full_page_writes=on";

/// A stopped cluster with the seeded workload's tables, `far` in a tablespace, and `counter`.
pub struct Origin {
    pub cluster: Cluster,
    pub tablespace: TempDir,
}

impl Origin {
    pub fn new(installation: &'static Installation) -> Self {
        let (cluster, tablespace) = (Cluster::new(installation), temporary_folder());
        cluster.execute(&format!(
            "{} CREATE TABLESPACE elsewhere LOCATION '{}';
             CREATE TABLE far TABLESPACE elsewhere AS SELECT generate_series(1, 5000) AS id;
             CREATE TABLE counter AS SELECT generate_series(1, 1000) AS id, 0 AS n",
            workload::SCHEMA,
            tablespace.path().display()
        ));
        Self {
            cluster,
            tablespace,
        }
    }
}

/// Takes a backup while some seeded statements run.
pub fn under_load<T>(server: &Server<'_>, salt: u32, back_up: impl FnOnce() -> T) -> T {
    let script =
        workload::statements(&mut tests::random(salt), 12) + "DELETE FROM far WHERE id % 7 = 0";
    let mut session = server.client().spawn(&script);
    let backup = back_up();
    assert!(session.wait().unwrap().success());
    backup
}

/// Asserts that `tools` answers as it does on `restored`, which a server has recovered.
#[track_caller]
pub fn assert_same_answers(tools: impl Fn(&str) -> Tools, restored: &Cluster) {
    let scans = (workload::TABLES
        .iter()
        .chain(&[("far", "id"), ("counter", "id,n")]))
    .map(|(table, columns)| format!("scan {table} --columns {columns}"));
    let others = [
        "list --system",
        "pgstattuple --all",
        "report -d postgres",
        "check",
        "scan items --index items_gin --count --where tags@>{1}",
    ];
    for command in scans.chain(others.map(str::to_owned)) {
        let command = format!("{command} --format csv");
        let (ours, theirs) = (tools(&command).run(), restored.tools(&command).run());
        assert!(
            ours.assert_code(0).stdout == theirs.assert_code(0).stdout,
            "{ours}\n{theirs}"
        );
    }
}

pub fn tools_on(path: &Path, arguments: &str) -> Tools {
    Tools::new(arguments).argument("-D").argument(path)
}

pub fn copy_of(folder: &Path) -> TempDir {
    let copy = temporary_folder();
    run(Command::new("cp")
        .arg("-a")
        .arg(folder.join("."))
        .arg(copy.path()));
    copy
}

/// The one file in `folder` whose name has `part` in it.
pub fn file_with(folder: &Path, part: &str) -> PathBuf {
    let mut paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    (paths.find(|path| path.file_name().unwrap().to_str().unwrap().contains(part)))
        .unwrap_or_else(|| panic!("no {part} in {folder:?}"))
}

#[derive(Clone, Copy, Debug)]
pub enum Harm<'a> {
    Lost,
    /// To whole pages, if it has several.
    Cut,
    Edited,
    SwappedFor(&'a Path),
}

impl<'a> Harm<'a> {
    pub fn all(older: &'a Path) -> [Self; 4] {
        [Self::Lost, Self::Cut, Self::Edited, Self::SwappedFor(older)]
    }

    /// Runs `look` while the file at `path` is harmed.
    pub fn during<T>(self, path: &Path, look: impl FnOnce() -> T) -> T {
        let original = fs::read(path).unwrap();
        let (mut bytes, half) = (original.clone(), original.len() / 2);
        match self {
            Self::Lost => {}
            Self::Cut if half > PAGE_SIZE => bytes.truncate(half - half % PAGE_SIZE),
            Self::Cut => bytes.truncate(half),
            Self::Edited => bytes[half] ^= 1,
            Self::SwappedFor(older) => bytes = fs::read(older).unwrap(),
        }
        match self {
            Self::Lost => fs::remove_file(path).unwrap(),
            _ => {
                assert!(bytes != original, "{self:?} leaves {path:?} as it is");
                fs::write(path, bytes).unwrap();
            }
        }
        let result = look();
        fs::write(path, original).unwrap();
        tests::give_to_server_user(path);
        result
    }
}

/// Asserts that `check` finds damage, and that a finding has `name` in it.
#[track_caller]
pub fn assert_found(check: Tools, name: &str) -> Outcome {
    let outcome = check.arguments(["--format", "csv"]).run();
    assert!(
        outcome.assert_code(3).stdout.contains(name),
        "expected {name}: {outcome}"
    );
    outcome
}
