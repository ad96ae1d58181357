//! How users describe new tables and indexes, and the checks on that.

use access_common::method::IndexOptions;
use access_heap::COLUMNS_MAX;
use catalog::{AccessMethod, Version};
use types::Type;

use crate::embedded::relations::{Column, Definition, Settings, number_columns};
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
    /// A table with these columns, written as in SQL: `id int4, name text, tags int4[]`.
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

    /// Its columns and fillfactor, or what is wrong with them.
    pub(super) fn check(&self) -> Result<(Vec<Column>, u8), String> {
        if !(10..=100).contains(&self.fillfactor) {
            return Err("the fillfactor must be from 10 to 100".to_owned());
        }
        let columns: Vec<(String, Type)> = split_columns(&self.columns)
            .map(parse_column)
            .collect::<Result<_, _>>()?;
        if columns.len() > COLUMNS_MAX {
            return Err(format!("a table has at most {COLUMNS_MAX} columns"));
        }
        let columns: Vec<Column> = number_columns(columns);
        refuse_repeats(&columns)?;
        Ok((columns, self.fillfactor))
    }
}

/// Splits at the commas outside double quotes and parentheses.
fn split_columns(text: &str) -> impl Iterator<Item = &str> {
    let (mut is_quoted, mut depth): (bool, i32) = (false, 0);
    text.split(move |character: char| {
        match character {
            '"' => is_quoted = !is_quoted,
            '(' if !is_quoted => depth += 1,
            ')' if !is_quoted => depth -= 1,
            _ => {}
        }
        character == ',' && !is_quoted && depth == 0
    })
}

fn parse_column(text: &str) -> Result<(String, Type), String> {
    let (name, type_name) = (names::take_identifier(text.trim(), char::is_whitespace))
        .filter(|(_, type_name)| !type_name.is_empty())
        .ok_or_else(|| {
            format!(
                "expected a column's name and type, such as \"id int4\", but found {:?}",
                text.trim()
            )
        })?;
    names::check_new(&name)?;
    let value_type: Type =
        (type_name.trim().parse()).map_err(|error| format!("column {}: {error}", quoted(&name)))?;
    Ok((name, value_type))
}

fn refuse_repeats(columns: &[Column]) -> Result<(), String> {
    let mut seen: hashbrown::HashSet<&str> = hashbrown::HashSet::new();
    match columns.iter().find(|column| !seen.insert(&column.name)) {
        Some(column) => Err(format!("column {} is named twice", quoted(&column.name))),
        None => Ok(()),
    }
}

fn quoted(name: &str) -> String {
    Version::NEWEST.quote_identifier(name)
}

/// An index to create. Its columns are written as in SQL, with commas between.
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
        let names: Vec<String> = names::split_columns(&self.columns)?;
        let columns: Vec<Column> = (names.iter().map(|name| table.column_named(name).cloned()))
            .collect::<Result<_, _>>()?;
        let settings: Settings = self
            .settings(&columns)
            .map_err(|reason| table.refusal(reason))?;
        Ok((columns, settings))
    }

    fn settings(&self, columns: &[Column]) -> Result<Settings, String> {
        refuse_repeats(columns)?;
        if columns.len() > INDEX_COLUMNS_MAX {
            return Err(format!("an index has at most {INDEX_COLUMNS_MAX} columns"));
        }
        Settings::of_index(&self.method, columns, self.options.clone())
    }
}

impl Definition {
    /// The column with this name as SQL writes it.
    pub(super) fn column(&self, text: &str) -> Result<&Column, Error> {
        match names::split_columns(text)?.as_slice() {
            [name] => self.column_named(name),
            _ => Err(Error::Name(format!("{text:?} is not one column"))),
        }
    }

    fn column_named(&self, name: &str) -> Result<&Column, Error> {
        let known = self.columns.iter().map(|column| column.name.as_str());
        (self
            .columns
            .iter()
            .find(|column| names::matches(name, &column.name)))
        .ok_or_else(|| names::unknown_column(Version::NEWEST, &self.name(), name, known))
    }
}
