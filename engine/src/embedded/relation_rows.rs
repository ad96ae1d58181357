//! The catalog on disk: an ordinary table with a row for each relation, which makes creating and dropping
//! as atomic as any other change. Its own definition is built in.

use std::sync::atomic::Ordering;

use access_common::method::IndexOptions;
use catalog::{AccessMethod, Oid, RelationEntry, RelationKind};
use storage_bufmgr::FileNumber;
use storage_page::{BlockNumber, PageError};
use types::{ToValue, Type};

use super::column::Column;
use super::outcomes::Counters;
use super::relations::{CATALOG, Definition, Relations, Settings};
use crate::{Error, Query, ReadTransaction, Row, RowBatch, ValueError};

impl Definition {
    /// Adds its row to a batch for the catalog.
    pub fn push_row(&self, batch: &mut RowBatch) -> Result<(), ValueError> {
        let entry: &RelationEntry = &self.entry;
        let (kind, settings): (String, Vec<i32>) = match &self.settings {
            Settings::Heap { fillfactor } => (entry.kind.to_string(), vec![i32::from(*fillfactor)]),
            Settings::Index(method, options) => {
                let uniqueness = i32::from(options.is_unique) + i32::from(options.is_primary);
                let signature = options
                    .signature_bits
                    .iter()
                    .chain(&options.column_bits)
                    .map(|&it| i32::from(it));
                let numbers = (method
                    .properties()
                    .can_be_unique
                    .then_some(uniqueness)
                    .into_iter())
                .chain(options.descending.iter().map(|&it| it as i32))
                .chain(signature);
                (method.name().to_owned(), numbers.collect())
            }
        };
        let values: [&dyn ToValue; 13] = [
            &entry.oid.0,
            &self.file.0,
            &entry.toast.or(entry.indexed_table).map(|oid| oid.0),
            &entry.pages,
            &entry.tuples,
            &entry.schema,
            &entry.name,
            &kind,
            &settings,
            &self.each_column(|column| column.name.clone()),
            &self.each_column(Column::words),
            &self.each_column(|column| column.position as i32),
            &self
                .identity_column()
                .map(|_| self.next_identity.load(Ordering::Relaxed)),
        ];
        batch.push(values)
    }

    fn each_column<T>(&self, describe: impl Fn(&Column) -> T) -> Vec<T> {
        self.columns.iter().map(describe).collect()
    }

    /// `None` if the row makes no sense.
    fn from_row(row: &Row<'_>) -> Option<Self> {
        let number = |column: usize| u32::try_from(row.get::<i64>(column).ok()?).ok();
        let settings: Vec<u16> = (row
            .get::<Vec<i32>>(8)
            .ok()?
            .into_iter()
            .map(|setting| setting.try_into().ok()))
        .collect::<Option<_>>()?;
        let heap = |fillfactor: u16| {
            Some(Settings::Heap {
                fillfactor: fillfactor.try_into().ok()?,
            })
        };
        let (names, types, positions): (Vec<String>, Vec<&str>, Vec<i32>) =
            (row.get(9).ok()?, row.get(10).ok()?, row.get(11).ok()?);
        let to_column = |((name, type_name), position): ((String, &str), i32)| {
            let position = position.try_into().ok()?;
            match type_name {
                // Users cannot ask for an `oid`, but TOAST tables have one.
                "oid" => Some(Column::new(name, Type::Oid, position)),
                words => Some(Column::from_words(name, words, position).ok()?.0),
            }
        };
        let columns: Vec<Column> = names
            .into_iter()
            .zip(types)
            .zip(positions)
            .map(to_column)
            .collect::<Option<_>>()?;
        let (kind, settings) = match (row.get(7).ok()?, settings.as_slice()) {
            ("table", &[fillfactor]) => (RelationKind::Table, heap(fillfactor)?),
            ("toast table", &[fillfactor]) => (RelationKind::ToastTable, heap(fillfactor)?),
            (method, numbers) => (
                RelationKind::Index,
                index_settings(method, &columns, numbers)?,
            ),
        };

        let mut entry: RelationEntry =
            RelationEntry::new(Oid(number(0)?), row.get(5).ok()?, row.get(6).ok()?, kind);
        match kind {
            RelationKind::Index => entry.indexed_table = Some(Oid(number(2)?)),
            _ => entry.toast = number(2).map(Oid),
        }
        (entry.pages, entry.tuples) = (number(3)?, row.get(4).ok()?);

        let mut definition: Self =
            Self::new(entry, columns, settings).moved_to(FileNumber(number(1)?));
        definition.row = Some(row.id());
        if definition.identity_column().is_some() {
            definition
                .next_identity
                .store(row.get(12).ok()?, Ordering::Relaxed);
        }
        let is_placed = |it: &Self| {
            kind == RelationKind::Index
                || it
                    .columns
                    .iter()
                    .map(|column| column.position)
                    .eq(0..it.columns.len())
        };
        Some(definition).filter(|it| !it.columns.is_empty() && is_placed(it))
    }
}

/// A B-tree's numbers say whether it is unique (1) or the primary key (2), and then which of its columns descend. Those
/// of another index describe its signature, if it has one.
fn index_settings(kind: &str, columns: &[Column], numbers: &[u16]) -> Option<Settings> {
    let (method, mut options) = (AccessMethod::named(kind), IndexOptions::default());
    if query::index_method(&method)?.properties().can_be_unique {
        let (&uniqueness, descending) = numbers.split_first()?;
        (options.is_unique, options.is_primary) = (uniqueness > 0, uniqueness == 2);
        options.descending = descending.iter().map(|&it| it.into()).collect();
    } else if let Some((&bits, column_bits)) = numbers.split_first() {
        (options.signature_bits, options.column_bits) = (Some(bits), column_bits.to_vec());
    }
    Settings::of_index(&method, columns, options).ok()
}

impl Relations {
    /// Reads all relations, through a transaction that knows the built-in ones.
    pub fn read(transaction: &ReadTransaction<'_>, counters: &Counters) -> Result<Self, Error> {
        let mut catalog: Self = Self::built_in();
        catalog.schema_version = counters.schema_version;
        let malformed: PageError = PageError::Content("it does not describe a relation");
        let table = transaction.relation_by_oid(CATALOG)?;
        table.scan(&Query::new())?.for_each(|row: Row<'_>| {
            catalog.define(Definition::from_row(&row).ok_or_else(|| row.malformed(malformed))?);
            Ok::<(), Error>(())
        })?;
        if let Some(orphan) = catalog
            .definitions()
            .find(|definition| !catalog.has_all_for(definition))
        {
            let block: BlockNumber = orphan.row.map(|row| row.block).unwrap_or_default();
            let problem: &str = "a relation refers to a table, column or index that is missing";
            return Err(table.failure(table.open_main()?.damage(block, problem)));
        }
        if catalog.stored_count() != counters.relations {
            let problem: &str = "the catalog has lost some of its rows, here or further on";
            return Err(table.failure(table.open_main()?.damage(BlockNumber(0), problem)));
        }
        Ok(catalog)
    }

    fn has_all_for(&self, definition: &Definition) -> bool {
        let has_column = |table: &Definition, key: &Column| {
            table
                .columns
                .get(key.position)
                .is_some_and(|column| column.value_type == key.value_type)
        };
        let has_table = |table: Oid| {
            self.get(table)
                .is_some_and(|table| definition.columns.iter().all(|key| has_column(table, key)))
        };
        let has_toast =
            |toast: Oid| self.get(toast).is_some() && self.indexes_of(toast).count() == 1;
        has_table(definition.entry.indexed_table.unwrap_or(definition.oid()))
            && definition.entry.toast.is_none_or(has_toast)
    }
}
