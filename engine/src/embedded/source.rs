//! A snapshot as a catalog, which is how `query` reads it.

use std::sync::Arc;

use access_common::{BlockNumber, Fork, ReadOptions, RelationFile, TransactionStatus};
use catalog::{
    Catalog, Column, DatabaseEntry, Description, Descriptions, DirectoryState, Entries, Error,
    IndexDefinition, Oid, RelationEntry, RelationFiles, WritePause,
};

use super::relations::{Definition, Settings};
use super::snapshot::Snapshot;

impl Catalog for Snapshot<'_> {
    fn database(&self) -> &DatabaseEntry {
        &self.embedded.entry
    }

    fn relations(&self) -> Entries<'_> {
        Box::new(self.catalog.definitions().map(|found| &found.entry))
    }

    fn relation(&self, oid: Oid) -> Option<&RelationEntry> {
        Some(&self.catalog.get(oid)?.entry)
    }

    fn relation_named(&self, schema: &str, name: &str) -> Option<&RelationEntry> {
        Some(&(self.catalog.named(&(schema.to_owned(), name.to_owned()))?).entry)
    }

    fn indexes_of(&self, table: Oid) -> Entries<'_> {
        Box::new(self.catalog.indexes_of(table).map(|found| &found.entry))
    }

    fn describe(&self, relations: &[&RelationEntry]) -> Result<Descriptions, Error> {
        let found = relations.iter().filter_map(|it| self.catalog.get(it.oid));
        Ok(found.map(|it| (it.oid(), Ok(describe(it)))).collect())
    }
}

fn describe(definition: &Definition) -> Description {
    let (mut description, columns) = (Description::default(), definition.columns.iter());
    match &definition.settings {
        Settings::Heap { fillfactor } => {
            description.options.fillfactor = Some(*fillfactor);
            description.columns =
                (columns.map(|it| Column::new(it.name.clone(), it.value_type.clone()))).collect();
        }
        Settings::Index(_, options) => {
            description.options.length = options.signature_bits;
            let keys = columns.map(|it| it.position).zip(definition.key_types());
            description.index = Some(IndexDefinition::new(keys, options.is_unique));
        }
    }
    description
}

impl RelationFiles for Snapshot<'_> {
    fn open(
        &self,
        relation: &RelationEntry,
        fork: Fork,
        options: ReadOptions,
    ) -> Result<Option<RelationFile>, Error> {
        let Some(definition) = self.catalog.get(relation.oid) else {
            return Ok(None);
        };
        let open = || match fork {
            Fork::Main => self.embedded.open_main(definition, options).map(Some),
            _ => {
                let file = self.embedded.file(definition, fork);
                (file.has_segment_for(BlockNumber(0))?)
                    .then(|| RelationFile::measure(&self.embedded.pool, file, options))
                    .transpose()
            }
        };
        open().map_err(|cause| Error::Relation {
            name: definition.name(),
            cause,
        })
    }

    fn transactions(&self) -> Arc<dyn TransactionStatus> {
        Arc::clone(&self.status)
    }

    fn transaction_pages(&self) -> Option<&RelationFile> {
        Some(&self.embedded.outcomes.file)
    }

    fn state(&self) -> DirectoryState {
        DirectoryState::Consistent
    }

    fn pause_writes(&self) -> Option<WritePause<'_>> {
        let writer = match &self.embedded.writing {
            Some(writing) => Some(writing.store.try_writer()?),
            None => None,
        };
        // An index that has been dropped since no longer follows its table.
        Arc::ptr_eq(&self.catalog, &self.embedded.snapshots.catalog()).then_some(WritePause(writer))
    }
}
