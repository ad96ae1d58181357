//! The files of one set, as its manifest lists them.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::ini::Ini;
use super::object::{Object, Store};
use super::{Stanza, archive};
use crate::error::invalid;
use crate::files::{Compression, Tree, relative_path};
use crate::manifest::{Algorithm, Checksum, Listed, Manifest, Verified};
use crate::{BackupOptions, Error};

pub(super) const MANIFEST: &str = "backup.manifest";

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct JsonFile {
    size: u64,
    checksum: Option<String>,
    /// As it is stored, if that differs.
    repo_size: Option<u64>,
    /// The earlier set that stores it.
    reference: Option<String>,
    #[serde(rename = "bni")]
    bundle: Option<u64>,
    #[serde(rename = "bno", default)]
    offset_in_bundle: u64,
}

pub(super) fn open(
    stanza: &Stanza,
    label: &str,
    options: &BackupOptions,
) -> Result<Verified, Error> {
    let folder = stanza
        .backups
        .below(relative_path(label.as_bytes()).map_err(Error::io(&stanza.info.path))?);
    let ini = Ini::read(&folder, MANIFEST, stanza.info.passphrase()?.as_ref())?;
    let is_on = |section, key| Ok::<_, Error>(ini.get(section, key)? == Some(true));
    if is_on("backup", "backup-block-incr")? || is_on("backup", "backup-bundle-raw")? {
        let reason = "it is a block incremental backup (repo-block), which is not supported; restore it with pgBackRest";
        return Err(Error::refused(&folder.path, reason));
    }
    let (extension, compression) =
        match ini.require::<String>("backup:option", "option-compress-type")? {
            name if name == "none" => (String::new(), Compression::None),
            name => {
                let unknown = || {
                    Error::refused(
                        &folder.path,
                        format_args!("its compression {name:?} is not supported"),
                    )
                };
                (
                    format!(".{name}"),
                    Compression::of_extension(&name).ok_or_else(unknown)?,
                )
            }
        };
    let store = Store::new(folder.files.clone(), ini.passphrase()?);
    let mut manifest = Manifest {
        is_encoded: compression != Compression::None || store.is_encrypted(),
        bad_copies: [&stanza.info, &ini]
            .iter()
            .filter_map(|it| it.bad_copy.clone())
            .collect(),
        ..Manifest::default()
    };
    let (mut tree, mut references) = (Tree::new(folder.below("pg_data")), BTreeSet::new());
    for entry in ini.section::<IgnoredAny>("target:path") {
        let added = restored_path(entry?.0).and_then(|path| tree.add(&path, None));
        added.map_err(Error::io(&ini.path))?;
    }
    for entry in ini.section::<JsonFile>("target:file") {
        let (name, file) = entry?;
        let mut add = || {
            let holder = relative_path(file.reference.as_deref().unwrap_or(label).as_bytes())?;
            let (path, start) = (restored_path(name)?, file.offset_in_bundle);
            let stored = file
                .bundle
                .map_or(format!("{name}{extension}"), |id| format!("bundle/{id}"));
            let object = Object {
                store: store.clone(),
                path: stanza.backups.join(&holder).join(stored),
                range: file
                    .bundle
                    .map(|_| start..start.saturating_add(file.repo_size.unwrap_or(file.size))),
                compression,
                length: Some(file.size),
                decoded: Default::default(),
            };
            references.insert(holder);
            tree.add(&path, Some(Arc::new(object)))?;
            let checksum = file
                .checksum
                .as_ref()
                .map(|it| Checksum::parse(Algorithm::Sha1, it))
                .transpose()?;
            manifest.files.insert(
                path,
                Listed {
                    length: file.size,
                    checksum,
                },
            );
            Ok(())
        };
        add().map_err(Error::io(&ini.path))?;
    }
    for holder in references {
        if stanza.backups.below(&holder).names()?.is_empty() {
            return Err(Error::refused(
                &folder.path,
                format_args!("it builds on the set {holder:?}, which is missing"),
            ));
        }
    }
    archive::add_to(&mut tree, stanza, &ini, &mut manifest)?;
    Ok(Verified::new(tree.into_folder(), Some(manifest), options))
}

/// A manifest's names start with `pg_data` or `pg_tblspc`.
fn restored_path(name: &str) -> io::Result<PathBuf> {
    let path = relative_path(name.as_bytes())?;
    match path.strip_prefix("pg_data") {
        Ok(rest) => Ok(rest.to_owned()),
        Err(_) if path.starts_with(Path::new("pg_tblspc")) => Ok(path),
        Err(_) => Err(invalid(format_args!(
            "it names {path:?}, which is no path in a data directory"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use sha1::{Digest, Sha1};
    use storage_smgr::MemoryFiles;

    use crate::{Backup, BackupOptions};

    fn ini(section: &str, key: &str, value: &str) -> Vec<u8> {
        let json =
            format!(r#"{{"backrest":{{"backrest-format":5}},"{section}":{{"{key}":{value}}}}}"#);
        let checksum = hex::encode(Sha1::digest(json));
        format!("[backrest]\nbackrest-format=5\n[{section}]\n{key}={value}\n[backrest]\nbackrest-checksum=\"{checksum}\"\n").into()
    }

    #[test]
    fn a_block_incremental_set_is_refused_by_name() {
        let mut files = MemoryFiles::default();
        files.add_file(
            "/r/backup/main/backup.info".as_ref(),
            ini("backup:current", "1F", r#"{"backup-timestamp-stop":1}"#),
        );
        files.add_file(
            "/r/backup/main/1F/backup.manifest".as_ref(),
            ini("backup", "backup-block-incr", "true"),
        );
        let error = Backup::open(
            std::sync::Arc::new(files),
            "/r".as_ref(),
            &BackupOptions::default(),
        )
        .unwrap_err();
        assert!(error.to_string().contains("block incremental"), "{error}");
    }
}
