//! `pg_filenode.map`: the file numbers of the catalogs that `pg_class` cannot locate, because they
//! are needed to read it or are shared by all databases.
//!
//! PostgreSQL defines the format in `utils/cache/relmapper.c`.

use std::path::{Path, PathBuf};

use crate::files::Root;
use crate::files::{self, u32_at};
use crate::layouts::Layouts;
use crate::{Error, Oid, Version};

const MAGIC: u32 = 0x59_2717;

#[derive(Debug)]
pub(super) struct RelationMap {
    path: PathBuf,
    entries: Vec<(Oid, u32)>,
}

impl RelationMap {
    pub fn read(root: &Root, folder: &Path, version: Version) -> Result<Self, Error> {
        let path: PathBuf = folder.join("pg_filenode.map");
        let bytes: Vec<u8> = root
            .read_start(&path, 1024)?
            .ok_or_else(|| files::damaged(&path, "it is missing"))?;
        match parse(&bytes, version) {
            Some(entries) => Ok(Self { path, entries }),
            None => Err(files::damaged(&path, "its checksum or layout is wrong")),
        }
    }

    pub fn file_number(&self, catalog: Oid) -> Result<u32, Error> {
        let entry: Option<&(Oid, u32)> = self.entries.iter().find(|entry| entry.0 == catalog);
        entry
            .map(|entry| entry.1)
            .ok_or_else(|| files::damaged(&self.path, "it lacks a catalog"))
    }
}

pub(crate) fn parse(bytes: &[u8], version: Version) -> Option<Vec<(Oid, u32)>> {
    if u32_at(bytes, 0)? != MAGIC || !files::has_crc_at(bytes, version.relation_map_crc_offset()) {
        return None;
    }
    (1..=u32_at(bytes, 4)? as usize)
        .map(|entry: usize| {
            Some((
                Oid(u32_at(bytes, 8 * entry)?),
                u32_at(bytes, 8 * entry + 4)?,
            ))
        })
        .collect()
}
