//! B-trees as an [`IndexMethod`].

use std::sync::Arc;

use access_common::check::{CheckedKey, IndexChecker, RowKeys};
use access_common::method::{
    Counter, Forecaster, IndexMethod, IndexOptions, IndexSearch, IndexWriting, Matches, Planner,
    Properties, SearchRequest,
};
use access_common::wal::{Manager, Redo};
use access_common::write::{FreeSpaceMap, IndexWriter};
use access_common::{Direction, Error, RelationFile, ResourceOwner, ScanKey};
use types::Type;

use crate::check::{BtreeCheck, BtreeKeys};
use crate::rebuild::forecast;
use crate::{BtreeIndex, BtreeWriter, tuple_statistics};

/// All that can be done with a B-tree.
#[derive(Clone, Copy, Debug)]
pub struct Btree;

impl IndexMethod for Btree {
    fn name(&self) -> &'static str {
        "btree"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::BTREE, crate::redo::change))
    }

    fn properties(&self) -> Properties {
        Properties {
            is_ordered: true,
            can_be_unique: true,
            ..Properties::default()
        }
    }

    fn planner(&self) -> Option<Planner> {
        Some(plan)
    }

    fn writing(&self) -> Option<&dyn IndexWriting> {
        Some(self)
    }

    fn checker<'a>(
        &self,
        file: &'a RelationFile,
        keys: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(BtreeCheck::new(file, keys)))
    }

    fn row_keys(&self, _: &RelationFile, keys: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(Box::new(BtreeKeys(keys)))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(forecast)
    }

    fn counter(&self) -> Option<Counter> {
        Some(tuple_statistics)
    }
}

impl IndexWriting for Btree {
    fn open(
        &self,
        file: RelationFile,
        free_space: FreeSpaceMap,
        key_types: Vec<Type>,
        options: &IndexOptions,
    ) -> Box<dyn IndexWriter> {
        Box::new(
            BtreeWriter::new(file, free_space, key_types, options.is_unique)
                .descending(&options.descending),
        )
    }
}

#[derive(Debug)]
struct Planned(BtreeIndex, Vec<ScanKey>);

fn plan(request: SearchRequest) -> Result<Box<dyn IndexSearch>, Error> {
    let index = BtreeIndex::open(request.file, request.columns)?;
    Ok(Box::new(Planned(index, request.keys)))
}

impl IndexSearch for Planned {
    fn run<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        direction: Direction,
        _: usize,
    ) -> Result<Matches<'a>, Error> {
        Ok(Matches::InOrder(Box::new(
            self.0.search(owner, &self.1, direction),
        )))
    }
}
