//! Bloom indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::check::{CheckedKey, IndexChecker, RowKeys};
use access_common::method::{
    Forecaster, IndexMethod, IndexOptions, IndexSearch, IndexWriting, Matches, Planner,
    SearchRequest,
};
use access_common::wal::{GENERIC, Redo};
use access_common::write::{FreeSpaceMap, IndexWriter};
use access_common::{Direction, Error, RelationFile, ResourceOwner};
use types::Type;

use crate::check::BloomCheck;
use crate::rebuild::forecast;
use crate::{BloomIndex, BloomShape, BloomWriter};

/// All that can be done with a bloom index.
#[derive(Clone, Copy, Debug)]
pub struct Bloom;

impl IndexMethod for Bloom {
    fn name(&self) -> &'static str {
        "bloom"
    }

    fn redo(&self) -> Option<Redo> {
        Some(GENERIC)
    }

    fn has_operator_class(&self, name: &str, input_type: u32) -> bool {
        matches!(
            (name, Type::builtin(input_type)),
            ("int4_ops", Some(Type::Int4)) | ("text_ops", Some(Type::Text))
        )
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
        Some(Box::new(BloomCheck::new(file, keys)))
    }

    fn row_keys(&self, file: &RelationFile, keys: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(BloomCheck::new(file, &keys).into_row_keys(keys))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(forecast)
    }
}

impl IndexWriting for Bloom {
    fn complete(
        &self,
        columns: &[(String, &Type)],
        mut options: IndexOptions,
    ) -> Result<IndexOptions, String> {
        if options.column_bits.len() > columns.len() {
            return Err("there are more bit counts than columns".to_owned());
        }
        (options.column_bits).resize(columns.len(), BloomShape::DEFAULT_COLUMN_BITS);
        let shape = shape_of(&options);
        shape.check().map_err(|error| error.to_string())?;
        options.signature_bits = Some(shape.signature_bits);
        Ok(options)
    }

    fn open(
        &self,
        file: RelationFile,
        free_space: FreeSpaceMap,
        key_types: Vec<Type>,
        options: &IndexOptions,
    ) -> Box<dyn IndexWriter> {
        Box::new(BloomWriter::new(
            file,
            free_space,
            key_types,
            shape_of(options),
        ))
    }
}

fn shape_of(options: &IndexOptions) -> BloomShape {
    BloomShape {
        signature_bits: (options.signature_bits).unwrap_or(BloomShape::DEFAULT_SIGNATURE_BITS),
        bits_per_column: options.column_bits.clone(),
    }
}

/// An index, and the columns that must equal a value, each with that value's hash.
#[derive(Debug)]
struct Planned(BloomIndex, Vec<(usize, u32)>);

fn plan(request: SearchRequest) -> Result<Box<dyn IndexSearch>, Error> {
    let hashes: Vec<_> = (request.required_values())
        .filter_map(|(column, value)| Some((column, value.value_type.hash(&value.datum).ok()??)))
        .collect();
    if hashes.is_empty() {
        return Err(Error::Unsearchable(
            "a bloom index needs an equality condition on one of its columns",
        ));
    }
    Ok(Box::new(Planned(BloomIndex::open(request.file)?, hashes)))
}

impl IndexSearch for Planned {
    fn run<'a>(
        &'a self,
        _: &'a ResourceOwner,
        _: Direction,
        memory_bytes: usize,
    ) -> Result<Matches<'a>, Error> {
        self.0.search(&self.1, memory_bytes).map(Matches::Bitmap)
    }
}
