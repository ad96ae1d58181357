//! An index under test, with the rows that it should hold.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use access_common::value::Type;
use access_common::write::{DeadRows, IndexWriter, WriteContext};
use access_common::{Direction, Error, FullTransactionId, KeyColumn, ScanKey, TidSource};
use access_nbtree::{BtreeIndex, BtreeWriter};
use storage_page::TupleId;
use storage_readstream::{ReadMode, ResourceOwner};

use crate::checker::{self, Shape};
use crate::rig::{self, Outcome, Rig};

pub type Key = Vec<Option<Vec<u8>>>;

pub fn int(value: i32) -> Key {
    vec![Some(value.to_le_bytes().to_vec())]
}

/// Text that sorts as `value` does, and is wide enough to make a deep tree of few rows.
pub fn wide(value: u32, width: usize) -> Key {
    vec![Some(
        format!("{value:08}{}", "x".repeat(width)).into_bytes(),
    )]
}

pub fn values(key: &Key) -> Vec<Option<&[u8]>> {
    key.iter().map(Option::as_deref).collect()
}

/// A key with fewer columns is the lesser.
pub fn compare(types: &[Type], left: &Key, right: &Key) -> Ordering {
    let columns = types.iter().zip(left.iter().zip(right));
    columns
        .map(|(column_type, pair)| match pair {
            (Some(left), Some(right)) => column_type.compare(left, right).unwrap(),
            (left, right) => left.is_none().cmp(&right.is_none()),
        })
        .find(|ordering| ordering.is_ne())
        .unwrap_or(left.len().cmp(&right.len()))
}

pub struct Index {
    pub rig: Rig,
    pub types: Vec<Type>,
    pub is_unique: bool,
    pub rows: BTreeMap<TupleId, Key>,
    pub transaction: u64,
    /// The oldest snapshot that is open.
    pub snapshot: Option<u64>,
}

impl Index {
    pub fn new(pool_pages: usize, mode: ReadMode, types: &[Type]) -> Outcome<Self> {
        Ok(Self {
            rig: Rig::new(pool_pages, mode)?,
            types: types.to_vec(),
            is_unique: false,
            rows: BTreeMap::new(),
            transaction: 10,
            snapshot: None,
        })
    }

    /// One that was built from these keys, with rows numbered from 0.
    pub fn of(types: &[Type], keys: impl IntoIterator<Item = Key>) -> Outcome<Self> {
        let mut index = Self::new(4096, ReadMode::Stream, types)?;
        index.build((0..).zip(keys))?;
        Ok(index)
    }

    /// Runs `work` as a transaction.
    pub fn write<T>(
        &mut self,
        work: impl FnOnce(&BtreeWriter, WriteContext<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.transaction += 1;
        let (file, free_space) = (self.rig.main().unwrap(), self.rig.free_space());
        let tree = BtreeWriter::new(file, free_space, self.types.clone(), self.is_unique);
        let writer = self.rig.store.writer();
        let mut context = rig::context(&writer, self.transaction);
        context.horizon = FullTransactionId(self.snapshot.unwrap_or(self.transaction));
        work(&tree, context)
    }

    pub fn build(&mut self, rows: impl IntoIterator<Item = (u32, Key)>) -> Result<(), Error> {
        let rows: BTreeMap<_, _> = (rows.into_iter().map(|(n, key)| (rig::row(n), key))).collect();
        self.write(|tree, context| {
            let mut builder = tree.build(context, rows.len() as u64)?;
            (rows.iter()).try_for_each(|(&row, key)| builder.add(&values(key), row))?;
            builder.finish()
        })?;
        self.rows = rows;
        Ok(())
    }

    pub fn insert(&mut self, rows: impl IntoIterator<Item = (u32, Key)>) -> Result<(), Error> {
        let rows: Vec<_> = (rows.into_iter().map(|(n, key)| (rig::row(n), key))).collect();
        self.write(|tree, context| {
            (rows.iter()).try_for_each(|(row, key)| tree.insert(context, &values(key), *row))
        })?;
        self.rows.extend(rows);
        Ok(())
    }

    /// Removes the rows that `is_dead` picks, and returns the number of free pages.
    pub fn vacuum(&mut self, mut is_dead: impl FnMut(TupleId, &Key) -> bool) -> Result<u32, Error> {
        let doomed = self.rows.extract_if(.., |&row, key| is_dead(row, key));
        let doomed: Vec<TupleId> = doomed.map(|(row, _)| row).collect();
        let mut dead = DeadRows::default();
        for rows in doomed.chunk_by(|left, right| left.block == right.block) {
            dead.push(rows[0].block, rows.iter().map(|row| row.item));
        }
        let (removed, free) = self.write(|tree, context| {
            let removed = match dead.count() {
                0 => 0,
                _ => tree.bulk_delete(context, &dead)?,
            };
            Ok((removed, tree.clean_up(context)?))
        })?;
        assert_eq!(removed, dead.count());
        Ok(free)
    }

    pub fn conflicts(&mut self, key: &Key) -> Result<Vec<TupleId>, Error> {
        let mut found = Vec::new();
        self.write(|tree, context| tree.find_conflicts(context, &values(key), &mut found))?;
        Ok(found)
    }

    pub fn open(&self, is_settled: bool) -> Outcome<BtreeIndex> {
        let columns = self.types.iter().map(KeyColumn::ascending).collect();
        Ok(BtreeIndex::open(
            self.rig.main()?.settled(is_settled),
            columns,
        )?)
    }

    pub fn owner(&self) -> ResourceOwner {
        ResourceOwner::with_budget(self.rig.store.pool(), "test", 0)
    }

    pub fn blocks(&self) -> u32 {
        self.rig.main().unwrap().block_count()
    }

    /// The rows in the index's order.
    pub fn sorted(&self) -> Vec<(Key, TupleId)> {
        let mut entries: Vec<_> =
            (self.rows.iter().map(|(row, key)| (key.clone(), *row))).collect();
        entries.sort_by(|left, right| compare(&self.types, &left.0, &right.0));
        entries
    }

    /// Checks the structure, the contents and both directions of search.
    pub fn check(&self) -> Outcome<Shape> {
        let shape = checker::check(&self.rig.main()?, &self.types)?;
        let sorted = self.sorted();
        assert!(shape.entries == sorted, "the entries are not the model's");
        let tree = self.open(true)?;
        for order in [Direction::Forward, Direction::Backward] {
            let found = search(&tree, &self.owner(), &[], order)?;
            assert!(found.iter().eq(sorted.iter().map(|entry| &entry.1)));
        }
        Ok(shape)
    }
}

/// All that a search finds, in forward order.
pub fn search(
    tree: &BtreeIndex,
    owner: &ResourceOwner,
    keys: &[ScanKey],
    order: Direction,
) -> Result<Vec<TupleId>, Error> {
    let (mut search, mut found) = (tree.search(owner, keys, order), Vec::new());
    while search.next_batch(&mut found)? {}
    if order == Direction::Backward {
        found.reverse();
    }
    Ok(found)
}
