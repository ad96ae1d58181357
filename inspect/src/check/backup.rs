//! A backup against its manifest.

use access_common::check::Code;
use std::path::{Path, PathBuf};

use catalog::DirectoryState;
use engine::Options;
use pgdata::backup::{self, Backup, Coverage};
use query::Error;

use super::{Check, Finding};

/// A lost tablespace has thousands of files.
const FINDINGS_MAX: usize = 100;

/// How a backup compares with its manifest.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct BackupCheck {
    /// The files that differ, and those that could not be read.
    pub check: Check,
    /// How many files were looked at.
    pub files: u64,
    /// How many of them the manifest gives only a length for.
    pub files_without_checksum: u64,
    /// The backups that have no manifest.
    pub without_manifest: Vec<PathBuf>,
}

/// Holds the files of `backup` against its manifest. After [`check`](crate::check()), and if it was opened with
/// `will_verify`, this reads only what that has not.
pub fn check_backup(backup: &Backup, coverage: Coverage) -> BackupCheck {
    let (verification, mut check) = (backup.verify(coverage), Check::default());
    for problem in verification.problems {
        match problem {
            backup::Error::Damaged { path, problem } => {
                let file = path.strip_prefix(backup.root()).unwrap_or(&path).to_owned();
                check.findings.push(Finding {
                    file: Some(file),
                    ..Finding::new(Code::BackupMismatch, problem)
                });
            }
            other => (check.failures).push(Error::from_directory(
                pgdata::backup_error(other),
                DirectoryState::Consistent,
            )),
        }
    }
    check.failures.truncate(FINDINGS_MAX);
    if let more @ 1.. = check.findings.len().saturating_sub(FINDINGS_MAX) {
        check.findings.truncate(FINDINGS_MAX);
        let problem = format!("and {more} more files differ from the backup's manifest");
        check
            .findings
            .push(Finding::new(Code::BackupMismatch, problem));
    }
    BackupCheck {
        check,
        files: verification.files,
        files_without_checksum: verification.files_without_checksum,
        without_manifest: verification.without_manifest,
    }
}

/// The same for a cluster at `path` that failed to open, if that is a backup whose files can be reached.
pub fn check_unopened_backup(path: &Path, options: &Options) -> Option<BackupCheck> {
    // Nothing says which tablespace a mapping means, so its files would seem lost.
    if !options.tablespaces.is_empty() {
        return None;
    }
    let files = options.pool.storage.file_system.clone();
    let backup = pgdata::open_backup(files, path, &options.recovery.backup).ok()??;
    Some(check_backup(&backup, Coverage::All))
}
