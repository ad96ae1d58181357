//! The work, on redb, whose commits are durable by default.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use redb::{Database, ReadableDatabase, ReadableTable, Table, TableDefinition};

use crate::{CACHE_BYTES, Item, Peer};

const ITEMS: TableDefinition<i64, (i64, &str)> = TableDefinition::new("items");

pub struct Redb(Database);

fn weight((amount, note): (i64, &str)) -> i64 {
    amount + note.len() as i64
}

impl Redb {
    pub fn create(folder: &Path) -> Result<Self> {
        Ok(Self(
            Database::builder()
                .set_cache_size(CACHE_BYTES)
                .create(folder.join("database"))?,
        ))
    }

    fn change(
        &self,
        work: impl FnOnce(&mut Table<'_, i64, (i64, &'static str)>) -> Result<()>,
    ) -> Result<()> {
        let transaction = self.0.begin_write()?;
        work(&mut transaction.open_table(ITEMS)?)?;
        Ok(transaction.commit()?)
    }
}

impl Peer for Redb {
    fn load(&self, items: &[Item]) -> Result<()> {
        self.change(|table| {
            Ok(items
                .iter()
                .try_for_each(|it| table.insert(it.0, (it.1, &*it.2)).map(drop))?)
        })
    }

    fn commit_each(&self, items: &[Item]) -> Result<()> {
        items.chunks(1).try_for_each(|one| self.load(one))
    }

    fn get_all(&self, keys: &[i64]) -> Result<i64> {
        let table = self.0.begin_read()?.open_table(ITEMS)?;
        keys.iter()
            .map(|key| Ok(weight(table.get(key)?.context("a row is missing")?.value())))
            .sum()
    }

    fn get_each(&self, keys: &[i64]) -> Result<i64> {
        keys.chunks(1).map(|one| self.get_all(one)).sum()
    }

    fn ranges(&self, ranges: &[Range<i64>]) -> Result<i64> {
        let table = self.0.begin_read()?.open_table(ITEMS)?;
        ranges
            .iter()
            .map(|it| {
                table
                    .range(it.clone())?
                    .map(|row| Ok(weight(row?.1.value())))
                    .sum::<Result<i64>>()
            })
            .sum()
    }

    fn update(&self, keys: &[i64]) -> Result<()> {
        self.change(|table| {
            for (key, amount) in keys.iter().zip(0..) {
                let mut row = table.get_mut(key)?.context("a row is missing")?;
                let note = row.value().1.to_owned();
                row.insert((amount, &*note))?;
            }
            Ok(())
        })
    }

    fn delete(&self, keys: &[i64]) -> Result<()> {
        self.change(|table| {
            Ok(keys
                .iter()
                .try_for_each(|key| table.remove(key).map(drop))?)
        })
    }

    fn sum(&self) -> Result<i64> {
        self.0
            .begin_read()?
            .open_table(ITEMS)?
            .iter()?
            .map(|row| Ok(row?.1.value().0))
            .sum()
    }
}
