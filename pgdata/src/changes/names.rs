//! Which table each file has belonged to, from every version of the catalogs' rows that the WAL or the files show.

use access_common::TransactionId;
use access_heap::redo::committed_tuples;
use hashbrown::{HashMap, HashSet};
use pgwal::{Folder, Locator, LogPosition};
use storage_page::{Page, PageError};

use super::{ChangeEvent, TableName};
use crate::layouts::Layouts;
use crate::places::GLOBAL_TABLESPACE;
use crate::recovery::Pages;
use crate::system::{
    ENCODING, FixedRow, PG_CLASS, PG_DATABASE, PG_NAMESPACE, name_of, parse_relation_map,
};
use crate::{DataDirectory, Encoding, Error, Oid, RelationKind, files};

/// One version of a catalog's row.
struct RowVersion {
    /// `None` once it is frozen.
    writer: Option<TransactionId>,
    /// The first record after which it was seen, unless it was seen only in the file.
    seen: Option<LogPosition>,
    data: Vec<u8>,
}

/// One version of a row of `pg_class`.
struct Class {
    writer: Option<TransactionId>,
    seen: Option<LogPosition>,
    oid: Oid,
    name: String,
    schema: Oid,
    file: u32,
    tablespace: Oid,
    is_users_table: bool,
    /// Whether it is the table that a rewrite fills, which then swaps files with the real one.
    is_transient: bool,
}

#[derive(Default)]
struct Database {
    /// By their files.
    classes: HashMap<u32, Vec<Class>>,
    /// The files that each relation has had.
    files: HashMap<Oid, HashSet<u32>>,
    mapped_files: HashSet<u32>,
    schemas: HashMap<Oid, String>,
}

pub(super) struct Names<'a> {
    directory: &'a DataDirectory,
    pages: &'a Pages,
    /// Each one's latest name, its encoding, and the default tablespaces that it has had.
    entries: HashMap<Oid, (String, Encoding, Vec<Oid>)>,
    /// Those that have been needed so far.
    databases: HashMap<Oid, Database>,
}

impl<'a> Names<'a> {
    pub fn new(directory: &'a DataDirectory, pages: &'a Pages) -> Result<Self, Error> {
        let (entries, databases) = (HashMap::new(), HashMap::new());
        let mut names = Self {
            directory,
            pages,
            entries,
            databases,
        };
        let global = Folder {
            tablespace: GLOBAL_TABLESPACE,
            database: Oid(0),
        };
        let files = names
            .mapped(global)?
            .into_iter()
            .filter(|(oid, _)| *oid == PG_DATABASE.0);
        for version in names.versions(global, files.map(|(_, file)| file))? {
            let row = FixedRow(&version.data);
            let parse = || -> Result<_, PageError> {
                let encoding = Encoding::from_number(row.u32(ENCODING)?);
                let name = str::from_utf8(row.name()?)
                    .map(str::to_owned)
                    .or_else(|_| name_of(row, &encoding).map(|it| it.0))?;
                Ok((
                    row.oid(0)?,
                    name,
                    encoding,
                    row.oid(directory.version().dattablespace_offset())?,
                ))
            };
            if let Ok((oid, name, encoding, tablespace)) = parse() {
                let mut tablespaces = names
                    .entries
                    .remove(&oid)
                    .map_or(Vec::new(), |entry| entry.2);
                tablespaces.extend((!tablespaces.contains(&tablespace)).then_some(tablespace));
                names.entries.insert(oid, (name, encoding, tablespaces));
            }
        }
        Ok(names)
    }

    fn mapped(&self, folder: Folder) -> Result<Vec<(Oid, u32)>, Error> {
        let maps = self.pages.relation_maps(folder)?;
        Ok((maps
            .iter()
            .filter_map(|map| parse_relation_map(map, self.directory.version())))
        .flatten()
        .collect())
    }

    /// The committed rows that these files have held, in the order of their transactions.
    fn versions(
        &self,
        folder: Folder,
        files: impl Iterator<Item = u32>,
    ) -> Result<Vec<RowVersion>, Error> {
        let (mut all, mut known) = (Vec::new(), HashSet::new());
        for number in files.collect::<HashSet<_>>() {
            let visit = |seen: Option<LogPosition>, page: &Page| {
                for tuple in committed_tuples(page, &**self.directory.transactions()) {
                    if known.insert((tuple.xmin(), tuple.data().to_vec())) {
                        let writer = (!tuple.is_frozen() || seen.is_some()).then(|| tuple.xmin());
                        all.push(RowVersion {
                            writer,
                            seen,
                            data: tuple.data().to_vec(),
                        });
                    }
                }
            };
            (self
                .pages
                .for_each_version(Locator { folder, number }, visit))
            .map_err(|cause| files::failed(&self.directory.places().path_of(folder), cause))?;
        }
        let age = |id: TransactionId| self.directory.transactions().ages(id.0, 0).0;
        all.sort_by_key(|version| (version.writer.map(|id| !age(id)), version.seen));
        Ok(all)
    }

    fn read(&self, oid: Oid) -> Result<Database, Error> {
        let mut database = Database::default();
        let Some((_, encoding, tablespaces)) = self.entries.get(&oid) else {
            return Ok(database);
        };
        for &tablespace in tablespaces {
            let folder = Folder {
                tablespace,
                database: oid,
            };
            let mapped = self.mapped(folder)?;
            database
                .mapped_files
                .extend(mapped.iter().map(|(_, file)| file));
            let files = mapped.into_iter().filter(|(oid, _)| *oid == PG_CLASS.0);
            for version in self.versions(folder, files.map(|(_, file)| file))? {
                if let Ok(class) = self.parse_class(&version, encoding) {
                    database
                        .files
                        .entry(class.oid)
                        .or_default()
                        .insert(class.file);
                    database.classes.entry(class.file).or_default().push(class);
                }
            }
            let files = database.files.get(&PG_NAMESPACE.0).into_iter().flatten();
            for version in self.versions(folder, files.copied())? {
                let row = FixedRow(&version.data);
                database.schemas.extend(
                    row.oid(0)
                        .and_then(|oid| Ok((oid, name_of(row, encoding)?.0))),
                );
            }
        }
        Ok(database)
    }

    fn parse_class(&self, version: &RowVersion, encoding: &Encoding) -> Result<Class, PageError> {
        let (row, relkind) = (
            FixedRow(&version.data),
            self.directory.version().relkind_offset(),
        );
        let (oid, kind) = (row.oid(0)?, RelationKind::from_code(row.byte(relkind)?));
        // `relrewrite` names the table that is being rewritten.
        let is_transient = row.u32((relkind + 13).next_multiple_of(4))? != 0;
        Ok(Class {
            writer: version.writer,
            seen: version.seen,
            oid,
            name: name_of(row, encoding)?.0,
            schema: row.oid(68)?,
            file: row.u32(88)?,
            tablespace: row.oid(92)?,
            is_users_table: !oid.is_builtin()
                && matches!(
                    kind,
                    Some(RelationKind::Table | RelationKind::MaterializedView)
                ),
            is_transient,
        })
    }

    fn load(&mut self, oid: Oid) -> Result<&Database, Error> {
        if !self.databases.contains_key(&oid) {
            self.databases.insert(oid, self.read(oid)?);
        }
        Ok(&self.databases[&oid])
    }

    pub fn database(&self, oid: Oid) -> String {
        (self.entries.get(&oid)).map_or_else(|| oid.to_string(), |entry| entry.0.clone())
    }

    /// Whether the record at `position` changes a user's rows in `file`: not a catalog's, a TOAST table's or a rewrite's.
    pub fn counts_rows(&mut self, file: Locator, position: LogPosition) -> Result<bool, Error> {
        if Oid(file.number).is_builtin() || file.folder.tablespace == GLOBAL_TABLESPACE {
            return Ok(false);
        }
        let database = self.load(file.folder.database)?;
        let Some(classes) = database.classes.get(&file.number) else {
            return Ok(!database.mapped_files.contains(&file.number));
        };
        let was_rewritten_into = classes[0].is_transient && classes[0].seen.is_some();
        let is_in_use =
            |class: &Class| !was_rewritten_into || class.seen.is_none_or(|seen| seen <= position);
        Ok((classes.iter())
            .any(|class| class.is_users_table && !class.is_transient && is_in_use(class)))
    }

    /// The OID, schema and name of the table in `file`, as the transaction with these `ids` left them.
    pub fn table(
        &mut self,
        file: Locator,
        ids: &[TransactionId],
    ) -> Result<(Option<Oid>, TableName), Error> {
        let folder = self
            .directory
            .places()
            .folder(file.folder.tablespace, file.folder.database);
        let database = self.load(file.folder.database)?;
        let mut classes = database
            .classes
            .get(&file.number)
            .into_iter()
            .flatten()
            .filter(|it| !it.is_transient);
        let is_earlier = |class: &&Class| {
            class
                .writer
                .is_none_or(|it| it.precedes(ids[0]) || ids.contains(&it))
        };
        Ok(
            match classes.clone().rfind(is_earlier).or_else(|| classes.next()) {
                Some(class) => {
                    let schema = database.schemas.get(&class.schema).cloned();
                    (
                        Some(class.oid),
                        (
                            Some(schema.unwrap_or_else(|| class.schema.to_string())),
                            class.name.clone(),
                        ),
                    )
                }
                None => (
                    None,
                    (
                        None,
                        folder.join(file.number.to_string()).display().to_string(),
                    ),
                ),
            },
        )
    }

    /// What it means that the transaction with these `ids` has removed `file`, among all those that are `dropped`.
    pub fn event(
        &mut self,
        file: Locator,
        ids: &[TransactionId],
        dropped: &[Locator],
    ) -> Result<Option<ChangeEvent>, Error> {
        let database = self.load(file.folder.database)?;
        let classes = |number: &u32| database.classes.get(number).into_iter().flatten();
        let Some(old) = classes(&file.number).rfind(|it| it.is_users_table && !it.is_transient)
        else {
            return Ok(None);
        };
        let is_own = |class: &&Class| class.writer.is_some_and(|it| ids.contains(&it));
        let remaining = database.files[&old.oid]
            .iter()
            .filter(|&&it| dropped.iter().all(|gone| gone.number != it));
        Ok(
            match remaining
                .flat_map(classes)
                .filter(is_own)
                .find(|it| it.oid == old.oid)
            {
                None => Some(ChangeEvent::Dropped),
                Some(new) if new.tablespace != old.tablespace => None,
                Some(_)
                    if classes(&file.number)
                        .filter(is_own)
                        .any(|it| it.is_transient) =>
                {
                    None
                }
                Some(_) => Some(ChangeEvent::Truncated),
            },
        )
    }
}
