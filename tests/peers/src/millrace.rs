//! The work, on our engine.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use engine::value::ToValue;
use engine::{Comparison, Condition, Database, Error, FromRow, Options, Parameter, Query, Row};

use crate::{Item, Peer};

pub struct Millrace(pub Database);

/// A row's amount, plus the length of its note.
struct Weight(i64);

impl FromRow for Weight {
    fn from_row(row: &Row<'_>) -> Result<Self, Error> {
        Ok(Self(row.get::<i64>(1)? + row.get::<&str>(2)?.len() as i64))
    }
}

impl Millrace {
    pub fn create(folder: &Path, cache_bytes: usize) -> Result<Self> {
        let mut options = Options::default();
        options.pool.pages = cache_bytes / 8192;
        let database = Database::create(folder, options)?;
        let transaction = database.begin_write()?;
        transaction.create_table("items", "key int8 primary key, amount int8, note text")?;
        transaction.commit()?;
        Ok(Self(database))
    }

    /// What [`Peer::get_all`] does, with queries.
    pub fn query_all(&self, keys: &[i64], is_prepared: bool) -> Result<i64> {
        let (snapshot, mut prepared) = (
            self.0.begin_read(),
            Query::new()
                .filter(Condition::equal("key", Parameter))
                .prepare("items"),
        );
        let select = |key: &i64| match is_prepared {
            true => prepared.select::<Weight>(&snapshot, &[key]),
            false => snapshot.select("items", &Query::new().filter(Condition::equal("key", key))),
        };
        keys.iter().map(select).map(|rows| Ok(rows?[0].0)).sum()
    }
}

impl Peer for Millrace {
    fn load(&self, items: &[Item]) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let table = transaction.table("items")?;
        let (mut loader, mut batch) = (table.loader()?, table.batch());
        for items in items.chunks(10_000) {
            batch.clear();
            items
                .iter()
                .try_for_each(|it| batch.push([&it.0 as &dyn ToValue, &it.1, &it.2]))?;
            loader.append(&batch)?;
        }
        loader.finish()?;
        Ok(transaction.commit()?)
    }

    fn commit_each(&self, items: &[Item]) -> Result<()> {
        for (key, amount, note) in items {
            let transaction = self.0.begin_write()?;
            transaction.table("items")?.insert(&[key, amount, note])?;
            transaction.commit()?;
        }
        Ok(())
    }

    fn get_all(&self, keys: &[i64]) -> Result<i64> {
        let snapshot = self.0.begin_read();
        let table = snapshot.relation("items")?;
        keys.iter()
            .map(|key| Ok(table.get::<Weight>(&[key])?.context("a row is missing")?.0))
            .sum()
    }

    fn get_each(&self, keys: &[i64]) -> Result<i64> {
        keys.iter()
            .map(|key| {
                Ok(self
                    .0
                    .begin_read()
                    .get::<Weight>("items", &[key])?
                    .context("a row is missing")?
                    .0)
            })
            .sum()
    }

    fn ranges(&self, ranges: &[Range<i64>]) -> Result<i64> {
        let bound = |comparison| Condition::compare("key", comparison, Parameter);
        let mut between = Query::new()
            .filter(bound(Comparison::GreaterOrEqual))
            .filter(bound(Comparison::Less))
            .prepare("items");
        let snapshot = self.0.begin_read();
        ranges
            .iter()
            .map(|it| {
                Ok(between
                    .select::<Weight>(&snapshot, &[&it.start, &it.end])?
                    .iter()
                    .map(|it| it.0)
                    .sum::<i64>())
            })
            .sum()
    }

    fn update(&self, keys: &[i64]) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let table = transaction.table("items")?;
        keys.iter()
            .zip(0_i64..)
            .try_for_each(|(key, amount)| table.set(&[key], &[("amount", &amount)]).map(drop))?;
        Ok(transaction.commit()?)
    }

    fn delete(&self, keys: &[i64]) -> Result<()> {
        let transaction = self.0.begin_write()?;
        let table = transaction.table("items")?;
        keys.iter()
            .try_for_each(|key| table.remove(&[key]).map(drop))?;
        Ok(transaction.commit()?)
    }

    fn sum(&self) -> Result<i64> {
        let sum = self
            .0
            .begin_read()
            .scan("items", &Query::new().columns(["amount"]))?
            .sum(0)?;
        Ok(sum.map_or(Ok(0), |it| it.parse())?)
    }
}
