//! Data directories: making, copying and editing them while no server runs.

use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::{Installation, PAGE_SIZE, PerInstallation, Server, Tools, run, temporary_folder};

/// Nothing may change the files behind a test's back, and nothing need survive a power cut.
const SETTINGS: &str = "
autovacuum = off
fsync = off
full_page_writes = off
jit = off
max_parallel_workers_per_gather = 0
max_prepared_transactions = 10
timezone = 'UTC'
";

/// A data directory, with the installation that can serve it.
#[derive(Debug)]
pub struct Cluster {
    installation: &'static Installation,
    path: PathBuf,
    /// Removes the directory on drop, unless it is meant to be kept.
    _temporary: Option<TempDir>,
}

impl Cluster {
    /// A fresh temporary cluster: UTF-8, the C locale, checksums on.
    pub fn new(installation: &'static Installation) -> Self {
        // Copying is several times faster than initdb.
        static TEMPLATES: PerInstallation<Cluster> = PerInstallation::new();
        let build = || {
            let template = Self::vacant(installation);
            template.initialize(&["--wal-segsize=1"]);
            template
        };
        TEMPLATES.get_or_build(installation, build).copy()
    }

    /// An empty temporary folder for initdb or pg_basebackup to fill.
    pub fn vacant(installation: &'static Installation) -> Self {
        let folder = temporary_folder();
        Self {
            installation,
            path: folder.path().to_owned(),
            _temporary: Some(folder),
        }
    }

    /// A cluster at a path of the caller's choice, which is never removed.
    pub fn kept(installation: &'static Installation, path: PathBuf) -> Self {
        Self {
            installation,
            path,
            _temporary: None,
        }
    }

    /// Runs initdb with extra `options`.
    pub fn initialize(&self, options: &[&str]) {
        run(self
            .program("initdb")
            .args([
                "--username=postgres",
                "--auth=trust",
                "--no-sync",
                "--data-checksums",
            ])
            .args(["--encoding=UTF8", "--locale=C"])
            .args(options));
        let configuration = OpenOptions::new()
            .append(true)
            .open(self.file("postgresql.conf"));
        configuration
            .unwrap()
            .write_all(SETTINGS.as_bytes())
            .unwrap();
    }

    /// Turns checksums off, so that a page edited by hand is judged by its contents.
    pub fn without_checksums(self) -> Self {
        run(self
            .program("pg_checksums")
            .args(["--disable", "--no-sync"]));
        self
    }

    /// A temporary copy of the directory as it is now.
    pub fn copy(&self) -> Self {
        let copy = Self::vacant(self.installation);
        self.copy_to(&copy);
        copy
    }

    /// Copies the directory into `target`, which must be empty or absent.
    pub fn copy_to(&self, target: &Self) {
        run(Command::new("cp")
            .arg("-a")
            .arg(self.path.join("."))
            .arg(&target.path));
    }

    /// The installation that made this cluster.
    pub fn installation(&self) -> &'static Installation {
        self.installation
    }

    /// The data directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The full path of a file in the data directory.
    pub fn file(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path.join(relative)
    }

    /// A command for a PostgreSQL program that takes this directory as `-D`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = self.installation.program(program);
        command.arg("-D").arg(&self.path);
        command
    }

    /// Starts a server on this directory.
    pub fn start(&self) -> Server<'_> {
        self.start_with(&[])
    }

    /// Starts a server with extra `name=value` settings.
    pub fn start_with(&self, settings: &[&str]) -> Server<'_> {
        let flags: Vec<String> = settings.iter().map(|text| format!("-c {text}")).collect();
        Server::start(self, &flags)
    }

    /// Starts a server as pg_upgrade does, so that the caller chooses each new relation's OID.
    pub fn start_for_upgrade(&self) -> Server<'_> {
        Server::start(self, &["-b".to_owned()])
    }

    /// Starts a server, runs `script`, stops the server cleanly and returns what was printed.
    #[track_caller]
    pub fn execute(&self, script: &str) -> String {
        let server = self.start();
        let output = server.client().execute(script);
        server.stop();
        output
    }

    /// The binary under test, with space-separated `arguments`, pointed at this directory.
    pub fn tools(&self, arguments: &str) -> Tools {
        (Tools::new("-D").argument(&self.path)).arguments(arguments.split_whitespace())
    }

    /// Lets `edit` change one page of a file. The page's checksum is left as it was.
    pub fn edit_page(&self, file: &str, block: u64, edit: impl FnOnce(&mut [u8; PAGE_SIZE])) {
        let file = File::options()
            .read(true)
            .write(true)
            .open(self.file(file))
            .unwrap();
        let offset = block * PAGE_SIZE as u64;
        let mut page = [0; PAGE_SIZE];
        file.read_exact_at(&mut page, offset).unwrap();
        edit(&mut page);
        file.write_all_at(&page, offset).unwrap();
    }

    /// Cuts a file down to `length` bytes.
    pub fn truncate(&self, file: &str, length: u64) {
        File::options()
            .write(true)
            .open(self.file(file))
            .unwrap()
            .set_len(length)
            .unwrap();
    }
}
