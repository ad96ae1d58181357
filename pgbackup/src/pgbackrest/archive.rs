//! A stanza's archive, shown as the `pg_wal` of one of its sets.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::Stanza;
use super::cipher::Passphrase;
use super::ini::{Ini, twin};
use super::object::{Object, Store};
use crate::Error;
use crate::files::{Compression, Folder, Tree};
use crate::manifest::Manifest;

pub(super) const INFO: &str = "archive.info";

/// The digits of a segment's name that count the position, without those that count within its folder.
const LOG_DIGITS: std::ops::Range<usize> = 8..16;

/// One cluster that the stanza has been for. An upgrade begins another.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct JsonCluster {
    /// Its system identifier.
    db_id: u64,
    db_version: String,
}

/// Adds the timeline histories, and the segments from about the start of `set` on.
pub(super) fn add_to(
    tree: &mut Tree,
    stanza: &Stanza,
    set: &Ini,
    manifest: &mut Manifest,
) -> Result<(), Error> {
    // A set can have its own copy of the WAL that it needs. If it does not, that will be missed.
    if !stanza.archive.has(INFO) && !stanza.archive.has(&twin(INFO)) {
        manifest
            .bad_copies
            .push((stanza.archive.join(INFO), "it is missing".to_owned()));
        return Ok(());
    }
    let info = Ini::read_info(&stanza.archive, INFO, &Passphrase::of_user())?;
    manifest.bad_copies.extend(info.bad_copy.clone());
    let store = Store::new(stanza.archive.files.clone(), info.passphrase()?);
    let system_identifier = set.require::<u64>("backup:db", "db-system-id")?;
    let first = set
        .get::<String>("backup", "backup-archive-start")?
        .unwrap_or_default();

    let mut add = |folder: &Folder, name: &str| {
        let (stem, compression) = Compression::split(name);
        // A segment's name is followed by its checksum.
        let path =
            Path::new("pg_wal").join(stem.split_once('-').map_or(stem, |(segment, _)| segment));
        if manifest.files.contains_key(&path)
            || path.file_name().is_none_or(|it| it.len() < 16)
            || stem.ends_with(".tmp")
        {
            return Ok(());
        }
        let (store, decoded) = (store.clone(), Default::default());
        let object = Object {
            store,
            path: folder.join(name),
            range: None,
            compression,
            length: None,
            decoded,
        };
        tree.add(&path, Some(Arc::new(object)))
            .map_err(Error::io(&folder.path))
    };
    for entry in info.section::<JsonCluster>("db:history") {
        let (id, cluster) = entry?;
        let name = format!("{}-{id}", cluster.db_version);
        if cluster.db_id != system_identifier || name.contains('/') {
            continue;
        }
        let top = stanza.archive.below(name);
        for name in top.names()? {
            if name.contains(".history") {
                add(&top, &name)?;
            } else if name.len() == LOG_DIGITS.end && name.get(LOG_DIGITS) >= first.get(LOG_DIGITS)
            {
                let folder = top.below(name);
                folder
                    .names()?
                    .iter()
                    .try_for_each(|name| add(&folder, name))?;
            }
        }
    }
    Ok(())
}
