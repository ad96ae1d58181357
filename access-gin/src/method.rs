//! GIN indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::check::{CheckedKey, IndexChecker, RowKeys, Unkeyed};
use access_common::method::{
    Forecaster, IndexMethod, IndexOptions, IndexSearch, IndexWriting, Matches, Planner, Properties,
    SearchRequest,
};
use access_common::wal::{Manager, Redo};
use access_common::write::{FreeSpaceMap, IndexWriter};
use access_common::{Direction, Error, RelationFile, ResourceOwner, ScanKey, Test, TidBitmap};
use types::{Type, Value};

use crate::check::GinCheck;
use crate::{ArrayMatch, GinIndex, GinWriter, index_statistics};

/// All that can be done with a GIN index. Only those on arrays are searched and written.
#[derive(Clone, Copy, Debug)]
pub struct Gin;

impl IndexMethod for Gin {
    fn name(&self) -> &'static str {
        "gin"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::GIN, crate::redo::change))
    }

    fn properties(&self) -> Properties {
        Properties {
            has_unlinked_pages: true,
            repeats_rows: true,
            has_derived_keys: true,
            forecast_error_percent: 10,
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
        _: &'a RelationFile,
        keys: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(GinCheck(keys)))
    }

    fn row_keys(&self, _: &RelationFile, _: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(Box::new(Unkeyed))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(crate::rebuild::forecast)
    }

    fn pending_blocks(&self, file: &RelationFile) -> Result<Option<u32>, Error> {
        Ok(Some(index_statistics(file)?.pending_pages))
    }
}

impl IndexWriting for Gin {
    fn complete(
        &self,
        columns: &[(String, &Type)],
        options: IndexOptions,
    ) -> Result<IndexOptions, String> {
        match columns
            .iter()
            .find(|(_, found)| !matches!(found, Type::Array(_)))
        {
            None => options.without_signature(),
            Some((name, found)) => Err(format!(
                "a GIN index is for arrays, and column {name} has type {found}"
            )),
        }
    }

    fn key_type(&self, column_type: &Type) -> Type {
        match column_type {
            Type::Array(element) => Type::clone(element),
            other => other.clone(),
        }
    }

    fn open(
        &self,
        file: RelationFile,
        free_space: FreeSpaceMap,
        key_types: Vec<Type>,
        _: &IndexOptions,
    ) -> Box<dyn IndexWriter> {
        Box::new(GinWriter::new(file, free_space, key_types))
    }
}

/// One condition on an array.
#[derive(Debug)]
struct ArraySearch {
    column: usize,
    element_type: Type,
    elements: Vec<Vec<u8>>,
    wanted: ArrayMatch,
}

impl ArraySearch {
    fn of(key: &ScanKey) -> Option<Self> {
        let (constant, wanted) = match &key.test {
            Test::Contains(constant) => (constant, ArrayMatch::All),
            Test::Overlaps(constant) => (constant, ArrayMatch::Any),
            _ => return None,
        };
        let Ok(Value::Array(array)) = constant.value_type.decode(&constant.datum) else {
            return None;
        };
        // No array has NULL in this sense, which the test on the rows takes care of.
        let elements: Vec<_> = array.elements().collect::<Result<_, _>>().ok()?;
        Some(Self {
            column: key.column,
            element_type: array.element_type().clone(),
            elements: elements.into_iter().flatten().map(<[u8]>::to_vec).collect(),
            wanted,
        })
    }
}

#[derive(Debug)]
struct Planned(GinIndex, Vec<ArraySearch>);

fn plan(request: SearchRequest) -> Result<Box<dyn IndexSearch>, Error> {
    let mut searches: Vec<_> = request
        .deterministic_keys()
        .filter_map(ArraySearch::of)
        .collect();
    if searches.is_empty() {
        return Err(Error::Unsearchable(
            "a GIN index needs an @> or && condition on one of its array columns",
        ));
    }
    // Every array contains the empty one.
    searches.retain(|search| search.wanted == ArrayMatch::Any || !search.elements.is_empty());
    Ok(Box::new(Planned(
        GinIndex::open(request.file, request.columns)?,
        searches,
    )))
}

impl IndexSearch for Planned {
    fn run<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        _: Direction,
        memory_bytes: usize,
    ) -> Result<Matches<'a>, Error> {
        let mut rows: Option<TidBitmap> = None;
        for ArraySearch {
            column,
            element_type,
            elements,
            wanted,
        } in &self.1
        {
            let elements: Vec<_> = elements.iter().map(Vec::as_slice).collect();
            let mut found = (self.0).search(
                owner,
                *column,
                element_type,
                &elements,
                *wanted,
                memory_bytes,
            )?;
            if let Some(earlier) = &rows {
                found.intersect(earlier);
            }
            rows = Some(found);
        }
        Ok(rows.map_or(Matches::Unrestricted, Matches::Bitmap))
    }
}
