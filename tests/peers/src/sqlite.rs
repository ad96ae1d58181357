//! The work, on SQLite: in WAL mode, with `synchronous = FULL` and prepared statements.

use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use rusqlite::{Connection, Row};

use crate::{CACHE_BYTES, Item, Peer};

/// Its threads share one connection, which is quicker than waiting for each other's locks.
pub struct Sqlite(Mutex<Connection>);

const INSERT: &str = "INSERT INTO items VALUES (?, ?, ?)";

fn weight(row: &Row<'_>) -> rusqlite::Result<i64> {
    Ok(row.get::<_, i64>(0)? + row.get_ref(1)?.as_str()?.len() as i64)
}

impl Sqlite {
    pub fn create(folder: &Path, key: &str) -> Result<Self> {
        let connection = Connection::open(folder.join("database"))?;
        connection.execute_batch(&format!(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -{};
             CREATE TABLE items (key {key}, amount INTEGER, note TEXT)",
            CACHE_BYTES >> 10
        ))?;
        Ok(Self(Mutex::new(connection)))
    }

    fn with<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut rusqlite::Statement<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let connection = self.0.lock().expect("no thread panics");
        Ok(work(&mut *connection.prepare_cached(sql)?)?)
    }

    fn in_transaction<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.with("BEGIN", |it| it.execute([]))?;
        let result = work()?;
        self.with("COMMIT", |it| it.execute([])).map(|_| result)
    }
}

impl Peer for Sqlite {
    fn load(&self, items: &[Item]) -> Result<()> {
        self.in_transaction(|| {
            self.with(INSERT, |insert| {
                items
                    .iter()
                    .try_for_each(|it| insert.execute((it.0, it.1, &it.2)).map(drop))
            })
        })
    }

    fn commit_each(&self, items: &[Item]) -> Result<()> {
        items.iter().try_for_each(|it| {
            self.with(INSERT, |insert| {
                insert.execute((it.0, it.1, &it.2)).map(drop)
            })
        })
    }

    fn get_all(&self, keys: &[i64]) -> Result<i64> {
        self.in_transaction(|| self.get_each(keys))
    }

    fn get_each(&self, keys: &[i64]) -> Result<i64> {
        self.with("SELECT amount, note FROM items WHERE key = ?", |select| {
            keys.iter().map(|key| select.query_row([key], weight)).sum()
        })
    }

    fn ranges(&self, ranges: &[Range<i64>]) -> Result<i64> {
        let sql = "SELECT amount, note FROM items WHERE key >= ? AND key < ?";
        self.in_transaction(|| {
            self.with(sql, |select| {
                ranges
                    .iter()
                    .map(|it| {
                        select
                            .query_map([it.start, it.end], weight)?
                            .sum::<rusqlite::Result<i64>>()
                    })
                    .sum()
            })
        })
    }

    fn update(&self, keys: &[i64]) -> Result<()> {
        let sql = "UPDATE items SET amount = ? WHERE key = ?";
        self.in_transaction(|| {
            self.with(sql, |update| {
                (0_i64..)
                    .zip(keys)
                    .try_for_each(|it| update.execute(it).map(drop))
            })
        })
    }

    fn delete(&self, keys: &[i64]) -> Result<()> {
        self.in_transaction(|| {
            self.with("DELETE FROM items WHERE key = ?", |delete| {
                keys.iter()
                    .try_for_each(|key| delete.execute([key]).map(drop))
            })
        })
    }

    fn sum(&self) -> Result<i64> {
        self.with("SELECT sum(amount) FROM items", |select| {
            select.query_row([], |row| row.get(0))
        })
    }
}
