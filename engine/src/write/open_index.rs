//! An index that is open for changes, whatever its access method.

use std::sync::Arc;

use access_common::RelationFile;
use access_common::write::{FreeSpaceMap, IndexBuilder, IndexValues, IndexWriter, WriteContext};
use catalog::Version;
use storage_bufmgr::Store;
use storage_page::TupleId;
use storage_readstream::Fork;

use super::one_row::Changes;
use super::open_table::{OpenTable, open_main};
use crate::embedded::relations::Definition;
use crate::{Error, Options};

/// A key with this many entries loses the dead ones at once. In a large table its vacuum may be far off.
const ENTRIES_PER_KEY_MAX: usize = 16;

/// How much of a duplicate key's text an error shows.
const KEY_TEXT_BYTES_MAX: usize = 200;

#[derive(Debug)]
pub(super) struct OpenIndex {
    pub definition: Arc<Definition>,
    pub file: RelationFile,
    pub entries: Box<dyn IndexWriter>,
    /// The table's columns that it is on.
    pub columns: Vec<usize>,
}

impl OpenIndex {
    pub fn new(
        store: &Store,
        options: &Options,
        definition: &Arc<Definition>,
    ) -> Result<Self, Error> {
        let file: RelationFile = open_main(store, options, definition)?;
        let map: FreeSpaceMap = FreeSpaceMap::new(store.file(definition.file, Fork::FreeSpace));
        let (writing, chosen) = (definition.settings.writing())
            .ok_or_else(|| definition.refusal("it is not an index"))?;
        let entries = writing.open(file.clone(), map, definition.key_types(), chosen);
        Ok(Self {
            columns: definition
                .columns
                .iter()
                .map(|column| column.position)
                .collect(),
            definition: Arc::clone(definition),
            file,
            entries,
        })
    }

    /// Fills its empty file with the rows of `table`, or with none.
    pub fn build(&self, context: WriteContext<'_>, table: Option<&OpenTable>) -> Result<(), Error> {
        let build = || {
            let rows: u64 =
                table.map_or(Ok(0), |table| table.rows.heap().estimate_rows(context))?;
            let mut builder: Box<dyn IndexBuilder> = self.entries.build(context, rows)?;
            if let Some(table) = table {
                let add = |values: &IndexValues<'_>, row: TupleId| builder.add(values, row);
                table
                    .rows
                    .table()
                    .for_each_entry(context.writer.owner(), &self.columns, add)?;
            }
            builder.finish()
        };
        build().or_else(|cause: access_common::Error| match (cause, table) {
            (access_common::Error::DuplicateKey { row }, Some(table)) => Err(table
                .rows
                .with_values(context, row, &self.columns, |values| self.duplicate(values))
                .map_err(|cause| table.failure(cause))?),
            (cause, _) => Err(self.definition.failure(cause)),
        })
    }

    /// Refuses a key that a live row has.
    pub fn check_unique(
        &self,
        context: WriteContext<'_>,
        table: &OpenTable,
        values: &IndexValues<'_>,
    ) -> Result<(), Error> {
        self.find_live(context, table, values)?
            .map_or(Ok(()), |_| Err(self.duplicate(values)))
    }

    /// If it is unique, the live row with this key.
    pub fn find_live(
        &self,
        context: WriteContext<'_>,
        table: &OpenTable,
        values: &IndexValues<'_>,
    ) -> Result<Option<TupleId>, Error> {
        let (mut roots, heap, failure) =
            (Vec::new(), table.rows.heap(), |cause| table.failure(cause));
        (self.entries.find_conflicts(context, values, &mut roots))
            .map_err(|cause| self.definition.failure(cause))?;
        // Not for each new entry, since an old snapshot may keep them all.
        if roots.len() >= ENTRIES_PER_KEY_MAX && roots.len().is_power_of_two() {
            for &root in &roots {
                if heap.is_gone(context, root).map_err(failure)? {
                    self.remove(context, values, root)?;
                }
            }
        }
        roots
            .iter()
            .rev()
            .find_map(|&root| heap.live_version(context, root).transpose())
            .transpose()
            .map_err(failure)
    }

    pub fn is_on_any(&self, changes: &Changes<'_>) -> bool {
        changes
            .iter()
            .any(|(position, _)| self.columns.contains(position))
    }

    pub fn remove(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        (self.entries.remove(context, values, row)).map_err(|cause| self.definition.failure(cause))
    }

    pub fn add(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        (self.entries.insert(context, values, row)).map_err(|cause| self.definition.failure(cause))
    }

    #[cold]
    pub fn duplicate(&self, values: &IndexValues<'_>) -> Error {
        let (mut names, mut texts): (Vec<String>, Vec<String>) = Default::default();
        for (column, datum) in self.definition.columns.iter().zip(values) {
            let mut text: Vec<u8> = Vec::new();
            // As much as can be printed of a damaged value will do.
            let _ = column
                .value_type
                .write_text(datum.unwrap_or_default(), &mut text);
            if text.len() > KEY_TEXT_BYTES_MAX {
                text.splice(KEY_TEXT_BYTES_MAX.., *b"...");
            }
            names.push(Version::NEWEST.quote_identifier(&column.name));
            texts.push(String::from_utf8_lossy(&text).into_owned());
        }
        Error::DuplicateKey {
            index: self.definition.name(),
            key: format!("({})=({})", names.join(", "), texts.join(", ")),
            row: None,
        }
    }
}
