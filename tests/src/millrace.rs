//! Scratch Millrace databases, which are reached through the binary alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use crate::{Outcome, Row, Table, Tools, run, scratch, temporary_folder};

/// Files with lower numbers are the database's own.
const FIRST_RELATION_NUMBER: u32 = 16384;

/// A Millrace database in a temporary folder.
#[derive(Debug)]
pub struct Millrace {
    folder: TempDir,
    flags: String,
}

impl Millrace {
    /// An empty database.
    pub fn init() -> Self {
        let database: Self = Self {
            folder: temporary_folder(),
            flags: String::new(),
        };
        database.tools("init").text();
        database
    }

    /// A database with an empty table and its indexes.
    #[track_caller]
    pub fn with_table(table: &Table) -> Self {
        let database: Self = Self::init();
        database
            .tools(&format!("create-table --fillfactor {}", table.fillfactor))
            .arguments([table.name, table.columns])
            .text();
        for index in &table.indexes {
            database.tools(&index.command(table.name)).text();
        }
        database
    }

    /// Gives these space-separated flags to every later command, in place of any earlier ones.
    pub fn with_flags(self, flags: &str) -> Self {
        Self {
            flags: flags.to_owned(),
            ..self
        }
    }

    /// A copy of the files as they are now, recovered or not.
    pub fn copy(&self) -> Self {
        let folder: TempDir = temporary_folder();
        run(Command::new("cp")
            .arg("-a")
            .arg(self.path().join("."))
            .arg(folder.path()));
        Self {
            folder,
            flags: self.flags.clone(),
        }
    }

    /// The database's folder.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The full path of a file in the database's folder.
    pub fn file(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().join(relative)
    }

    /// The binary under test, with space-separated `arguments`, pointed at this database.
    pub fn tools(&self, arguments: &str) -> Tools {
        Tools::new(&self.flags)
            .argument("-D")
            .argument(self.path())
            .arguments(arguments.split([' ', '\n']).filter(|it| !it.is_empty()))
    }

    /// Runs `load` on a file that holds `csv`, whatever comes of it.
    #[track_caller]
    pub fn try_load(&self, table: &str, csv: &str) -> Outcome {
        let file: NamedTempFile = scratch::temporary_file(csv);
        self.tools("load --format json")
            .argument(table)
            .argument(file.path())
            .run()
    }

    /// Loads `csv`, and returns the number of rows that `load` reports.
    #[track_caller]
    pub fn load(&self, table: &str, csv: &str) -> u64 {
        self.try_load(table, csv).assert_quiet_success().rows()[0]["rows"]
            .as_u64()
            .unwrap()
    }

    /// The one object that a command reports.
    #[track_caller]
    pub fn report(&self, arguments: &str) -> Row {
        let [row]: [Row; 1] = self.tools(arguments).json().try_into().unwrap();
        row
    }

    /// The first file of every table, TOAST table and index but the catalog's, by qualified name.
    #[track_caller]
    pub fn relation_files(&self) -> BTreeMap<String, PathBuf> {
        let entry = |row: &Row| {
            let name: &str = row["relation"].as_str().unwrap();
            (name.to_owned(), self.file(row["path"].as_str().unwrap()))
        };
        let mut files: BTreeMap<String, PathBuf> = self
            .tools("list --system")
            .json()
            .iter()
            .map(entry)
            .collect();
        files.retain(|_, file| !is_internal(file.file_name().unwrap().to_str().unwrap()));
        files
    }

    /// Asserts that every file belongs to the database or to one of its relations.
    #[track_caller]
    pub fn assert_no_orphans(&self) {
        // This comes first, because it recovers the database.
        let owned: Vec<PathBuf> = self.relation_files().into_values().collect();
        assert_eq!(
            names_in(self.path()),
            ["base", "manifest", "millrace", "wal"]
        );

        let mut orphans: Vec<String> = names_in(&self.file("base"));
        orphans.retain(|name| {
            let stem: &str = name.split(['_', '.']).next().unwrap();
            !is_internal(stem) && !owned.contains(&self.file("base").join(stem))
        });
        assert!(orphans.is_empty(), "no relation owns {orphans:?}");
    }
}

fn is_internal(file_number: &str) -> bool {
    file_number
        .parse()
        .is_ok_and(|number: u32| number < FIRST_RELATION_NUMBER)
}

/// The names in a folder, sorted.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}
