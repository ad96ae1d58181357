//! Builds and runs the `tools` binary.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;
use std::{env, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::process::{drop_privileges, isolated, without_variables};
use crate::{Outcome, Row, run, scratch};

/// Far longer than any run needs: it only turns a hang into a failure that names the command.
const PATIENCE: Duration = Duration::from_secs(180);

/// A private copy of the binary, which every user can run and no rebuild can replace.
static BINARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let original = env::var_os("MILLRACE_TOOLS").map_or_else(build, PathBuf::from);
    let copy = scratch::root().join("tools");
    // Written by another process: a descriptor of ours could leak into a concurrent fork, and a
    // file that is open for writing cannot be run.
    run(Command::new("install")
        .args(["-m", "755"])
        .arg(original)
        .arg(&copy));
    copy
});

/// Builds the binary with the profile of the running test or benchmark, and returns its path.
fn build() -> PathBuf {
    // We are `target/<profile>/deps/<name>`.
    let executable = env::current_exe().unwrap();
    let folder = executable
        .ancestors()
        .nth(2)
        .and_then(Path::file_name)
        .unwrap();
    let profile = if folder == "debug" {
        OsStr::new("dev")
    } else {
        folder
    };

    // Cargo describes this package in our environment. The build script of `ring` watches those variables, so with them
    // this build and the one that runs us would each undo the other.
    let mut cargo = without_variables(env!("CARGO"), &["CARGO_MANIFEST_", "CARGO_PKG_"]);
    let messages = run(cargo
        .args([
            "build",
            "-p",
            "tools",
            "--message-format=json-render-diagnostics",
            "--profile",
        ])
        .arg(profile)
        .current_dir(env!("CARGO_MANIFEST_DIR")));
    messages
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("the tools package should have a binary")
}

/// One invocation of the binary, being put together.
#[derive(Debug)]
#[must_use]
pub struct Tools(Command);

impl Tools {
    /// Starts with space-separated `arguments`.
    pub fn new(arguments: &str) -> Self {
        let mut command = isolated(&*BINARY);
        command.args(arguments.split_whitespace());
        Self::piped(command)
    }

    fn piped(mut command: Command) -> Self {
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Self(command)
    }

    /// Adds one argument, which may contain spaces.
    pub fn argument(self, argument: impl AsRef<OsStr>) -> Self {
        self.arguments([argument])
    }

    /// Adds several arguments, which may contain spaces.
    pub fn arguments(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.0.args(arguments);
        self
    }

    /// Sets an environment variable.
    pub fn variable(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    /// Sends standard output nowhere.
    pub fn discarding_output(mut self) -> Self {
        self.0.stdout(Stdio::null());
        self
    }

    /// Runs as the owner of the clusters, to whom file permissions apply as they do not to root.
    pub fn unprivileged(mut self) -> Self {
        drop_privileges(&mut self.0);
        self
    }

    /// Makes every write beyond `limit_bytes` of a file fail, much as on a full disk.
    pub fn with_file_size_limit(self, limit_bytes: u64) -> Self {
        self.after(&format!("trap '' XFSZ; ulimit -f {}", limit_bytes / 512))
    }

    /// Allows only `count` open files.
    pub fn with_descriptor_limit(self, count: u32) -> Self {
        self.after(&format!("ulimit -n {count}"))
    }

    /// Runs from a shell that has first run `preparation`.
    fn after(self, preparation: &str) -> Self {
        let script: String = format!(r#"{preparation} && exec "$@""#);
        let mut shell: Command = isolated("sh");
        shell
            .args(["-c", &script, "limited"])
            .arg(self.0.get_program())
            .args(self.0.get_args());
        Self::piped(shell)
    }

    /// The bare command, for a caller that handles the process itself.
    pub fn into_command(self) -> Command {
        self.0
    }

    /// Runs to the end, whatever the exit code. A hang or a death by signal is a failure.
    #[track_caller]
    pub fn run(mut self) -> Outcome {
        let arguments: Vec<_> = self.0.get_args().collect();
        let description = format!("tools {arguments:?}");

        let child = self.0.spawn().unwrap();
        let pid = Pid::from_child(&child);
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(child.wait_with_output().unwrap()));
        let Ok(output) = receiver.recv_timeout(PATIENCE) else {
            kill_process(pid, Signal::KILL).unwrap();
            panic!("{description} hangs");
        };
        Outcome::new(description, output)
    }

    /// Runs, expecting success and no warning, and returns the standard output.
    #[track_caller]
    pub fn text(self) -> String {
        let outcome = self.run();
        outcome.assert_quiet_success();
        outcome.stdout
    }

    /// Runs with `--format json`, expecting success and no warning, and returns the objects.
    #[track_caller]
    pub fn json(self) -> Vec<Row> {
        let outcome = self.arguments(["--format", "json"]).run();
        outcome.assert_quiet_success();
        outcome.rows()
    }
}
