//! Temporary folders that do not outlive the process, however it ends.
//!
//! Fixtures live in statics, which are never dropped, and a killed process drops nothing. So all
//! temporary folders share one root, and a janitor process removes that root once a pipe closes.
//! This process holds the pipe open, and so does the supervisor of each running server.

use std::fs::{self, Permissions};
use std::io::{self, PipeWriter};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::{NamedTempFile, TempDir};

use crate::process::STAND_IN;

/// Tests may have taken permissions away, so the janitor restores them first.
const JANITOR: &str = r#"cat >/dev/null; chmod -R u+rwX "$1"; rm -rf "$1""#;

struct Scratch {
    root: PathBuf,
    lease: PipeWriter,
    _janitor: Child,
}

static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| {
    let root = TempDir::with_prefix("millrace-").unwrap().keep();
    fs::set_permissions(&root, Permissions::from_mode(0o755)).unwrap();

    let (watched, lease) = io::pipe().unwrap();
    let janitor = Command::new("sh")
        .args(["-c", JANITOR, "janitor"])
        .arg(&root)
        .stdin(watched)
        .stdout(Stdio::null())
        .process_group(0) // Out of the reach of Ctrl-C.
        .spawn()
        .unwrap();
    Scratch {
        root,
        lease,
        _janitor: janitor,
    }
});

/// The folder that holds everything temporary. Every user can enter it.
pub(crate) fn root() -> &'static Path {
    &SCRATCH.root
}

/// A handle that keeps the janitor waiting for as long as any process has it open.
pub(crate) fn lease() -> PipeWriter {
    SCRATCH.lease.try_clone().unwrap()
}

/// A new folder that is private to the servers' user and removed when dropped.
pub fn temporary_folder() -> TempDir {
    let folder = TempDir::with_prefix_in("", root()).unwrap();
    fs::set_permissions(folder.path(), Permissions::from_mode(0o700)).unwrap();
    give_to_server_user(folder.path());
    folder
}

/// Hands a file or folder that this process created to the user who runs the servers.
pub fn give_to_server_user(path: &Path) {
    if let Some((user, group)) = *STAND_IN {
        chown(path, Some(user), Some(group)).unwrap();
    }
}

/// A new file that holds `text`, belongs to the servers' user and is removed when dropped.
pub fn temporary_file(text: &str) -> NamedTempFile {
    let file: NamedTempFile = NamedTempFile::new_in(root()).unwrap();
    fs::write(file.path(), text).unwrap();
    give_to_server_user(file.path());
    file
}
