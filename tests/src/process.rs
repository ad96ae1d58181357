//! Child processes: who runs them, what they inherit and what they print.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::LazyLock;

/// The user and group that stand in for root, as whom PostgreSQL refuses to run.
pub(crate) static STAND_IN: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |flag| {
        run(Command::new("id").args([flag, "nobody"]))
            .trim()
            .parse()
            .unwrap()
    };
    rustix::process::geteuid()
        .is_root()
        .then(|| (id("-u"), id("-g")))
});

/// A command that inherits no variable whose name has one of these `starts`.
pub(crate) fn without_variables(program: impl AsRef<OsStr>, starts: &[&str]) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if starts
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command
}

/// A command that cannot be steered to the developer's own cluster or buckets by `PGDATA`, `AWS_REGION` or their
/// like, and whose messages are in English. It has the locales of `tests/install`.
pub(crate) fn isolated(program: impl AsRef<OsStr>) -> Command {
    let mut command = without_variables(program, &["PG", "AWS_", "MINIO_"]);
    command
        .env("LC_ALL", "C")
        .env("LOCPATH", crate::cache_folder().join("locales"));
    command
}

/// Makes `command` run as the user who owns the clusters, who is never root.
pub(crate) fn drop_privileges(command: &mut Command) {
    if let Some((user, group)) = *STAND_IN {
        // That user may not be able to enter the current folder.
        command.uid(user).gid(group).current_dir("/");
    }
}

/// Runs a command that must succeed, and returns its standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = match command.output() {
        Ok(output) => output,
        Err(error) => panic!("cannot run {command:?}: {error}"),
    };
    let stdout = String::from_utf8(output.stdout).unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?} failed: {}\n{stdout}{stderr}",
        output.status
    );
    stdout
}

/// Says what is being tested. Unlike `eprintln!`, this is shown for passing tests too.
pub(crate) fn announce(line: &str) {
    io::stderr()
        .write_all(format!("{line}\n").as_bytes())
        .unwrap();
}
