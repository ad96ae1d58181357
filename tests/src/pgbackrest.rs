//! The real pgBackRest, with repositories in a temporary folder.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::process::{drop_privileges, isolated};
use crate::{Cluster, Server, run, temporary_folder};

/// The repositories of one stanza, `main`.
#[derive(Debug)]
pub struct PgBackRest(TempDir);

impl PgBackRest {
    /// One repository for each of `repositories`, which is its own settings without their `repoN-`.
    pub fn new(repositories: &[&[&str]]) -> Self {
        let this = Self(temporary_folder());
        let folder = this.0.path().display();
        let mut text = format!(
            "[global]\nlock-path={folder}/locks\nspool-path={folder}/spool\nlog-level-file=off\nlog-level-console=error\n"
        );
        for (number, settings) in (1..).zip(repositories) {
            text += &format!("repo{number}-path={}\n", this.repository(number).display());
            text.extend(
                settings
                    .iter()
                    .map(|setting| format!("repo{number}-{setting}\n")),
            );
        }
        fs::write(this.0.path().join("pgbackrest.conf"), text).unwrap();
        this
    }

    /// The folder of a repository, counted from 1.
    pub fn repository(&self, number: u32) -> PathBuf {
        self.0.path().join(format!("repository-{number}"))
    }

    /// Starts a server that archives to all of them.
    pub fn start<'a>(&self, cluster: &'a Cluster) -> Server<'a> {
        let command = format!(
            "archive_command='pgbackrest {} archive-push %p'",
            self.flags(cluster).join(" ")
        );
        let server = cluster.start_with(&["full_page_writes=on", "archive_mode=on", &command]);
        self.run(cluster, &server, "stanza-create");
        server
    }

    /// Runs a command that needs the server, with space-separated `arguments`.
    pub fn run(&self, cluster: &Cluster, server: &Server<'_>, arguments: &str) {
        let socket = server.client().value("SHOW unix_socket_directories");
        run(self.command(cluster, arguments).args([
            "--pg1-user=postgres",
            &format!("--pg1-socket-path={socket}"),
        ]));
    }

    /// A command for the data directory of `cluster`.
    pub fn command(&self, cluster: &Cluster, arguments: &str) -> Command {
        let mut command = isolated("pgbackrest");
        drop_privileges(&mut command);
        command
            .args(self.flags(cluster))
            .args(arguments.split_whitespace());
        command
    }

    fn flags(&self, cluster: &Cluster) -> [String; 3] {
        [
            format!("--config={}/pgbackrest.conf", self.0.path().display()),
            format!("--pg1-path={}", cluster.path().display()),
            "--stanza=main".to_owned(),
        ]
    }
}
