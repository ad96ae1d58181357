//! Which transaction changed which table, and when.
//!
//! Records name files, not tables. So one pass notes which records touch which page, from which the catalogs' history
//! gives the [`names`]; a second counts each transaction's rows until it ends.

mod names;

use std::collections::BTreeMap;

use access_common::TransactionId;
use access_heap::redo::{RowChange, row_change};
use hashbrown::HashMap;
use pgwal::{Event, Locator, LogPosition, Reader, Record, Target, TransactionEnd};
use types::Timestamp;

use crate::recovery::{Forks, LostWal, Pages, Plan};
use crate::{ClusterState, DataDirectory, Error, Oid};
use names::Names;

/// What one committed transaction did to one of a user's tables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// The transaction.
    pub transaction: TransactionId,
    /// When it committed, by the server's clock.
    pub time: Timestamp,
    /// Where its commit record starts.
    pub position: LogPosition,
    /// The database's name.
    pub database: String,
    /// The table's schema and name at the time. If they are lost, no schema and the path of its file. `None` if the
    /// whole database was dropped.
    pub table: Option<TableName>,
    /// The table's OID, which a new name does not change.
    pub oid: Option<Oid>,
    /// How many rows it inserted. A row that moves to another partition is deleted and inserted.
    pub inserted: u64,
    /// How many it updated.
    pub updated: u64,
    /// How many it deleted.
    pub deleted: u64,
    /// What it did to the table as a whole.
    pub event: Option<ChangeEvent>,
    /// Whether it began before the WAL that is there, so that it may have changed more.
    pub is_partial: bool,
}

/// What a transaction did to a table as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeEvent {
    /// `TRUNCATE`.
    Truncated,
    /// `DROP`.
    Dropped,
}

/// A schema, and a name in it.
type TableName = (Option<String>, String);

/// Rows inserted, updated and deleted.
type Counts = [u64; 3];

/// The second pass.
struct Counter<'a> {
    names: Names<'a>,
    /// What each unfinished transaction and subtransaction has done to each file.
    open: HashMap<TransactionId, HashMap<Locator, Counts>>,
    dropped_databases: HashMap<TransactionId, Oid>,
    /// Earlier transactions may have begun before the first record.
    first_whole: TransactionId,
}

impl DataDirectory {
    /// Shows `visit` the changes in the order of their commits: those after the moment `since`, up to the moment
    /// `until` or else the one that is being read.
    ///
    /// It starts at the oldest checkpoint from which the WAL has no gap. For a backup that is its own, unless `since` is given.
    pub fn changes<E: From<Error>>(
        &self,
        since: Option<&Target>,
        until: Option<&Target>,
        mut visit: impl FnMut(Change) -> Result<(), E>,
    ) -> Result<(), E> {
        let source = self.source();
        let plan = Plan::new(source, source.options.target.is_some())?;
        let looks_back = since.is_some() || source.state() != ClusterState::Backup;
        let (start, first_whole) = self.first_checkpoint(&plan, looks_back)?;
        let reader = || Reader::new(plan.archive.clone(), plan.history.clone(), start);
        let (mut first, mut forks) = (reader(), Forks::new(source.options.memory_bytes));
        while first.position() < self.moment().position {
            let Some(record) = first.next_record().map_err(Error::from)? else {
                break;
            };
            forks.note(
                source,
                &record,
                record.event().map_err(Error::from)?.as_ref(),
            )?;
        }
        let end = first.position();
        if end < self.moment().position && self.is_settled() {
            let ending = first
                .ending(source.control.connections_max)
                .map_err(Error::from)?;
            return Err(
                LostWal::new(ending.problem, "the WAL goes on after that".to_owned())
                    .to_error()
                    .into(),
            );
        }
        let pages = Pages::new(source, forks, first, LogPosition(u64::MAX), false);

        let mut counter = Counter {
            names: Names::new(self, &pages)?,
            open: HashMap::new(),
            dropped_databases: HashMap::new(),
            first_whole,
        };
        let (mut second, mut since) = (reader(), since);
        while second.position() < end {
            let Some(record) = second.next_record().map_err(Error::from)? else {
                break;
            };
            let event = record.event().map_err(Error::from)?;
            if until.is_some_and(|it| it.precedes(event.as_ref())) {
                return Ok(());
            }
            since.take_if(|it| {
                it.precedes(event.as_ref())
                    || matches!(it, Target::Position(at) if record.start >= *at)
            });
            for change in counter.note(&record, event.as_ref())? {
                since.map_or_else(|| visit(change), |_| Ok(()))?;
            }
            since.take_if(|it| it.follows(&record, event.as_ref()));
            if until.is_some_and(|it| it.follows(&record, event.as_ref())) {
                return Ok(());
            }
        }
        // A time or a position past the end is still a bound. A name that is not there is a mistake.
        match [since, until]
            .into_iter()
            .flatten()
            .find(|it| matches!(it, Target::Name(_) | Target::Before(_)))
        {
            Some(target) => Err(Error::Target(format!(
                "the target {target} is not in the WAL from {start} to {end}"
            ))
            .into()),
            None => Ok(()),
        }
    }

    /// Where the oldest usable checkpoint starts, and the first transaction that began after that.
    fn first_checkpoint(
        &self,
        plan: &Plan,
        looks_back: bool,
    ) -> Result<(LogPosition, TransactionId), Error> {
        let (archive, history) = (plan.archive.clone(), plan.history.clone());
        let mut reader = match looks_back {
            true => Reader::from_oldest(archive, history, plan.redo, u64::MAX)?,
            false => Reader::new(archive, history, plan.redo),
        };
        let oldest = reader.position();
        while let Some(record) = reader.next_record()? {
            if let Some(Event::Checkpoint { checkpoint, .. }) = record.event()?
                && checkpoint.redo >= oldest
            {
                return Ok((checkpoint.redo, checkpoint.next_transaction));
            }
        }
        let ending = reader.ending(self.source().control.connections_max)?;
        Err(LostWal::new(
            ending.problem,
            "transactions are listed from a checkpoint on".to_owned(),
        )
        .to_error())
    }
}

impl Counter<'_> {
    fn note(
        &mut self,
        record: &Record<'_>,
        event: Option<&Event<'_>>,
    ) -> Result<Vec<Change>, Error> {
        if let (Some(change), Some(block)) = (row_change(record), record.block(0))
            && self.names.counts_rows(block.locator, record.start)?
        {
            let open = self.open.entry(record.transaction).or_default();
            let [inserted, updated, deleted] = open.entry(block.locator).or_default();
            match change {
                RowChange::Insert(rows) => *inserted += u64::from(rows),
                RowChange::Retract => *inserted = inserted.saturating_sub(1),
                RowChange::Update => *updated += 1,
                RowChange::Delete => *deleted += 1,
            }
        }
        match event {
            Some(Event::TransactionEnd(end)) => return self.end(record, end),
            // A database that moves has a folder dropped as well, but outside any transaction with an ID.
            Some(Event::DropFolders(folders)) => {
                self.dropped_databases
                    .extend(folders.first().map(|it| (record.transaction, it.database)));
            }
            _ => {}
        }
        Ok(Vec::new())
    }

    fn end(&mut self, record: &Record<'_>, end: &TransactionEnd) -> Result<Vec<Change>, Error> {
        let ids = [&[end.transaction], &end.subtransactions[..]].concat();
        let counted: Vec<_> = ids
            .iter()
            .filter_map(|id| self.open.remove(id))
            .flatten()
            .collect();
        let dropped_database = self.dropped_databases.remove(&end.transaction);
        if !end.is_commit {
            return Ok(Vec::new());
        }
        let blank = |database: String, oid, table| Change {
            transaction: end.transaction,
            time: end.time,
            position: record.start,
            database,
            table,
            oid,
            inserted: 0,
            updated: 0,
            deleted: 0,
            event: None,
            is_partial: end.transaction.precedes(self.first_whole),
        };
        let mut changes = BTreeMap::new();
        let files = (counted
            .into_iter()
            .map(|(file, counts)| (file, Some(counts))))
        .chain(end.dropped.iter().map(|&file| (file, None)));
        for (file, counts) in files {
            let event = match counts {
                Some(_) => None,
                None => self.names.event(file, &ids, &end.dropped)?,
            };
            if counts.is_some() || event.is_some() {
                let (database, (oid, table)) = (
                    self.names.database(file.folder.database),
                    self.names.table(file, &ids)?,
                );
                let change = changes
                    .entry(table.clone())
                    .or_insert_with(|| blank(database, oid, Some(table)));
                let [inserted, updated, deleted] = counts.unwrap_or_default();
                change.inserted += inserted;
                change.updated += updated;
                change.deleted += deleted;
                change.event = event.or(change.event);
            }
        }
        let whole = dropped_database.map(|database| Change {
            event: Some(ChangeEvent::Dropped),
            ..blank(self.names.database(database), None, None)
        });
        let is_change =
            |it: &Change| it.event.is_some() || it.inserted + it.updated + it.deleted > 0;
        Ok(changes
            .into_values()
            .filter(is_change)
            .chain(whole)
            .collect())
    }
}
