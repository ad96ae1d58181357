//! The relations of a Millrace database, in memory.
//!
//! A catalog is never changed once a snapshot has it. So a snapshot keeps the tables, indexes and files of
//! its own moment, whatever is created, dropped or rebuilt later.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use access_common::method::{IndexMethod, IndexOptions, IndexWriting};
use access_heap::Activity;
use catalog::{AccessMethod, Memo, Oid, RelationEntry, RelationKind, Version};
use parking_lot::Mutex;
use rpds::{RedBlackTreeMapSync, RedBlackTreeSetSync};
use storage_bufmgr::FileNumber;
use storage_page::TupleId;
use storage_readstream::{Error as StorageError, FileError};
use types::{Length, Type};

use super::column::{Column, number_columns};
use crate::{DirectoryState, Error, ErrorClass};

/// The table that holds the catalog.
pub(crate) const CATALOG: Oid = Oid(1);

/// With its TOAST table and that one's index.
const BUILT_IN_COUNT: usize = 3;

const TOAST_SCHEMA: &str = "pg_toast";

/// One table, TOAST table or index.
#[derive(Clone, Debug)]
pub(crate) struct Definition {
    /// In the terms in which a PostgreSQL directory describes its relations.
    pub entry: RelationEntry,
    pub file: FileNumber,
    /// A table's columns, dropped ones included, or those of its table that an index is on.
    pub columns: Vec<Column>,
    pub settings: Settings,
    /// Where it is stored. The built-in relations are not.
    pub row: Option<TupleId>,
    /// Whoever reads its files holds a clone of the inner value.
    pub readers: Arc<Mutex<Arc<()>>>,
    /// What has become of a heap's tuples since a vacuum was last due.
    pub activity: Arc<Activity>,
    /// The next value of a table's identity column. No rollback takes it back.
    pub next_identity: Arc<AtomicI64>,
}

/// What is particular to tables, and to indexes.
#[derive(Clone, Debug)]
pub(crate) enum Settings {
    Heap { fillfactor: u8 },
    Index(&'static dyn IndexMethod, IndexOptions),
}

impl Settings {
    /// Those of an index on `columns`, or why there can be none like that.
    pub fn of_index(
        method: &AccessMethod,
        columns: &[Column],
        options: IndexOptions,
    ) -> Result<Self, String> {
        let (method, writing) = (query::index_method(method)
            .and_then(|it| Some((it, it.writing()?))))
        .ok_or_else(|| format!("a {method} index cannot be built"))?;
        if !options.descending.is_empty() && !method.properties().is_ordered {
            return Err("only a B-tree has an order".to_owned());
        }
        if options.is_unique && !method.properties().can_be_unique {
            return Err("only a B-tree can be unique".to_owned());
        }
        let columns: Vec<_> = (columns.iter())
            .map(|it| (Version::NEWEST.quote_identifier(&it.name), &it.value_type))
            .collect();
        Ok(Self::Index(method, writing.complete(&columns, options)?))
    }

    /// How an index is written.
    pub fn writing(&self) -> Option<(&'static dyn IndexWriting, &IndexOptions)> {
        match self {
            Self::Heap { .. } => None,
            Self::Index(method, options) => Some((method.writing()?, options)),
        }
    }

    fn method(&self) -> AccessMethod {
        match self {
            Self::Heap { .. } => AccessMethod::Heap,
            Self::Index(method, _) => AccessMethod::named(method.name()),
        }
    }
}

impl Definition {
    /// A relation whose files are named after its OID.
    pub fn new(mut entry: RelationEntry, columns: Vec<Column>, settings: Settings) -> Self {
        entry.access_method = Some(settings.method());
        let file: FileNumber = FileNumber(entry.oid.0);
        let unplaced: Self = Self {
            entry,
            file,
            columns,
            settings,
            row: None,
            readers: Arc::default(),
            activity: Arc::default(),
            next_identity: Arc::new(AtomicI64::new(1)),
        };
        unplaced.moved_to(file)
    }

    /// The same relation in other files.
    pub fn moved_to(mut self, file: FileNumber) -> Self {
        self.entry.path = Some(file.path());
        Self {
            file,
            readers: Arc::default(),
            activity: Arc::default(),
            ..self
        }
    }

    /// A table, and if it can have long values, its TOAST table and that one's index. They take the
    /// next two OIDs.
    pub fn table_family(
        oid: Oid,
        (schema, name): (String, String),
        columns: Vec<Column>,
        fillfactor: u8,
    ) -> Vec<Self> {
        let entry: RelationEntry = RelationEntry::new(oid, schema, name, RelationKind::Table);
        let mut table: Self = Self::new(entry, columns, Settings::Heap { fillfactor });
        let toast = table.add_toast();
        std::iter::once(table).chain(toast).collect()
    }

    /// The TOAST table that this table needs and lacks, if it does, and that one's index.
    pub fn add_toast(&mut self) -> Vec<Self> {
        let can_be_long = |column: &Column| column.value_type.layout().length == Length::Varlena;
        if self.entry.toast.is_some() || !self.columns.iter().any(can_be_long) {
            return Vec::new();
        }
        let oid = self.oid();
        let name: String = format!("pg_toast_{oid}");
        let chunk: Vec<Column> = number_columns([
            ("chunk_id", Type::Oid),
            ("chunk_seq", Type::Int4),
            ("chunk_data", Type::Bytea),
        ]);
        let entry: RelationEntry = RelationEntry::new(
            Oid(oid.0 + 1),
            TOAST_SCHEMA.to_owned(),
            name.clone(),
            RelationKind::ToastTable,
        );
        let toast: Self = Self::new(entry, chunk, Settings::Heap { fillfactor: 100 });
        let key: Vec<Column> = toast.columns[..2].to_vec();
        let unique = IndexOptions {
            is_unique: true,
            ..IndexOptions::default()
        };
        let settings = Settings::Index(&access_nbtree::Btree, unique);
        let index = toast.index(Oid(oid.0 + 2), name + "_index", key, settings);
        self.entry.toast = Some(toast.oid());
        vec![toast, index]
    }

    /// An index of this table.
    pub fn index(&self, oid: Oid, name: String, columns: Vec<Column>, settings: Settings) -> Self {
        let mut entry: RelationEntry =
            RelationEntry::new(oid, self.entry.schema.clone(), name, RelationKind::Index);
        entry.indexed_table = Some(self.oid());
        Self::new(entry, columns, settings)
    }

    pub fn oid(&self) -> Oid {
        self.entry.oid
    }

    /// A table's columns without the dropped ones.
    pub fn live_columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.columns.iter().filter(|column| !column.is_dropped())
    }

    pub fn identity_column(&self) -> Option<&Column> {
        self.columns.iter().find(|column| column.is_identity)
    }

    pub fn is_primary_key(&self) -> bool {
        matches!(&self.settings, Settings::Index(_, options) if options.is_primary)
    }

    /// The types of an index's keys.
    pub fn key_types(&self) -> Vec<Type> {
        let writing = self.settings.writing();
        (self.columns.iter())
            .filter_map(|column| Some(writing?.0.key_type(&column.value_type)))
            .collect()
    }

    pub fn name(&self) -> String {
        Version::NEWEST.qualify(&self.entry.schema, &self.entry.name)
    }

    pub fn refusal(&self, reason: impl ToString) -> Error {
        Error::Refused {
            relation: self.name(),
            reason: reason.to_string(),
            remedy: None,
        }
    }

    /// Names this relation in an error.
    #[cold]
    pub fn failure(&self, cause: access_common::Error) -> Error {
        use access_common::Error::{KeyTooLarge, RowTooLarge};
        match cause {
            KeyTooLarge { .. } | RowTooLarge { .. } => Error::TooLarge {
                relation: self.name(),
                reason: cause.to_string(),
                row: None,
            },
            // Making room for this relation's page may have meant writing another's.
            _ if is_failure_to_write(&cause) => cause.into(),
            _ => Error::Relation {
                relation: self.name(),
                class: ErrorClass::of(&cause, DirectoryState::Consistent),
                cause: Box::new(cause),
            },
        }
    }
}

fn is_failure_to_write(cause: &access_common::Error) -> bool {
    match cause {
        access_common::Error::Storage(StorageError::File(error)) => {
            matches!(**error, FileError::Write { .. })
        }
        _ => matches!(cause, access_common::Error::Storage(StorageError::Log(_))),
    }
}

/// Its clones share their structure, so one is cheap however many relations there are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Relations {
    by_name: RedBlackTreeMapSync<(String, String), Arc<Definition>>,
    by_oid: RedBlackTreeMapSync<Oid, Arc<Definition>>,
    /// Pairs of a table and one of its indexes.
    indexes: RedBlackTreeSetSync<(Oid, Oid)>,
    /// The application's own number.
    pub schema_version: u64,
    pub memo: Arc<Memo>,
}

impl Relations {
    /// Just the catalog's own relations.
    pub fn built_in() -> Self {
        let name: (String, String) = ("pg_catalog".to_owned(), "millrace_relations".to_owned());
        let mut catalog: Self = Self::default();
        for definition in Definition::table_family(CATALOG, name, catalog_columns(), 100) {
            catalog.define(definition);
        }
        catalog
    }

    /// Adds a relation, or replaces the one with its OID.
    pub fn define(&mut self, definition: Definition) {
        let definition: Arc<Definition> = Arc::new(definition);
        let old = self.get(definition.oid()).cloned();
        self.undefine(&old.as_ref().unwrap_or(&definition).entry);
        let entry: &RelationEntry = &definition.entry;
        self.by_name.insert_mut(
            (entry.schema.clone(), entry.name.clone()),
            Arc::clone(&definition),
        );
        self.by_oid.insert_mut(entry.oid, Arc::clone(&definition));
        if let Some(table) = entry.indexed_table {
            self.indexes.insert_mut((table, entry.oid));
        }
    }

    pub fn undefine(&mut self, entry: &RelationEntry) {
        self.memo = Arc::default();
        self.by_name
            .remove_mut(&(entry.schema.clone(), entry.name.clone()));
        self.by_oid.remove_mut(&entry.oid);
        if let Some(table) = entry.indexed_table {
            self.indexes.remove_mut(&(table, entry.oid));
        }
    }

    /// Ordered by schema and name.
    pub fn definitions(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.by_name.values()
    }

    /// How many of its relations are not built in.
    pub fn stored_count(&self) -> u64 {
        (self.by_oid.size() - BUILT_IN_COUNT) as u64
    }

    pub fn get(&self, oid: Oid) -> Option<&Arc<Definition>> {
        self.by_oid.get(&oid)
    }

    pub fn named(&self, schema_and_name: &(String, String)) -> Option<&Arc<Definition>> {
        self.by_name.get(schema_and_name)
    }

    /// A table's indexes, oldest first.
    pub fn indexes_of(&self, table: Oid) -> impl Iterator<Item = &Arc<Definition>> {
        let pairs = self.indexes.range((table, Oid(0))..=(table, Oid(u32::MAX)));
        pairs.filter_map(|(_, index)| self.get(*index))
    }

    /// A relation and all that belongs to it: its indexes, its TOAST table, and that one's index.
    pub fn family_of(&self, definition: &Arc<Definition>) -> Vec<Arc<Definition>> {
        let toast: Option<&Arc<Definition>> =
            definition.entry.toast.and_then(|toast| self.get(toast));
        let mut family: Vec<Arc<Definition>> = Vec::new();
        for member in std::iter::once(definition).chain(toast) {
            family.push(Arc::clone(member));
            family.extend(self.indexes_of(member.oid()).cloned());
        }
        family
    }
}

/// Those of the table that holds the catalog.
fn catalog_columns() -> Vec<Column> {
    let array = |element: Type| Type::Array(Box::new(element));
    number_columns([
        ("oid", Type::Int8),
        ("file", Type::Int8),
        // A table's TOAST table, or an index's table.
        ("related", Type::Int8),
        ("pages", Type::Int8),
        ("tuples", Type::Float4),
        ("schema", Type::Text),
        ("name", Type::Text),
        // `table`, `toast table`, or an index's method.
        ("kind", Type::Text),
        // A heap's fillfactor; whether a B-tree is unique, and its descending columns; a bloom index's bits in all and by column.
        ("settings", array(Type::Int4)),
        ("column_names", array(Type::Text)),
        ("column_types", array(Type::Text)),
        ("column_positions", array(Type::Int4)),
        // It comes last, so that a commit can overwrite it in place.
        ("next_identity", Type::Int8),
    ])
}
