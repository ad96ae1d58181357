//! pgBackRest's repositories.
//!
//! | Path | Holds |
//! |---|---|
//! | `backup/STANZA/backup.info` | The sets that are finished |
//! | `backup/STANZA/LABEL/backup.manifest` | Every file of a set, and which set stores it |
//! | `backup/STANZA/LABEL/pg_data/`, `pg_tblspc/`, `bundle/` | The files, each compressed and encrypted by itself |
//! | `archive/STANZA/VERSION-ID/` | Timeline histories, and segments in folders named by their first 16 digits |
//!
//! The user's passphrase opens the two `.info` files. Each has the passphrase of what it describes, as has a manifest.

mod archive;
mod cipher;
mod ini;
mod object;
mod set;

use serde::Deserialize;
use std::path::Path;
use std::sync::Arc;

use storage_page::LogPosition;
use storage_smgr::ReadFiles;

use crate::files::Folder;
use crate::manifest::Verified;
use crate::{BackupOptions, Error};
use cipher::Passphrase;
use ini::Ini;

const INFO: &str = "backup.info";

/// A finished backup in a repository.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackupSet {
    /// Such as `20260131-020000F`.
    pub label: String,
    /// Where its WAL ends, unless it was taken of a stopped cluster.
    pub end_position: Option<LogPosition>,
    /// When it ended, in seconds since 1970.
    pub end_seconds: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct JsonSet {
    backup_lsn_stop: Option<String>,
    backup_timestamp_stop: i64,
}

/// The backups and the archive of one cluster.
struct Stanza {
    backups: Folder,
    archive: Folder,
    info: Ini,
}

/// The sets in the repository at `path`, newest first. There are none if it is no repository.
pub fn sets(
    files: Arc<dyn ReadFiles>,
    path: &Path,
    options: &BackupOptions,
) -> Result<Vec<BackupSet>, Error> {
    Stanza::find(&Folder::new(files, path), options)?.map_or(Ok(Vec::new()), |stanza| stanza.sets())
}

/// The label and the files of the chosen set, if `folder` is a repository.
pub(crate) fn open(
    folder: &Folder,
    options: &BackupOptions,
) -> Result<Option<(String, Verified)>, Error> {
    let Some(stanza) = Stanza::find(folder, options)? else {
        return Ok(None);
    };
    let labels: Vec<_> = stanza.sets()?.into_iter().map(|set| set.label).collect();
    let label = match &options.set {
        Some(label) if labels.contains(label) => label,
        Some(label) => {
            let reason = format!("it has no set {label:?}; it has {labels:?}");
            return Err(Error::refused(&stanza.backups.path, reason));
        }
        None => (labels.first())
            .ok_or_else(|| Error::refused(&stanza.backups.path, "it has no finished backup"))?,
    };
    Ok(Some((label.clone(), set::open(&stanza, label, options)?)))
}

impl Stanza {
    fn find(folder: &Folder, options: &BackupOptions) -> Result<Option<Self>, Error> {
        if folder.has("PG_VERSION") {
            return Ok(None);
        }
        if folder.has(INFO) || folder.has(set::MANIFEST) {
            let reason = "it is inside a pgBackRest repository; name the repository, which has `backup` and `archive`";
            return Err(Error::refused(&folder.path, reason));
        }
        let all = folder.below("backup");
        let is_stanza = |name: &String| {
            let (backups, archive) = (all.below(name), folder.below("archive").below(name));
            backups.has(INFO) || backups.has(&ini::twin(INFO)) || archive.has(archive::INFO)
        };
        let stanzas: Vec<_> = all.names()?.into_iter().filter(is_stanza).collect();
        let name = match (&options.stanza, stanzas.as_slice()) {
            (_, []) => return Ok(None),
            (None, [only]) => only,
            (Some(chosen), _) if stanzas.contains(chosen) => chosen,
            _ => {
                return Err(Error::WhichStanza {
                    path: folder.path.clone(),
                    stanzas,
                });
            }
        };
        let backups = all.below(name);
        Ok(Some(Self {
            info: Ini::read_info(&backups, INFO, &Passphrase::of_user())?,
            archive: folder.below("archive").below(name),
            backups,
        }))
    }

    /// Newest first.
    fn sets(&self) -> Result<Vec<BackupSet>, Error> {
        let mut sets = Vec::new();
        for entry in self.info.section::<JsonSet>("backup:current") {
            let (label, json) = entry?;
            sets.push(BackupSet {
                label: label.to_owned(),
                end_position: json.backup_lsn_stop.as_deref().and_then(LogPosition::parse),
                end_seconds: json.backup_timestamp_stop,
            });
        }
        sets.sort_unstable_by(|left, right| right.label.cmp(&left.label));
        Ok(sets)
    }
}
