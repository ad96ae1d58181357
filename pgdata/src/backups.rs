//! Opening a backup in the place of a data directory, and choosing among those of a repository.

use std::path::Path;
use std::sync::Arc;

use pgbackup::{Backup, BackupOptions, BackupSet};
use pgwal::Target;
use storage_readstream::ReadFiles;

use crate::{Error, RecoveryOptions};

/// From 1970 to 2000, from which timestamps count.
const EPOCH_SECONDS: i64 = 946_684_800;

/// The backup at `path`, which may be in an object store. `None` if that is a data directory, or nothing at all.
pub fn open_backup(
    files: Arc<dyn ReadFiles>,
    path: &Path,
    options: &BackupOptions,
) -> Result<Option<Backup>, Error> {
    Backup::open(
        reach(
            files,
            [path]
                .into_iter()
                .chain(options.priors.iter().map(AsRef::as_ref)),
        )?,
        path,
        options,
    )
    .map_err(backup_error)
}

/// `files`, with the object stores that `paths` are in.
pub(crate) fn reach<'a>(
    files: Arc<dyn ReadFiles>,
    paths: impl Iterator<Item = &'a Path>,
) -> Result<Arc<dyn ReadFiles>, Error> {
    let remote: Vec<_> = paths
        .filter(|path| pgbackup::is_in_object_store(path))
        .collect();
    // Any other error would repeat the path.
    if remote.iter().any(|path| {
        path.iter()
            .nth(1)
            .is_some_and(|it| it.to_string_lossy().contains([':', '@']))
    }) {
        let reason = "a path in S3 is s3://BUCKET/PREFIX; the keys and the endpoint belong in the AWS_* variables";
        return Err(Error::Backup(reason.to_owned()));
    }
    Ok(if remote.is_empty() {
        files
    } else {
        pgbackup::with_object_stores(files)
    })
}

/// What to try to open, in order. In a repository that is each set that may be old enough, newest first.
pub(crate) fn candidates(
    files: &Arc<dyn ReadFiles>,
    path: &Path,
    options: &RecoveryOptions,
) -> Result<Vec<BackupOptions>, Error> {
    let mut sets = match options.backup.set {
        None if options.chooses_moment() || options.since.is_some() => {
            pgbackup::sets(files.clone(), path, &options.backup).map_err(backup_error)?
        }
        _ => Vec::new(),
    };
    let is_too_new = |set: &BackupSet| {
        options
            .target
            .iter()
            .chain(&options.since)
            .any(|target| match target {
                Target::Time(time) => {
                    set.end_seconds > time.microseconds().div_euclid(1_000_000) + EPOCH_SECONDS
                }
                Target::Position(position) => set.end_position > Some(*position),
                _ => false,
            })
    };
    // The oldest stays, and so can say how far back the repository reaches.
    let Some(oldest) = sets.pop() else {
        return Ok(vec![options.backup.clone()]);
    };
    // Only the WAL tells where a name or a transaction is, and none of it may be left out.
    let needs_all = matches!(options.since, Some(Target::Name(_) | Target::Before(_)));
    sets.retain(|set| !needs_all && !is_too_new(set));
    let choose = |set: BackupSet| {
        let mut chosen = options.backup.clone();
        chosen.set = Some(set.label);
        chosen
    };
    Ok(sets.into_iter().chain([oldest]).map(choose).collect())
}

/// The same error, as one of a directory.
pub fn backup_error(error: pgbackup::Error) -> Error {
    match error {
        pgbackup::Error::Io { path, cause } => Error::Io { path, cause },
        pgbackup::Error::Damaged { path, problem } => Error::DamagedFile { path, problem },
        pgbackup::Error::MissingPrior { .. } => Error::MissingPrior(error.to_string()),
        pgbackup::Error::WhichStanza { .. } => Error::WhichStanza(error.to_string()),
        _ => Error::Backup(error.to_string()),
    }
}
