//! How users describe new tables and indexes, and the checks on that.

use access_common::method::IndexOptions;
use access_heap::COLUMNS_MAX;
use catalog::{AccessMethod, Version};

use crate::embedded::column::{Column, KeyKind};
use crate::embedded::relations::{Definition, Settings};
use crate::{Error, names};

/// The most columns of an index, as in PostgreSQL.
const INDEX_COLUMNS_MAX: usize = 32;

/// A table to create. A string of columns converts to one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NewTable {
    columns: String,
    fillfactor: u8,
}

impl From<&str> for NewTable {
    fn from(columns: &str) -> Self {
        Self::new(columns)
    }
}

impl NewTable {
    /// A table with these columns, written as in SQL: `id int8 primary key, name text not null, tags int4[]`.
    ///
    /// After its type a column takes `not null`, `default` and a constant, `unique`, `primary key` and `identity`. A key of
    /// several columns is an item of its own: `primary key (a, b)` or `unique (a, b)`.
    pub fn new(columns: impl Into<String>) -> Self {
        Self {
            columns: columns.into(),
            fillfactor: 100,
        }
    }

    /// Inserts fill pages to this percentage, from 10 to 100, and leave the rest for updates.
    pub fn fillfactor(self, fillfactor: u8) -> Self {
        Self { fillfactor, ..self }
    }

    /// Its columns, its keys and its fillfactor, or what is wrong with them.
    pub(super) fn check(&self) -> Result<(Vec<Column>, Vec<NewIndex>, u8), String> {
        if !(10..=100).contains(&self.fillfactor) {
            return Err("the fillfactor must be from 10 to 100".to_owned());
        }
        let (mut columns, mut keys) = (Vec::new(), Vec::new());
        for item in split_columns(&self.columns) {
            if let Some(key) = parse_key(item) {
                keys.push(key);
            } else {
                let (column, key) = Column::parse(item, columns.len())?;
                keys.extend(key.map(|kind| NewIndex::key(kind, &column.quoted())));
                columns.push(column);
            }
        }
        if !(1..=COLUMNS_MAX).contains(&columns.len()) {
            return Err(format!(
                "a table has at least one column, and at most {COLUMNS_MAX} columns"
            ));
        }
        refuse_repeats(&columns)?;
        let primary: Vec<_> = keys.iter().filter(|it| it.options.is_primary).collect();
        if primary.len() > 1 || columns.iter().filter(|it| it.is_identity).count() > 1 {
            return Err("a table has at most one primary key, and one identity column".to_owned());
        }
        for (name, _) in primary
            .iter()
            .flat_map(|it| names::split_sort_columns(&it.columns))
            .flatten()
        {
            columns
                .iter_mut()
                .filter(|it| names::matches(&name, &it.name))
                .for_each(|it| it.is_not_null = true);
        }
        Ok((columns, keys, self.fillfactor))
    }
}

/// Reads `primary key (a, b)` or `unique (a, b)`.
fn parse_key(item: &str) -> Option<NewIndex> {
    let (words, columns) = item.trim().strip_suffix(')')?.split_once('(')?;
    match Vec::from_iter(words.to_ascii_lowercase().split_whitespace())[..] {
        ["primary", "key"] => Some(NewIndex::key(KeyKind::Primary, columns)),
        ["unique"] => Some(NewIndex::key(KeyKind::Unique, columns)),
        _ => None,
    }
}

/// Splits at the commas outside quotes and parentheses.
fn split_columns(text: &str) -> impl Iterator<Item = &str> {
    let (mut quote, mut depth) = (None, 0);
    text.split(move |character: char| {
        match (character, quote) {
            ('"' | '\'', None) => quote = Some(character),
            (_, Some(open)) if open == character => quote = None,
            ('(', None) => depth += 1,
            (')', None) => depth -= 1,
            _ => {}
        }
        character == ',' && quote.is_none() && depth == 0
    })
}

fn refuse_repeats(columns: &[Column]) -> Result<(), String> {
    let mut seen: hashbrown::HashSet<&str> = hashbrown::HashSet::new();
    match columns.iter().find(|column| !seen.insert(&column.name)) {
        Some(column) => Err(format!("column {} is named twice", column.quoted())),
        None => Ok(()),
    }
}

/// An index to create. Its columns are written as in SQL, with commas between. In a B-tree, `desc` may follow one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct NewIndex {
    method: AccessMethod,
    columns: String,
    options: IndexOptions,
}

impl NewIndex {
    /// A B-tree: for equality, ranges and order.
    pub fn btree(columns: &str) -> Self {
        Self::new(AccessMethod::Btree, columns)
    }

    /// A hash index: for equality on one column, with keys of any size.
    pub fn hash(column: &str) -> Self {
        Self::new(AccessMethod::Hash, column)
    }

    /// A bloom index: small, and for equality on any of many columns.
    pub fn bloom(columns: &str) -> Self {
        Self::new(AccessMethod::Bloom, columns)
    }

    /// A GIN index: for the elements of arrays.
    pub fn gin(columns: &str) -> Self {
        Self::new(AccessMethod::Gin, columns)
    }

    pub(super) fn key(kind: KeyKind, columns: &str) -> Self {
        let mut index = Self::btree(columns).unique();
        index.options.is_primary = kind == KeyKind::Primary;
        index
    }

    fn new(method: AccessMethod, columns: &str) -> Self {
        Self {
            method,
            columns: columns.to_owned(),
            options: IndexOptions::default(),
        }
    }

    /// For a B-tree: no two rows may have the same key, unless it has a NULL.
    pub fn unique(mut self) -> Self {
        self.options.is_unique = true;
        self
    }

    /// For a bloom index: the length of each row's signature. By default 80.
    pub fn signature_bits(mut self, bits: u16) -> Self {
        self.options.signature_bits = Some(bits);
        self
    }

    /// For a bloom index: how many bits a value of each column sets. By default 2.
    pub fn column_bits(mut self, bits: &[u16]) -> Self {
        self.options.column_bits = bits.to_vec();
        self
    }

    /// Its columns and settings on `table`.
    pub(super) fn check(&self, table: &Definition) -> Result<(Vec<Column>, Settings), Error> {
        let names = names::split_sort_columns(&self.columns)?;
        let columns = names
            .iter()
            .map(|(name, _)| table.column_named(name).map(Column::bare))
            .collect::<Result<Vec<_>, _>>()?;
        let descending = (0..names.len()).filter(|&it| names[it].1).collect();
        let settings = self
            .settings(&columns, descending)
            .map_err(|reason| table.refusal(reason))?;
        Ok((columns, settings))
    }

    fn settings(&self, columns: &[Column], descending: Vec<usize>) -> Result<Settings, String> {
        refuse_repeats(columns)?;
        if columns.len() > INDEX_COLUMNS_MAX {
            return Err(format!("an index has at most {INDEX_COLUMNS_MAX} columns"));
        }
        Settings::of_index(
            &self.method,
            columns,
            IndexOptions {
                descending,
                ..self.options.clone()
            },
        )
    }
}

impl Definition {
    /// The column with this name as SQL writes it.
    pub(super) fn column(&self, text: &str) -> Result<&Column, Error> {
        self.column_named(&names::one_column(text)?)
    }

    fn column_named(&self, name: &str) -> Result<&Column, Error> {
        let known = self.live_columns().map(|column| column.name.as_str());
        (self
            .live_columns()
            .find(|column| names::matches(name, &column.name)))
        .ok_or_else(|| names::unknown_column(Version::NEWEST, &self.name(), name, known))
    }
}
