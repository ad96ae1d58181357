//! `pg_class`, joined with the catalogs that name its schemas and access methods.

use std::path::{Path, PathBuf};

use access_common::{MultiXactId, ReadOptions, TransactionId};
use hashbrown::HashMap;
use storage_page::PageError;
use storage_readstream::{BufferPool, Fork};

use super::PostgresCatalog;
use super::relation_map::RelationMap;
use super::rows::{CatalogId, CatalogReader, FixedRow};
use crate::layouts::Layouts;
use crate::places::GLOBAL_TABLESPACE;
use crate::{
    AccessMethod, DataDirectory, DatabaseEntry, Encoding, Error, Oid, Persistence, RelationEntry,
    RelationKind, Version,
};

pub(crate) const PG_CLASS: CatalogId = CatalogId(Oid(1259), "pg_class");
const PG_AM: CatalogId = CatalogId(Oid(2601), "pg_am");
pub(crate) const PG_INDEX: CatalogId = CatalogId(Oid(2610), "pg_index");
pub(crate) const PG_NAMESPACE: CatalogId = CatalogId(Oid(2615), "pg_namespace");

/// Where `pg_class` has `relfilenode`.
pub(super) const FILE_NUMBER: usize = 88;

/// A row of `pg_class`, before its references are looked up.
struct ClassRow {
    /// Complete but for `schema`, `access_method`, `path` and what `pg_index` knows.
    entry: RelationEntry,
    namespace: Oid,
    access_method: Option<Oid>,
    /// 0 if the relation is mapped, or has no files.
    file_number: u32,
}

impl ClassRow {
    fn parse(
        row: FixedRow<'_>,
        version: Version,
        database: &DatabaseEntry,
    ) -> Result<Self, PageError> {
        let relkind: usize = version.relkind_offset();
        let (name, has_exact_name) = name_of(row, &database.encoding)?;
        let mut entry = RelationEntry {
            oid: row.oid(0)?,
            schema: String::new(),
            name,
            has_exact_name,
            is_reset: false,
            frozen_before: (
                TransactionId(row.u32(relkind + 17)?),
                MultiXactId(row.u32(relkind + 21)?),
            )
                .into(),
            kind: RelationKind::from_code(row.byte(relkind)?)
                .ok_or(PageError::Content("a catalog row has an unknown relkind"))?,
            access_method: None,
            persistence: match row.byte(relkind - 1)? {
                b't' => Persistence::Temporary,
                b'u' => Persistence::Unlogged,
                _ => Persistence::Permanent,
            },
            path: None,
            toast: row.optional_oid(relkind - 7)?,
            indexed_table: None,
            is_valid: true,
            is_populated: row.byte(relkind + 10)? != 0,
            may_have_children: row.byte(relkind + 7)? != 0,
            column_count: row.i16(relkind + 1)? as u16,
            tablespace: row.optional_oid(92)?.unwrap_or(database.tablespace),
            pages: row.u32(96)?,
            tuples: f32::from_bits(row.u32(100)?),
        };
        entry
            .frozen_before
            .take_if(|(transaction, _)| transaction.reserved_outcome().is_some());
        Ok(Self {
            entry,
            namespace: row.oid(68)?,
            access_method: row.optional_oid(84)?,
            file_number: row.u32(FILE_NUMBER)?,
        })
    }
}

/// A row's name, and whether that converts back to its bytes. One that has lost characters gets the row's OID
/// added, so that no two are alike.
pub(crate) fn name_of(row: FixedRow<'_>, encoding: &Encoding) -> Result<(String, bool), PageError> {
    let name = encoding.decode_name(row.name()?);
    let is_exact = encoding.encode(&name).as_deref() == Some(row.name()?);
    Ok(
        match !is_exact && name.contains(char::REPLACEMENT_CHARACTER) {
            true => (format!("{name}#{}", row.oid(0)?), false),
            false => (name, is_exact),
        },
    )
}

impl DataDirectory {
    /// Reads the list of a database's relations.
    pub fn catalog(
        &self,
        pool: &BufferPool,
        options: &ReadOptions,
        database: &DatabaseEntry,
    ) -> Result<PostgresCatalog, Error> {
        let reader: CatalogReader<'_> = CatalogReader {
            directory: self,
            pool,
            options,
        };
        let classes: HashMap<Oid, Box<ClassRow>> = self.read_classes(reader, database)?;
        let path_of = |catalog: CatalogId| -> Result<&Path, Error> {
            let class = classes.get(&catalog.0);
            class
                .and_then(|class| class.entry.path.as_deref())
                .ok_or_else(|| Error::missing(catalog.1, catalog.0))
        };
        let parse_name = |row: FixedRow<'_>| name_of(row, &database.encoding);
        let schemas = reader.read_by_oid(PG_NAMESPACE, path_of(PG_NAMESPACE)?, parse_name)?;
        let methods = reader.read_by_oid(PG_AM, path_of(PG_AM)?, parse_name)?;
        let indexes: HashMap<Oid, (Oid, bool)> =
            reader.read_by_oid(PG_INDEX, path_of(PG_INDEX)?, |row| {
                Ok((
                    row.oid(4)?,
                    row.byte(self.version().indisvalid_offset())? != 0,
                ))
            })?;

        // Where WAL is lost, one catalog can be ahead of another. A relation whose schema or
        // method has not arrived goes by their numbers, and keeps no other from being read.
        let name_in = |names: &HashMap<Oid, (String, bool)>, oid: Oid| {
            names
                .get(&oid)
                .cloned()
                .unwrap_or_else(|| (oid.to_string(), false))
        };
        let complete = |class: Box<ClassRow>| {
            let mut entry: RelationEntry = class.entry;
            let (schema, is_exact) = name_in(&schemas, class.namespace);
            (entry.schema, entry.has_exact_name) = (schema, entry.has_exact_name && is_exact);
            entry.is_reset = self.is_reset(&entry);
            entry.access_method = class
                .access_method
                .map(|oid| AccessMethod::named(&name_in(&methods, oid).0));
            if let Some(&(table, is_valid)) = indexes.get(&entry.oid) {
                (entry.indexed_table, entry.is_valid) = (Some(table), is_valid);
            }
            entry
        };
        let mut relations: Vec<RelationEntry> = classes.into_values().map(complete).collect();
        relations.sort_unstable_by(|left, right| {
            (&left.schema, &left.name, left.oid).cmp(&(&right.schema, &right.name, right.oid))
        });
        let mut indexes: HashMap<Oid, Vec<usize>> = HashMap::new();
        for (position, entry) in relations.iter().enumerate() {
            if let Some(table) = entry.indexed_table {
                indexes.entry(table).or_default().push(position);
            }
        }
        Ok(PostgresCatalog {
            indexes,
            builtin_columns: Default::default(),
            directory: self.clone(),
            pool: pool.clone(),
            options: options.clone(),
            database: database.clone(),
            positions: relations
                .iter()
                .enumerate()
                .map(|(position, entry)| (entry.oid, position))
                .collect(),
            relations,
        })
    }

    /// Whether `relation` is unlogged, and recovery would replace it with its empty init fork. Backups and
    /// standbys have only that fork.
    fn is_reset(&self, relation: &RelationEntry) -> bool {
        let has = |fork: Fork| {
            (relation.path.as_deref()).is_some_and(|path| {
                self.files()
                    .has_file(&fork.path(&self.places().resolve(path)))
            })
        };
        let recovered = self.recovered();
        relation.persistence == Persistence::Unlogged
            && (recovered.empties_unlogged || (recovered.follower().is_some() && !has(Fork::Main)))
            && has(Fork::Init)
    }

    /// Reads `pg_class`, and works out each relation's path.
    fn read_classes(
        &self,
        reader: CatalogReader<'_>,
        database: &DatabaseEntry,
    ) -> Result<HashMap<Oid, Box<ClassRow>>, Error> {
        self.require_tablespace(database.tablespace)?;
        let home: PathBuf = self.places().folder(database.tablespace, database.oid);
        let local_map: RelationMap =
            RelationMap::read(self.files(), &self.places().resolve(&home), self.version())?;
        let shared_map: RelationMap =
            RelationMap::read(self.files(), &self.root().join("global"), self.version())?;

        let path: PathBuf = home.join(local_map.file_number(PG_CLASS.0)?.to_string());
        let mut classes: HashMap<Oid, Box<ClassRow>> =
            reader.read_by_oid(PG_CLASS, &path, |row| {
                ClassRow::parse(row, self.version(), database).map(Box::new)
            })?;
        for ClassRow {
            entry, file_number, ..
        } in classes.values_mut().map(Box::as_mut)
        {
            if !entry.kind.has_storage() || entry.persistence == Persistence::Temporary {
                continue;
            }
            let file_number: u32 = match (*file_number, entry.tablespace) {
                (0, GLOBAL_TABLESPACE) => shared_map.file_number(entry.oid)?,
                (0, _) => local_map.file_number(entry.oid)?,
                (file_number, _) => file_number,
            };
            entry.path = Some(
                self.places()
                    .folder(entry.tablespace, database.oid)
                    .join(file_number.to_string()),
            );
        }
        Ok(classes)
    }
}
