//! A snapshot as a catalog, which is how `query` reads it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use access_common::{BlockNumber, Fork, ReadOptions, RelationFile, TransactionStatus};
use catalog::{
    Catalog, Column, Constraint, ConstraintKind, DatabaseEntry, Description, Descriptions,
    DirectoryState, Entries, Error, IndexDefinition, Memo, Oid, RelationEntry, RelationFiles,
    WritePause,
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
        Ok(found
            .map(|it| (it.oid(), Ok(describe(it).into())))
            .collect())
    }

    fn memo(&self) -> Option<&Memo> {
        Some(&self.catalog.memo)
    }

    fn lease(&self, relation: Oid) -> Option<Arc<()>> {
        Some(self.catalog.get(relation)?.readers.lock().clone())
    }

    fn constraints(&self) -> Result<Vec<Constraint>, Error> {
        let describe = |index: &Arc<Definition>| {
            Some(Constraint {
                name: index.entry.name.clone(),
                table: index.entry.indexed_table?,
                columns: index.columns.iter().map(|it| it.position).collect(),
                kind: ConstraintKind::PrimaryKey(index.oid()),
                is_validated: true,
            })
        };
        let mut all: Vec<_> = self
            .catalog
            .definitions()
            .filter(|it| it.is_primary_key())
            .filter_map(describe)
            .collect();
        all.sort_by_key(|it| it.table);
        Ok(all)
    }
}

fn describe(definition: &Definition) -> Description {
    let (mut description, columns) = (Description::default(), definition.columns.iter());
    match &definition.settings {
        Settings::Heap { fillfactor } => {
            description.options.fillfactor = Some(*fillfactor);
            for own in columns {
                let mut column = Column::new(own.name.clone(), own.value_type.clone());
                column.column_type.take_if(|_| own.is_dropped());
                (column.is_not_null, column.attribute.missing) =
                    (own.is_not_null, own.default.clone());
                description.columns.push(column);
            }
            description.identity = definition.identity_column().map(|it| {
                (
                    it.position,
                    definition.next_identity.load(Ordering::Relaxed),
                )
            });
        }
        Settings::Index(_, options) => {
            description.options.length = options.signature_bits;
            let keys = columns.map(|it| it.position).zip(definition.key_types());
            let index = description
                .index
                .insert(IndexDefinition::new(keys, options.is_unique));
            for (position, key) in index.keys.iter_mut().enumerate() {
                let descends = options.descending.contains(&position);
                (key.column.descending, key.column.nulls_first) = (descends, descends);
            }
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
