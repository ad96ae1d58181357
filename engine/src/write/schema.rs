//! Creating, finding and dropping relations.

use std::rc::Rc;
use std::sync::Arc;

use access_common::write::WriteContext;
use catalog::{Oid, RelationKind};
use storage_bufmgr::{Store, Writer};

use super::open_index::OpenIndex;
use super::open_table::OpenTable;
use super::statement::Statement;
use super::{NewIndex, NewTable, Table, WriteTransaction};
use crate::embedded::column::Column;
use crate::embedded::relations::{Definition, Relations, Settings};
use crate::{Error, Options, ReadTransaction, Relation, names};

/// A table, its TOAST table and that one's index.
const OIDS_PER_TABLE: u32 = 3;

/// It leaves room in a name for an ending and a number.
const NAME_STEM_BYTES_MAX: usize = 52;

impl WriteTransaction<'_> {
    /// Creates a table. Its name is written as in SQL, and is in `public` unless it has a schema.
    pub fn create_table(&self, name: &str, table: impl Into<NewTable>) -> Result<Table<'_>, Error> {
        let name: (String, String) = self.unused_name(name, None)?;
        let (columns, keys, fillfactor) =
            table.into().check().map_err(|reason| Error::Refused {
                relation: catalog::Version::NEWEST.qualify(&name.0, &name.1),
                reason,
                remedy: None,
            })?;

        let mut statement: Statement<'_> = Statement::begin(self)?;
        let oid: Oid = Oid(statement.take_numbers(OIDS_PER_TABLE)?);
        let mut family = Definition::table_family(oid, name, columns, fillfactor);
        for key in keys {
            let (columns, settings) = key.check(&family[0])?;
            let name = self.key_name(&family, &columns, &settings);
            family.push(family[0].index(Oid(statement.take_numbers(1)?), name, columns, settings));
        }
        let created: Table<'_> = Table::new(self, Arc::new(family[0].clone()));
        for definition in family {
            statement.create_empty(&definition)?;
            statement.define(definition)?;
        }
        statement.finish();
        Ok(created)
    }

    /// As in PostgreSQL: `orders_pkey` or `orders_item_key`, with a number if that is taken. `family` starts with the table.
    fn key_name(&self, family: &[Definition], columns: &[Column], settings: &Settings) -> String {
        let (table, catalog) = (&family[0].entry, self.catalog());
        let (stem, ending) = match settings {
            Settings::Index(_, options) if options.is_primary => (table.name.clone(), "pkey"),
            _ => (
                columns
                    .iter()
                    .fold(table.name.clone(), |stem, it| format!("{stem}_{}", it.name)),
                "key",
            ),
        };
        let stem = &stem[..stem.floor_char_boundary(NAME_STEM_BYTES_MAX)];
        let mut names = (0..).map(|number| {
            format!(
                "{stem}_{ending}{}",
                if number == 0 {
                    String::new()
                } else {
                    number.to_string()
                }
            )
        });
        let is_free = |name: &String| {
            family.iter().all(|it| it.entry.name != *name)
                && catalog
                    .named(&(table.schema.clone(), name.clone()))
                    .is_none()
        };
        names.find(is_free).expect("the numbers never end")
    }

    /// Builds an index on the table with the name `on`. It is in that table's schema.
    pub fn create_index(&self, name: &str, on: &str, index: NewIndex) -> Result<(), Error> {
        let table: Rc<OpenTable> = self.open_table(self.find_table(on)?.oid())?;
        let (_, name) = self.unused_name(name, Some(&table.definition.entry.schema))?;
        let (columns, settings) = index.check(&table.definition)?;

        let mut statement: Statement<'_> = Statement::begin(self)?;
        let definition: Definition =
            (table.definition).index(Oid(statement.take_numbers(1)?), name, columns, settings);
        statement.create_file(&definition)?;
        (self.open_index(&Arc::new(definition.clone()))?).build(statement.context, Some(&table))?;
        statement.define(definition)?;
        statement.finish();
        Ok(())
    }

    /// The table with this name, to change.
    pub fn table(&self, name: &str) -> Result<Table<'_>, Error> {
        Ok(Table::new(self, self.find_table(name)?))
    }

    /// Drops an index, or a table with its indexes. Snapshots that are open can still read it.
    pub fn drop_relation(&self, name: &str) -> Result<(), Error> {
        let definition: Arc<Definition> = self.find(name)?;
        let family: Vec<Arc<Definition>> = self.catalog().family_of(&definition);
        let mut statement: Statement<'_> = Statement::begin(self)?;
        family
            .iter()
            .try_for_each(|member| statement.undefine(member))?;
        statement.finish();
        Ok(())
    }

    pub(super) fn find_table(&self, name: &str) -> Result<Arc<Definition>, Error> {
        let definition: Arc<Definition> = self.find(name)?;
        match definition.entry.kind {
            RelationKind::Table => Ok(definition),
            _ => Err(definition.refusal("it is an index, not a table")),
        }
    }

    /// A relation that a user has made.
    pub(super) fn find(&self, name: &str) -> Result<Arc<Definition>, Error> {
        let now: ReadTransaction<'_> = self.peek();
        let relation: Relation<'_> = now.relation(name)?;
        (self.catalog().get(relation.entry().oid).cloned())
            .filter(|_| !relation.is_system())
            .ok_or_else(|| {
                relation
                    .refusal("it is the database's own, and cannot be changed directly".to_owned())
            })
    }

    /// The schema and name for a new relation, which must be in `schema` if that is given.
    pub(super) fn unused_name(
        &self,
        text: &str,
        schema: Option<&str>,
    ) -> Result<(String, String), Error> {
        let refuse = |problem: &str| {
            let text: String = names::shown(text);
            Error::Name(format!("{text:?} cannot name a new relation: {problem}"))
        };
        let mut parts: Vec<String> = names::split_identifiers(text, '.').unwrap_or_default();
        let name: (String, String) = match (parts.pop(), parts.pop(), parts.pop()) {
            (Some(name), given, None) => (
                given.unwrap_or_else(|| schema.unwrap_or("public").to_owned()),
                name,
            ),
            _ => return Err(refuse("expected NAME or SCHEMA.NAME")),
        };
        (names::check_new(&name.0).and(names::check_new(&name.1)))
            .map_err(|problem| refuse(&problem))?;
        if name.0.starts_with("pg_") || name.0 == "information_schema" {
            return Err(refuse("that schema is reserved"));
        }
        if schema.is_some_and(|schema| schema != name.0) {
            return Err(refuse(
                "an index is in the schema of its table, and a renamed relation in its own",
            ));
        }
        match self.catalog().named(&name) {
            Some(existing) => Err(Error::AlreadyExists {
                relation: existing.name(),
            }),
            None => Ok(name),
        }
    }
}

impl Statement<'_> {
    /// Makes the files of a relation with no rows.
    pub fn create_empty(&mut self, definition: &Definition) -> Result<(), Error> {
        self.create_file(definition)?;
        format_if_index(
            self.context,
            self.transaction.database.options(),
            definition,
        )
    }
}

/// Even an empty index has a metapage.
fn format_if_index(
    context: WriteContext<'_>,
    options: &Options,
    definition: &Definition,
) -> Result<(), Error> {
    match definition.entry.kind {
        RelationKind::Index => OpenIndex::new(
            context.writer.store(),
            options,
            &Arc::new(definition.clone()),
        )?
        .build(context, None),
        _ => Ok(()),
    }
}

/// Makes the files of a new database's catalog.
pub(crate) fn create_built_in(store: &Store, options: &Options) -> Result<(), Error> {
    let writer: Writer<'_> = store.writer();
    let context = WriteContext::new(&writer);
    Relations::built_in()
        .definitions()
        .try_for_each(|definition| {
            writer.create(definition.file)?;
            format_if_index(context, options, definition)
        })
}
