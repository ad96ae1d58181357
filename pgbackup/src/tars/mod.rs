//! The tar format of `pg_basebackup`: `base.tar`, `pg_wal.tar`, and `OID.tar` for each tablespace. Any of them may be
//! compressed.

mod compressed;
mod headers;
mod plain;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use crate::files::{Compression, Folder, Tree};
use crate::manifest::Manifest;
use crate::{BackupOptions, Error};

const BASE: &str = "base";
const WAL: &str = "pg_wal";

/// The tars of one backup.
pub(crate) struct Tars {
    pub folder: Folder,
    /// The name of each, by its stem.
    names: BTreeMap<String, String>,
}

fn stem_of(name: &str) -> Option<&str> {
    let stem = Compression::split(name).0.strip_suffix(".tar")?;
    (stem == BASE || stem == WAL || stem.parse::<u32>().is_ok()).then_some(stem)
}

/// Those in `given`, or beside it if it is `base.tar` itself. A data directory has none, whatever lies in it.
pub(crate) fn find(given: &Folder) -> Result<Option<Tars>, Error> {
    if given.has("PG_VERSION") || given.has("global/pg_control") {
        return Ok(None);
    }
    let mut folder = given.clone();
    let chosen = (given.path.file_name().and_then(|name| name.to_str()))
        .filter(|name| stem_of(name) == Some(BASE) && given.files.length(&given.path).is_ok());
    if chosen.is_some() {
        folder.path.pop();
        if folder.path.as_os_str().is_empty() {
            folder.path.push(".");
        }
    }
    // In order of name, so where a tar lies beside its compressed twin, the plain one is read.
    let mut names = BTreeMap::new();
    for name in chosen.map(str::to_owned).into_iter().chain(folder.names()?) {
        if let Some(stem) = stem_of(&name) {
            names.entry(stem.to_owned()).or_insert(name);
        }
    }
    match names.contains_key(BASE) {
        true => Ok(Some(Tars { folder, names })),
        false if folder.has(Manifest::FILE) => {
            Err(Error::damaged(&folder.join("base.tar"), "it is missing"))
        }
        false => Ok(None),
    }
}

impl Tars {
    /// Reads their headers, and shows their members as a data directory in the place of `base.tar`.
    pub fn open(&self, options: &BackupOptions, needs_wal: bool) -> Result<Folder, Error> {
        let mut tree = Tree::new(self.folder.below(&self.names[BASE]));
        for (stem, name) in self
            .names
            .iter()
            .filter(|(stem, _)| needs_wal || *stem != WAL)
        {
            let place = match stem.as_str() {
                BASE => PathBuf::new(),
                WAL => WAL.into(),
                oid => format!("pg_tblspc/{oid}").into(),
            };
            let path = self.folder.join(name);
            let file = (self.folder.open(name)?)
                .ok_or_else(|| Error::io(&path)(io::ErrorKind::NotFound.into()))?;
            let added = match Compression::split(name).1 {
                Compression::None => plain::add_members(&file, &place, &mut tree),
                compression => {
                    compressed::add_members(file, compression, &place, &mut tree, options)
                }
            };
            added.map_err(Error::io(&path))?;
        }
        Ok(tree.into_folder())
    }
}
