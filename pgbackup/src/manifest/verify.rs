//! Holding all of a backup against its manifest.

use std::path::{Path, PathBuf};
use std::thread;

use parking_lot::Mutex;

use super::files::mismatch;
use super::{Listed, Manifest, Verified};
use crate::Error;

/// More than most machines have cores, since an object store keeps each waiting.
const THREADS: usize = 8;

/// Which files are verified.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// All that the manifest lists, and that there are no others.
    All,
    /// Those that have been opened so far.
    Opened,
}

/// How a backup compares with its manifest.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verification {
    /// Each file that is [damaged](Error::Damaged) or could not be read, in order.
    pub problems: Vec<Error>,
    /// How many files were looked at.
    pub files: u64,
    /// How many of them the manifest gives only a length for.
    pub files_without_checksum: u64,
    /// The backups that have no manifest.
    pub without_manifest: Vec<PathBuf>,
}

impl Verified {
    pub fn verify(&self, coverage: Coverage, verification: &mut Verification) {
        let Some(manifest) = &self.manifest else {
            return verification.without_manifest.push(self.stored.path.clone());
        };
        let is_covered = |(path, _): &(&PathBuf, &Listed)| {
            coverage == Coverage::All || self.opened.lock().contains_key(*path)
        };
        let files: Vec<_> = manifest.files.iter().filter(is_covered).collect();
        let lacks_checksum =
            |(_, listed): &&(&PathBuf, &Listed)| listed.checksum.is_none() && listed.length > 0;
        verification.files += files.len() as u64;
        verification.files_without_checksum += files.iter().filter(lacks_checksum).count() as u64;

        let (waiting, found) = (Mutex::new(files.into_iter()), Mutex::new(Vec::new()));
        let work = || {
            for (relative, listed) in std::iter::from_fn(|| waiting.lock().next()) {
                if let Err(problem) = self.verify_file(relative, listed) {
                    found.lock().push((relative, problem));
                }
            }
        };
        thread::scope(|scope| {
            for _ in 1..THREADS {
                // Without it, the others do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let mut found = found.into_inner();
        found.sort_unstable_by_key(|(relative, _)| *relative);
        verification
            .problems
            .extend(found.into_iter().map(|(_, problem)| problem));
        if coverage == Coverage::All {
            self.find_unlisted(manifest, Path::new(""), &mut verification.problems);
            (verification.problems).extend(
                manifest
                    .bad_copies
                    .iter()
                    .map(|(path, it)| Error::damaged(path, it)),
            );
        }
    }

    fn verify_file(&self, relative: &Path, listed: &Listed) -> Result<(), Error> {
        let (path, knowledge) = (
            self.resolve(relative),
            self.opened.lock().get(relative).cloned(),
        );
        let verify = || {
            self.require_length(&path, listed)?;
            let matches = self.matches(&path, listed, &mut knowledge.unwrap_or_default().lock())?;
            matches.then_some(()).ok_or_else(mismatch)
        };
        verify().map_err(Error::io(&path))
    }

    fn find_unlisted(&self, manifest: &Manifest, folder: &Path, problems: &mut Vec<Error>) {
        let files = &self.stored.files;
        let mut names = files.list(&self.resolve(folder)).unwrap_or_default();
        names.sort_unstable();
        for relative in names.iter().map(|name| folder.join(name)) {
            let (path, next) = (
                self.resolve(&relative),
                manifest.files.range(relative.clone()..).next(),
            );
            let next = next
                .map(|(next, _)| next)
                .filter(|next| next.starts_with(&relative));
            if Manifest::passes_over(&relative) || next == Some(&relative) {
                continue;
            }
            if files.length(&path).is_ok() {
                problems.push(Error::damaged(&path, "it is not in the backup's manifest"));
            // A link is followed only towards listed files, since it may lead round in a circle.
            } else if next.is_some() || files.read_link(&path).is_none() {
                self.find_unlisted(manifest, &relative, problems);
            }
        }
    }
}
