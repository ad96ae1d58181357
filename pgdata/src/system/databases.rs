//! `pg_database`.

use std::path::PathBuf;

use access_common::ReadOptions;
use storage_readstream::BufferPool;

use super::relation_map::RelationMap;
use super::rows::{CatalogId, CatalogReader, FixedRow};
use crate::layouts::Layouts;
use crate::places::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE};
use crate::{DataDirectory, DatabaseEntry, Encoding, Error, Oid, Version};

pub(crate) const PG_DATABASE: CatalogId = CatalogId(Oid(1262), "pg_database");
const PG_TABLESPACE: CatalogId = CatalogId(Oid(1213), "pg_tablespace");

pub(crate) const ENCODING: usize = 72;

/// The connection limit that marks a database whose `DROP` was interrupted.
const HALF_DROPPED: i32 = -2;

impl DataDirectory {
    /// The cluster's databases, ordered by name. One that is half dropped is left out.
    pub fn databases(
        &self,
        pool: &BufferPool,
        options: &ReadOptions,
    ) -> Result<Vec<DatabaseEntry>, Error> {
        let version: Version = self.version();
        let map: RelationMap =
            RelationMap::read(self.files(), &self.root().join("global"), version)?;
        let path: PathBuf = format!("global/{}", map.file_number(PG_DATABASE.0)?).into();
        let parse = |row: FixedRow<'_>| {
            let encoding: Encoding = Encoding::from_number(row.u32(ENCODING)?);
            // The name is in the encoding of whichever database its creator was connected to.
            let name: String = match str::from_utf8(row.name()?) {
                Ok(name) => name.to_owned(),
                Err(_) => encoding.decode_name(row.name()?),
            };
            let entry: DatabaseEntry = DatabaseEntry {
                oid: row.oid(0)?,
                name,
                stored_name: row.name()?.to_vec(),
                allows_connections: row.byte(version.datistemplate_offset() + 1)? != 0,
                version,
                directory: self.root().to_owned(),
                encoding,
                is_template: row.byte(version.datistemplate_offset())? != 0,
                tablespace: row.oid(version.dattablespace_offset())?,
                ages: Some(self.transactions().ages(
                    row.u32(version.dattablespace_offset() - 8)?,
                    row.u32(version.dattablespace_offset() - 4)?,
                )),
            };
            Ok((row.u32(version.datconnlimit_offset())? as i32 != HALF_DROPPED).then_some(entry))
        };
        let reader: CatalogReader<'_> = CatalogReader {
            directory: self,
            pool,
            options,
        };
        self.verify_mappings(reader, &map)?;
        let mut databases: Vec<DatabaseEntry> = reader
            .read_by_oid(PG_DATABASE, &path, parse)?
            .into_values()
            .flatten()
            .collect();
        databases.sort_by(|left, right| left.name.cmp(&right.name));
        Ok(databases)
    }

    /// A mistyped OID would leave the link that it was to replace in use.
    fn verify_mappings(&self, reader: CatalogReader<'_>, map: &RelationMap) -> Result<(), Error> {
        for (oid, new) in self.places().mapped_tablespaces() {
            let path = format!("global/{}", map.file_number(PG_TABLESPACE.0)?);
            let known = reader.read_by_oid(PG_TABLESPACE, path.as_ref(), |_| Ok(()))?;
            let has_link = (self
                .files()
                .files
                .read_link(&self.root().join(format!("pg_tblspc/{oid}"))))
            .is_some();
            let problem = match oid {
                DEFAULT_TABLESPACE | GLOBAL_TABLESPACE => "it is part of the data directory",
                _ if has_link || known.contains_key(&oid) => continue,
                _ => "no tablespace has that OID; see the names in pg_tblspc",
            };
            return Err(Error::Mapping {
                mapping: format!("{oid}={}", new.display()),
                problem: problem.to_owned(),
            });
        }
        Ok(())
    }
}
