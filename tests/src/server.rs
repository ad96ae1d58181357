//! Running servers, reachable through a private Unix socket only.
//!
//! A shell supervises each server and stops it when its standard input closes. That happens on a
//! drop, a panic and a `kill -9` alike, so no server is ever left behind.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Stdio};

use tempfile::TempDir;

use crate::process::{drop_privileges, isolated};
use crate::{Client, Cluster, run, scratch, temporary_folder};

/// Takes pg_ctl, the log file and the server's options, then reads a shutdown mode.
const SUPERVISOR: &str = r#"
trap '' PIPE
"$1" start --wait --timeout 600 --log "$2" -o "$3" >>"$2" 2>&1 || exit
echo started
read -r mode
"$1" stop --wait --timeout 600 --mode "${mode:-immediate}" >>"$2" 2>&1
"#;

/// A running server. Dropping it without [`Server::stop`] leaves the cluster as a crash would.
#[derive(Debug)]
pub struct Server<'cluster> {
    cluster: &'cluster Cluster,
    supervisor: Child,
    /// Holds the socket and the log.
    folder: TempDir,
}

impl<'cluster> Server<'cluster> {
    pub(crate) fn start(cluster: &'cluster Cluster, flags: &[String]) -> Self {
        let folder = temporary_folder();
        let mut options = format!("-c listen_addresses='' -k '{}'", folder.path().display());
        for flag in flags {
            options.push_str(&format!(" {flag}"));
        }

        let mut command = isolated("sh");
        drop_privileges(&mut command);
        let mut supervisor = command
            .args(["-c", SUPERVISOR, "supervisor"])
            .arg(cluster.installation().path_of("pg_ctl"))
            .arg(folder.path().join("log"))
            .arg(options)
            .env("PGDATA", cluster.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(scratch::lease())
            .process_group(0) // Out of the reach of Ctrl-C.
            .spawn()
            .unwrap();

        let mut greeting = String::new();
        BufReader::new(supervisor.stdout.take().unwrap())
            .read_line(&mut greeting)
            .unwrap();
        let server = Self {
            cluster,
            supervisor,
            folder,
        };
        assert_eq!(
            greeting,
            "started\n",
            "the server did not start:\n{}",
            server.log()
        );
        server
    }

    /// A client of the `postgres` database.
    pub fn client(&self) -> Client<'_> {
        self.client_of("postgres")
    }

    /// A client of the named database.
    pub fn client_of(&self, database: &str) -> Client<'_> {
        Client::new(self.cluster.installation(), self.socket_folder(), database)
    }

    /// Takes a plain base backup, with extra `options` for pg_basebackup.
    pub fn base_backup(&self, options: &[&str]) -> Cluster {
        let backup = Cluster::vacant(self.cluster.installation());
        run(backup
            .program("pg_basebackup")
            .args([
                "--username=postgres",
                "--checkpoint=fast",
                "--no-sync",
                "--host",
            ])
            .arg(self.socket_folder())
            .args(options));
        backup
    }

    /// Waits until `query` returns true, as it will once a standby or an archiver has caught up.
    #[track_caller]
    pub fn wait_until(&self, query: &str) {
        for _ in 0..3000 {
            if self.client().value(query) == "t" {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("never true: {query}\n{}", self.log());
    }

    /// Shuts down cleanly, which leaves the directory consistent.
    pub fn stop(mut self) {
        writeln!(self.supervisor.stdin.as_mut().unwrap(), "fast").unwrap();
        let status = self.supervisor.wait().unwrap();
        assert!(status.success(), "the server did not stop:\n{}", self.log());
    }

    /// Stops without a checkpoint, so that recent changes exist only in the WAL.
    pub fn crash(self) {
        drop(self);
    }

    fn socket_folder(&self) -> &Path {
        self.folder.path()
    }

    fn log(&self) -> String {
        let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        // Waiting closes the supervisor's input first. An error means that it is already gone.
        let _ = self.supervisor.wait();
    }
}
