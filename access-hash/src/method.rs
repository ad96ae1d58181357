//! Hash indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::check::{CheckedKey, IndexChecker, RowKeys};
use access_common::method::{
    Counter, Forecaster, IndexMethod, IndexOptions, IndexSearch, IndexWriting, Matches, Planner,
    Properties, SearchRequest,
};
use access_common::wal::{Manager, Redo};
use access_common::write::{FreeSpaceMap, IndexWriter};
use access_common::{Direction, Error, RelationFile, ResourceOwner, TidSource, TupleId};
use types::Type;

use crate::check::{HashCheck, Hashes};
use crate::write::forecast;
use crate::{HashIndex, HashWriter, tuple_statistics};

/// All that can be done with a hash index.
#[derive(Clone, Copy, Debug)]
pub struct Hash;

impl IndexMethod for Hash {
    fn name(&self) -> &'static str {
        "hash"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::HASH, crate::redo::change))
    }

    fn properties(&self) -> Properties {
        Properties {
            is_sized_by_statistics: true,
            repeats_rows: true,
            omits_nulls: true,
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
        is_settled: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(HashCheck::new(is_settled.then_some(file), keys)))
    }

    fn row_keys(&self, _: &RelationFile, keys: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(Box::new(Hashes(keys.first()?.hashed_as().cloned())))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(forecast)
    }

    fn counter(&self) -> Option<Counter> {
        Some(tuple_statistics)
    }
}

impl IndexWriting for Hash {
    fn complete(
        &self,
        columns: &[(String, &Type)],
        options: IndexOptions,
    ) -> Result<IndexOptions, String> {
        match columns {
            [_] => options.without_signature(),
            _ => Err("a hash index has exactly one column".to_owned()),
        }
    }

    fn open(
        &self,
        file: RelationFile,
        _: FreeSpaceMap,
        mut key_types: Vec<Type>,
        _: &IndexOptions,
    ) -> Box<dyn IndexWriter> {
        Box::new(HashWriter::new(file, key_types.swap_remove(0)))
    }
}

/// An index, and the hashes under which it may have filed the value that its column must equal.
#[derive(Debug)]
struct Planned(HashIndex, Vec<u32>);

fn plan(request: SearchRequest) -> Result<Box<dyn IndexSearch>, Error> {
    let hashes = (request.required_values())
        .filter_map(|(_, value)| value.value_type.possible_hashes(&value.datum).ok())
        .find(|hashes| !hashes.is_empty())
        .ok_or(Error::Unsearchable(
            "a hash index needs an equality condition on its column",
        ))?;
    Ok(Box::new(Planned(HashIndex::open(request.file)?, hashes)))
}

impl IndexSearch for Planned {
    fn run<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        _: Direction,
        _: usize,
    ) -> Result<Matches<'a>, Error> {
        let mut rows: Vec<TupleId> = Vec::new();
        for &hash in &self.1 {
            self.0.search(owner, hash).next_batch(&mut rows)?;
        }
        Ok(Matches::InOrder(Box::new(rows)))
    }
}
