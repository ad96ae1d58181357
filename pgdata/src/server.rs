//! Whether a server is running on a directory, as far as `postmaster.pid` and the processes tell.
//!
//! A copy of a running cluster has that file too. And a server in a container writes a process ID and a
//! path that mean something else outside it, or nothing.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::files::Root;

/// The lines of the file that have the data directory, and the key of the server's shared memory.
const DIRECTORY_LINE: usize = 1;
const KEY_LINE: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    /// There is no `postmaster.pid`, which a server removes when it stops.
    Absent,
    /// The file was copied from another directory.
    Elsewhere,
    /// Its server has died, or runs where we cannot see it.
    Unseen,
    Seen,
}

#[derive(Debug, Default)]
pub(crate) struct ServerWatch {
    /// The file's contents when all processes were last searched, and the server that was found.
    searched: Mutex<Option<(String, Option<Pid>)>>,
}

impl ServerWatch {
    pub fn look(&self, root: &Root) -> Presence {
        let text = match root.read_start(&root.join("postmaster.pid"), 1 << 13) {
            Ok(Some(bytes)) => String::from_utf8_lossy(&bytes).into_owned(),
            Ok(None) => return Presence::Absent,
            Err(_) => return Presence::Unseen,
        };
        let Some(here) = root
            .files
            .real_path(&root.path)
            .and_then(|path| Identity::of(&path))
        else {
            return Presence::Elsewhere;
        };
        let line = |number| text.lines().nth(number).map(str::trim);
        // A server in single-user mode writes its process ID negated.
        let process = line(0).and_then(|it| Pid::from_raw(it.parse::<i32>().ok()?.checked_abs()?));
        let named = line(DIRECTORY_LINE).and_then(|path| Identity::of(Path::new(path)));
        let is_server = |process| {
            let is_here = match working_directory(process) {
                Some(directory) => directory == here,
                None => named == Some(here) && exists(process),
            };
            is_here && is_postgres(process) != Some(false)
        };
        if process.is_some_and(is_server) || self.search(&text, here).is_some() {
            return Presence::Seen;
        }
        // A server takes its directory's inode as the key, and that is the same outside a container.
        let key = line(KEY_LINE).and_then(|it| it.split_whitespace().next()?.parse::<u64>().ok());
        match named {
            Some(named)
                if named != here && key.is_none_or(|key| key as u32 != here.inode as u32) =>
            {
                Presence::Elsewhere
            }
            _ => Presence::Unseen,
        }
    }

    /// Finds a server by its working directory. A host sees a container's processes under other IDs.
    fn search(&self, text: &str, here: Identity) -> Option<Pid> {
        let is_server = |&process: &Pid| {
            working_directory(process) == Some(here) && is_postgres(process) == Some(true)
        };
        let mut searched = self.searched.lock();
        if let Some((known, found)) = &*searched
            && known == text
            && found.as_ref().is_none_or(is_server)
        {
            return *found;
        }
        let names = fs::read_dir("/proc").into_iter().flatten().flatten();
        let found = names
            .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
            .find(is_server);
        *searched = Some((text.to_owned(), found));
        found
    }
}

/// What all paths to one directory share.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Identity {
    device: u64,
    inode: u64,
}

impl Identity {
    fn of(path: &Path) -> Option<Self> {
        let found = fs::metadata(path).ok()?;
        Some(Self {
            device: found.dev(),
            inode: found.ino(),
        })
    }
}

fn exists(process: Pid) -> bool {
    test_kill_process(process) != Err(Errno::SRCH)
}

/// `None` for another user's process, and where there is no `/proc`.
fn working_directory(process: Pid) -> Option<Identity> {
    Identity::of(&about(process).join("cwd"))
}

fn is_postgres(process: Pid) -> Option<bool> {
    let name = fs::read_to_string(about(process).join("comm")).ok()?;
    Some(name.contains("postgres") || name.contains("postmaster"))
}

fn about(process: Pid) -> PathBuf {
    format!("/proc/{}", process.as_raw_nonzero()).into()
}
