//! Which objects a dump of a PostgreSQL database needs, and their names.

use std::collections::{BTreeMap, BTreeSet};

use catalog::{CatalogRow, NameKind, ObjectNames, Oid, Server, TypeResolver, Version};
use engine::{Definitions, Error, ReadTransaction, Relation};

use super::DumpOptions;
use super::catalogs::*;
use super::script::{Script, literal};

pub(super) type Sql = Result<String, Missing>;

/// The script sets an empty path, which leaves this.
const SEARCH_PATH: &[&str] = &["pg_catalog"];
const PG_CATALOG: Oid = Oid(11);

/// How deeply definitions may need each other.
const DEPTH_MAX: usize = 200;

pub(super) struct Planner<'a, 'db> {
    pub snapshot: &'db ReadTransaction<'db>,
    pub catalogs: &'a Catalogs,
    pub definitions: &'a Definitions,
    pub options: &'a DumpOptions,
    pub version: Version,
    pub types: TypeResolver<'db>,
    /// The relations whose rows are dumped.
    pub chosen: BTreeSet<Oid>,
    /// For each table, the rows of `pg_depend` of the sequences that it owns.
    pub sequences: BTreeMap<Oid, Vec<&'a CatalogRow>>,
    /// The columns that are left out.
    pub lost_columns: BTreeSet<(Oid, i64)>,
    /// The tables that have been defined, in that order.
    pub tables: Vec<Oid>,
    pub script: Script<'db>,
    names: ObjectNames<'db>,
    outcomes: BTreeMap<(Oid, Oid), Result<(), Missing>>,
    depth: usize,
}

/// `relations` are those that are dumped, and whether they stand for the whole database.
pub(super) fn plan<'db>(
    snapshot: &'db ReadTransaction<'db>,
    server: &'db dyn Server,
    (relations, is_whole): (&[Relation<'db>], bool),
    definitions: &Definitions,
    options: &DumpOptions,
) -> Result<Script<'db>, Error> {
    let (database, failure) = (snapshot.catalog().database(), |cause| {
        snapshot.failure(cause)
    });
    let catalogs = &Catalogs::read(server).map_err(failure)?;
    let mut sequences = BTreeMap::<_, Vec<_>>::new();
    for sequence in catalogs.every("pg_sequence") {
        let owners = catalogs
            .dependencies(RELATION, sequence.oid("seqrelid"))
            .filter(|it| it.number("refobjsubid") > 0);
        owners.for_each(|row| sequences.entry(row.oid("refobjid")).or_default().push(row));
    }
    let mut planner = Planner {
        snapshot,
        catalogs,
        definitions,
        options,
        version: database.version,
        types: server.types(SEARCH_PATH).map_err(failure)?,
        chosen: relations.iter().map(|it| it.entry().oid).collect(),
        sequences,
        lost_columns: BTreeSet::new(),
        tables: Vec::new(),
        script: Script::default(),
        names: ObjectNames::new(server, database.version, SEARCH_PATH),
        outcomes: BTreeMap::new(),
        depth: 0,
    };
    if is_whole {
        planner.define_all_but_relations();
    }
    for relation in relations {
        let defined = planner.need(RELATION, relation.entry().oid);
        planner.or_omit(defined, || relation.name());
    }
    // A key may need another table, which then has keys of its own.
    let mut done = 0;
    while let Some(&table) = planner.tables.get(done) {
        planner.define_indexes_and_keys(table);
        done += 1;
    }
    planner.name_what_is_left_out(is_whole);

    let mut script = planner.script;
    let mut statements = script.before.iter().chain(script.after.values().flatten());
    if !database.encoding.is_utf8() && statements.any(|it| it.contains(char::REPLACEMENT_CHARACTER))
    {
        let encoding = &database.encoding;
        script.omit(format!("characters of names and constants that cannot be converted from {encoding}; U+FFFD stands for them"), true);
    }
    Ok(script)
}

impl Planner<'_, '_> {
    fn define_all_but_relations(&mut self) {
        let catalogs = self.catalogs;
        let oids_in = |catalog| catalogs.every(catalog).map(|row| row.oid("oid"));
        // Those of relations and of arrays come with their owners.
        let is_own_type = |row: &&CatalogRow| {
            let is_free = catalogs
                .one("pg_class", row.oid("typrelid"))
                .ok()
                .is_none_or(|it| it.letter("relkind") == 'c');
            is_free
                && row.oid("typoutput") != catalog::ARRAY_OUT
                && !self.is_temporary(row.oid("typnamespace"))
        };
        let objects: Vec<_> = (oids_in("pg_namespace")
            .filter(|&it| !self.is_temporary(it))
            .map(|it| (SCHEMA, NameKind::Schema, it)))
        .chain(oids_in("pg_extension").map(|it| (EXTENSION, NameKind::Schema, it)))
        .chain(oids_in("pg_collation").map(|it| (COLLATION, NameKind::Collation, it)))
        .chain(
            catalogs
                .every("pg_type")
                .filter(is_own_type)
                .map(|row| (TYPE, NameKind::Type, row.oid("oid"))),
        )
        .collect();
        for (class, kind, oid) in objects {
            if let Err(Missing(reason)) = self.need(class, oid) {
                self.script
                    .omit(format!("{}: {reason}", self.shown(kind, oid)), false);
            }
        }
    }

    pub fn is_temporary(&self, schema: Oid) -> bool {
        let name = self.shown(NameKind::Schema, schema);
        name.starts_with("pg_temp_") || name.starts_with("pg_toast_temp_")
    }

    /// Defines an object, unless the script has it or a new database does.
    pub fn need(&mut self, class: Oid, oid: Oid) -> Result<(), Missing> {
        if oid.is_builtin() {
            return Ok(());
        }
        if let Some(outcome) = self.outcomes.get(&(class, oid)) {
            return outcome.clone();
        }
        // A table's defaults may name the table.
        self.outcomes.insert((class, oid), Ok(()));
        self.depth += 1;
        let lack = |kind: &str, name: String| Err(Missing(format!("it needs the {kind} {name}")));
        let outcome = match (class, self.catalogs.extension_of(class, oid)) {
            _ if self.depth > DEPTH_MAX => {
                Err(Missing("its definition nests too deeply".to_owned()))
            }
            (_, Some(extension)) => self.need(EXTENSION, extension),
            (SCHEMA, _) => self.define_schema(oid),
            (EXTENSION, _) => self.define_extension(oid),
            (COLLATION, _) => self.define_collation(oid),
            (TYPE, _) => self.define_type(oid),
            (RELATION, _) => self.define_relation(oid),
            // A range type brings its own constructors.
            (FUNCTION, _)
                if let Some(owner) = self
                    .catalogs
                    .dependencies(class, oid)
                    .find(|it| it.letter("deptype") == 'i') =>
            {
                self.need(owner.oid("refclassid"), owner.oid("refobjid"))
            }
            (FUNCTION, _) => lack("function", self.shown(NameKind::Signature, oid)),
            (OPERATOR, _) => lack("operator", self.shown(NameKind::OperatorSignature, oid)),
            (SEARCH_CONFIGURATION, _) => lack(
                "text search configuration",
                self.shown(NameKind::SearchConfiguration, oid),
            ),
            (SEARCH_DICTIONARY, _) => lack(
                "text search dictionary",
                self.shown(NameKind::SearchDictionary, oid),
            ),
            _ => lack("operator class or access method", format!("with OID {oid}")),
        };
        self.depth -= 1;
        self.outcomes.insert((class, oid), outcome.clone());
        outcome
    }

    /// The value, or `None` once the script says that a table lacks `what`.
    pub fn or_omit<T>(
        &mut self,
        outcome: Result<T, Missing>,
        what: impl FnOnce() -> String,
    ) -> Option<T> {
        outcome
            .map_err(|Missing(reason)| self.script.omit(format!("{}: {reason}", what()), true))
            .ok()
    }

    /// An object's name, whether or not the script has it.
    pub fn spelled(&self, kind: NameKind, oid: Oid) -> Sql {
        let names = self
            .names
            .all(kind)
            .map_err(|error| Missing(error.to_string()))?;
        (names.get(&oid).cloned())
            .ok_or_else(|| Missing(format!("{} has no row for {oid}", kind.catalog().0)))
    }

    /// The same for a message.
    pub fn shown(&self, kind: NameKind, oid: Oid) -> String {
        self.spelled(kind, oid).unwrap_or_else(|_| oid.to_string())
    }

    pub fn quoted(&self, row: &CatalogRow, column: &str) -> String {
        self.version.quote_identifier(&row.text(column))
    }

    /// `name`, after its schema unless that is on the path.
    fn qualified(&self, schema: Oid, name: String) -> Sql {
        Ok(if schema == PG_CATALOG {
            name
        } else {
            format!("{}.{name}", self.spelled(NameKind::Schema, schema)?)
        })
    }

    pub fn function(&mut self, oid: Oid) -> Sql {
        self.need(FUNCTION, oid)?;
        let row = self.catalogs.one("pg_proc", oid)?;
        self.qualified(row.oid("pronamespace"), self.quoted(row, "proname"))
    }

    pub fn operator(&mut self, oid: Oid) -> Sql {
        self.need(OPERATOR, oid)?;
        let row = self.catalogs.one("pg_operator", oid)?;
        let name = self.qualified(row.oid("oprnamespace"), row.text("oprname"))?;
        Ok(if row.oid("oprnamespace") == PG_CATALOG {
            name
        } else {
            format!("OPERATOR({name})")
        })
    }

    pub fn operator_class(&mut self, oid: Oid) -> Sql {
        self.need(OPERATOR_CLASS, oid)?;
        let row = self.catalogs.one("pg_opclass", oid)?;
        self.qualified(row.oid("opcnamespace"), self.quoted(row, "opcname"))
    }

    pub fn access_method(&mut self, oid: Oid) -> Sql {
        self.need(ACCESS_METHOD, oid)?;
        Ok(self.quoted(self.catalogs.one("pg_am", oid)?, "amname"))
    }

    pub fn collation(&mut self, oid: Oid) -> Sql {
        self.need(COLLATION, oid)?;
        self.spelled(NameKind::Collation, oid)
    }

    /// ` COLLATE name`, unless that goes without saying.
    pub fn collate(&mut self, collation: Oid, implied: Oid) -> Sql {
        match collation == implied || collation == Oid(0) {
            true => Ok(String::new()),
            false => Ok(format!(" COLLATE {}", self.collation(collation)?)),
        }
    }

    pub fn column(&self, table: Oid, number: i64) -> Sql {
        let name = self.quoted(self.catalogs.column(table, number)?, "attname");
        match self.lost_columns.contains(&(table, number)) {
            true => Err(Missing(format!("it needs the column {name}"))),
            false => Ok(name),
        }
    }

    /// Storage parameters, which are stored as `name=value`.
    pub fn parameters(&self, row: &CatalogRow, column: &str, prefix: &str) -> Vec<String> {
        let spell = |option: String| {
            let (name, value) = option.split_once('=').unwrap_or((&option, ""));
            format!(
                "{prefix}{} = {}",
                self.version.quote_identifier(name),
                literal(value)
            )
        };
        row.texts(column).into_iter().map(spell).collect()
    }

    /// The statement that restores the comment on an object or one of its columns, which SQL calls `what`.
    pub fn comment(&self, (class, oid, column): (Oid, Oid, i64), what: &str) -> Option<String> {
        let is_its =
            |it: &&CatalogRow| it.oid("classoid") == class && it.number("objsubid") == column;
        let row = self
            .catalogs
            .all("pg_description", oid)
            .iter()
            .find(is_its)?;
        Some(format!(
            "COMMENT ON {what} IS {}",
            literal(&row.text("description"))
        ))
    }

    /// Adds `CREATE KIND name...`, and the object's comment.
    pub fn create(&mut self, (class, oid): (Oid, Oid), kind: &str, name: &str, rest: &str) {
        self.script
            .before
            .push(format!("CREATE {kind} {name}{rest}"));
        let kind = kind
            .trim_start_matches("UNLOGGED ")
            .trim_end_matches(" IF NOT EXISTS");
        self.script
            .before
            .extend(self.comment((class, oid, 0), &format!("{kind} {name}")));
    }
}
