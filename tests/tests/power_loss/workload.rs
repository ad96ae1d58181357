//! Random statements, made both in a transaction and in its model.

use std::ops::Range;
use std::rc::Rc;

use engine::value::ToValue;
use engine::{NewTable, Query, WriteTransaction};
use fastrand::Rng;

use crate::disk::{Disk, Phase};
use crate::model::{COLUMNS, Index, Item, Model, Table, Width, those};
use crate::verdict::{TABLES, Trouble, require};

pub struct Workload<'a> {
    pub transaction: &'a WriteTransaction<'a>,
    pub model: &'a mut Model,
    pub disk: &'a Disk,
    pub width: Width,
    pub random: &'a mut Rng,
}

impl Workload<'_> {
    /// The model follows each call that succeeds, so it is still right after an error.
    pub fn run_statement(&mut self) -> Result<(), Trouble> {
        let name = TABLES[usize::from(self.random.u8(..5) == 0)];
        let Some(table) = self.model.get(name) else {
            return self.create_table(name);
        };
        let has_room = table.rows.len() < self.rows_max(name);
        let index = Index::ALL[self.random.usize(..Index::ALL.len())];
        match self.random.u8(..40) {
            0 if name != TABLES[0] || self.random.u8(..4) == 0 => self.drop_table(name),
            0..8 if !table.indexes.contains(&index) => self.create_index(name, index),
            1..4 => {
                self.drop_index(name, index)?;
                self.create_index(name, index)
            }
            4..18 if has_room => self.load(name),
            18..21 if has_room => self.insert(name),
            21..23 => self.within_savepoint(),
            23..34 => self.update(name),
            _ => self.delete(name),
        }
    }

    fn within_savepoint(&mut self) -> Result<(), Trouble> {
        let (savepoint, before) = (self.transaction.savepoint()?, self.model.clone());
        let result = self.run_statement();
        if result.is_ok() && self.random.bool() {
            savepoint.release();
            return Ok(());
        }
        *self.model = before;
        self.disk.enter(Phase::Rollback);
        result.and(savepoint.rollback().map_err(Trouble::from))
    }

    fn rows_max(&self, name: &str) -> usize {
        match self.width {
            _ if name != TABLES[0] => 60,
            Width::Wide => 350,
            Width::Narrow => 3500,
        }
    }

    fn table(&mut self, name: &str) -> &mut Table {
        self.model.get_mut(name).unwrap()
    }

    fn create_table(&mut self, name: &'static str) -> Result<(), Trouble> {
        self.disk.enter(Phase::CreateTable);
        let table = NewTable::new(COLUMNS).fillfactor([100, 60][self.random.usize(..2)]);
        self.transaction.create_table(name, table)?;
        self.model.insert(name, Table::default());
        for index in Index::ALL {
            if self.random.u8(..4) < if name == TABLES[0] { 3 } else { 1 } {
                self.create_index(name, index)?;
            }
        }
        self.load(name)
    }

    fn drop_table(&mut self, name: &str) -> Result<(), Trouble> {
        self.disk.enter(Phase::Drop);
        self.transaction.drop_relation(name)?;
        self.model.remove(name);
        Ok(())
    }

    fn create_index(&mut self, name: &str, index: Index) -> Result<(), Trouble> {
        self.disk.enter(Phase::CreateIndex);
        (self.transaction).create_index(&index.name(name), name, index.definition())?;
        self.table(name).indexes.insert(index);
        Ok(())
    }

    fn drop_index(&mut self, name: &str, index: Index) -> Result<(), Trouble> {
        self.disk.enter(Phase::Drop);
        self.transaction.drop_relation(&index.name(name))?;
        self.table(name).indexes.remove(&index);
        Ok(())
    }

    /// Rows with unused IDs, some of which deleted rows have had.
    fn new_items(&mut self, name: &str, count: usize) -> Vec<Item> {
        let rows = &self.model[name].rows;
        let ids = (self.random.i32(0..=rows.len() as i32)..).filter(|id| !rows.contains_key(id));
        (ids.take(count)
            .map(|id| Item::random(id, self.width, self.random)))
        .collect()
    }

    fn load(&mut self, name: &str) -> Result<(), Trouble> {
        self.disk.enter(Phase::Load);
        let count = self.random.usize(1..self.rows_max(name) * 2 / 3);
        let items = self.new_items(name, count);
        let table = self.transaction.table(name)?;
        let mut loader = table.loader()?;
        for items in items.chunks(500) {
            let mut batch = table.batch();
            (items.iter()).for_each(|item| batch.push(item.values()).unwrap());
            loader.append(&batch)?;
        }
        // A load that is not finished is a statement that aborts in a transaction that may commit.
        if self.random.u8(..8) > 0 {
            loader.finish()?;
            let rows = items.into_iter().map(|item| (item.id, Rc::new(item)));
            self.table(name).rows.extend(rows);
        }
        Ok(())
    }

    fn insert(&mut self, name: &str) -> Result<(), Trouble> {
        self.disk.enter(Phase::Insert);
        let count = self.random.usize(1..20);
        for item in self.new_items(name, count) {
            self.transaction.table(name)?.insert(&item.values())?;
            self.table(name).rows.insert(item.id, Rc::new(item));
        }
        Ok(())
    }

    /// Up to `count` IDs, and a query that finds them.
    fn some_rows(&mut self, name: &str, count: usize) -> (Range<i32>, Query) {
        let table = &self.model[name];
        let last = table.rows.last_key_value().map_or(0, |(id, _)| *id);
        let start = self.random.i32(0..=last);
        // One row alone takes another way through the engine.
        let end = start + self.random.i32(-(count as i32) / 3..=count as i32).max(1);
        let mut query =
            those(&format!("id >= {start}")).filter(format!("id < {end}").parse().unwrap());
        if table.indexes.contains(&Index::UniqueId) && self.random.bool() {
            query = query.index(Index::UniqueId.name(name));
        }
        (start..end, query)
    }

    fn update(&mut self, name: &str) -> Result<(), Trouble> {
        self.disk.enter(Phase::Update);
        let (new, counter) = (
            Item::random(0, self.width, self.random),
            self.random.i64(..),
        );
        let body = format!("{}{counter}", crate::model::tag(59)).repeat(self.random.usize(1..9));
        let (kind, values): (u8, Vec<(&str, &dyn ToValue)>) = match self.random.u8(..3) {
            0 => (0, vec![("counter", &counter)]),
            1 => (1, vec![("part", &new.part), ("tags", &new.tags)]),
            _ => (2, vec![("body", &body)]),
        };
        let (ids, query) = self.some_rows(name, if kind == 2 { 6 } else { 80 });
        let changed = self.transaction.table(name)?.update(&query, &values)?;
        let mut expected = 0;
        for (_, item) in self.table(name).rows.range_mut(ids) {
            let item = Rc::make_mut(item);
            match kind {
                0 => item.counter = counter,
                1 => (item.part, item.tags) = (new.part, new.tags.clone()),
                _ => item.body = Some(body.clone()),
            }
            expected += 1;
        }
        require(changed == expected, || {
            format!("{changed} rows were updated, not {expected}")
        })
    }

    fn delete(&mut self, name: &str) -> Result<(), Trouble> {
        self.disk.enter(Phase::Delete);
        let (ids, query) = self.some_rows(name, self.rows_max(name));
        let deleted = self.transaction.table(name)?.delete(&query)?;
        let expected = self.table(name).rows.extract_if(ids, |_, _| true).count() as u64;
        require(deleted == expected, || {
            format!("{deleted} rows were deleted, not {expected}")
        })
    }
}
