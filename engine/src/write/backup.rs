//! A backup: a new database with the rows of one snapshot. It holds no dead rows, and its indexes are built afresh.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use access_heap::Insertion;
use catalog::RelationKind;
use storage_bufmgr::FileNumber;

use super::rebuild::BATCH_BYTES;
use super::statement::Statement;
use super::{RowBatch, WriteTransaction};
use crate::embedded::Embedded;
use crate::embedded::folder::{self, Folder};
use crate::embedded::relations::{CATALOG, Definition, Relations};
use crate::{Cluster, Database, Error, Query, Relation};

/// The copy is written in order, and needs no more of a pool.
const POOL_PAGES_MAX: usize = 4096;

impl Database {
    /// Copies what has been committed into a folder that is absent or empty. Readers and writers go on meanwhile. Until
    /// the copy is whole and durable, it does not open.
    pub fn backup(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let (snapshot, mut options) = (
            Arc::new(self.embedded()?.snapshot()),
            self.options().clone(),
        );
        let (catalog, source) = (Arc::clone(&snapshot.catalog), self.read(snapshot));
        let resolve = |path: &Path| {
            path.ancestors()
                .find_map(|it| options.pool.storage.file_system.real_path(it))
        };
        if resolve(path.as_ref())
            .zip(resolve(self.embedded()?.path()))
            .is_some_and(|(copy, own)| copy.starts_with(own))
        {
            return Err(folder::problem(
                path.as_ref(),
                "it is inside the database that is to be copied",
            ));
        }
        (options.read_only, options.pool.pages) = (false, options.pool.pages.min(POOL_PAGES_MAX));
        let folder = Folder::create(&options.pool.storage, path.as_ref())?;
        Embedded::create_unmarked(&folder, &options)?;
        let copy = Cluster::of_folder(folder, options)?.database(None)?;

        let transaction = WriteTransaction::begin(&copy)?;
        transaction.set_schema_version(catalog.schema_version)?;
        for table in catalog
            .definitions()
            .filter(|it| it.entry.kind == RelationKind::Table && it.oid() != CATALOG)
        {
            let mut statement = Statement::begin(&transaction)?;
            statement.copy_table(
                &catalog.family_of(table),
                source.relation_by_oid(table.oid())?,
            )?;
            statement.finish();
        }
        transaction.commit()?;
        copy.embedded()?.close()?;
        copy.embedded()?.mark_complete()
    }
}

impl Statement<'_> {
    /// `family` starts with the table. Its members keep their OIDs.
    fn copy_table(
        &mut self,
        family: &[Arc<Definition>],
        source: Relation<'_>,
    ) -> Result<(), Error> {
        let (table, mut new) = (source.entry().oid, Relations::default());
        for member in family {
            let mut copy = Definition::clone(member).moved_to(FileNumber(member.oid().0));
            (copy.entry.pages, copy.entry.tuples) = (0, -1.0);
            copy.next_identity =
                Arc::new(AtomicI64::new(member.next_identity.load(Ordering::Relaxed)));
            // A table keeps the next two numbers, for a TOAST table that it may come to need.
            let next = &mut self.transaction.state().counters.next_oid;
            *next = member.oid().0.saturating_add(3).max(*next);
            new.define(copy);
        }
        for copy in new.definitions() {
            self.create_for_copy(copy, table)?;
        }
        let target = self.transaction.open_table_in(&new, table)?;
        let numbers: Vec<_> = (target.definition.columns.iter())
            .map(|column| {
                target
                    .definition
                    .live_columns()
                    .take_while(|it| it.position < column.position)
                    .count()
            })
            .collect();
        let mut batch = RowBatch::new(&target.definition);
        source.scan(&Query::new())?.for_each(|row| {
            batch.push_datums(|column| row.datum(numbers[column.position]));
            if batch.size_bytes() >= BATCH_BYTES {
                target.store(self.context, &batch, Insertion::Frozen)?;
                batch.clear();
            }
            Ok::<(), Error>(())
        })?;
        target.store(self.context, &batch, Insertion::Frozen)?;
        (target.indexes.iter()).try_for_each(|index| index.build(self.context, Some(&target)))?;
        new.definitions()
            .try_for_each(|copy| self.define(Definition::clone(copy)))
    }
}
