//! Changing a GIN index on arrays.
//!
//! New rows go to the end of the pending list, which costs two pages however many keys they have. Once
//! it is long, it is *inverted* into each key's rows and merged into the trees, a leaf at a time. A
//! build inverts the whole table in the same way, and writes the trees from the bottom up.
//!
//! Every step leaves a whole index, so there is little to repair after a crash:
//!
//! * A split or a merge of pages changes their parent in the same step.
//! * A row joins the pending list in one step. Pages that were written for it in vain lead nowhere,
//!   and the next vacuum frees them.
//! * Entries leave the pending list only when all are in the trees, and adding one twice does nothing.

mod build;
mod bulk_delete;
mod clean_up;
mod dictionary;
mod inverter;
mod items;
mod key;
mod key_tree;
mod node;
mod pages;
mod pending;
mod posting_tree;
mod shrink;
mod split;
mod tuple;

use access_common::write::{
    DeadRows, FreeSpaceMap, IndexBuilder, IndexValues, IndexWriter, WriteContext,
};
use access_common::{Error, RelationFile};
use storage_page::TupleId;
use types::Type;

use build::Builder;
use key::{Key, KeyTypes, Refusal};
use pages::Pages;

/// A GIN index on array columns that can be changed.
///
/// Each distinct element of an array is a key. NULL elements, empty arrays and NULL arrays have a
/// placeholder each. Keys are never compressed, so one of more than about 2,700 bytes is refused.
#[derive(Debug)]
pub struct GinWriter {
    file: RelationFile,
    free_space: FreeSpaceMap,
    types: KeyTypes,
}

impl GinWriter {
    /// A writer for the index in `file`, with the type of the elements of each of its columns.
    pub fn new(file: RelationFile, free_space: FreeSpaceMap, element_types: Vec<Type>) -> Self {
        Self {
            file,
            free_space,
            types: KeyTypes::new(element_types),
        }
    }

    fn pages<'a>(&'a self, context: WriteContext<'a>) -> Pages<'a> {
        Pages {
            file: &self.file,
            free_space: &self.free_space,
            context,
        }
    }
}

impl IndexWriter for GinWriter {
    fn build<'a>(
        &'a self,
        context: WriteContext<'a>,
        _expected_rows: u64,
    ) -> Result<Box<dyn IndexBuilder + 'a>, Error> {
        Ok(Box::new(Builder::new(context, &self.file, &self.types)))
    }

    fn check_size(&self, values: &IndexValues<'_>) -> Result<(), Error> {
        match (self.types).extract(values, |key: Key<'_>| self.types.check(key)) {
            Err(Refusal::Other(error)) => Err(*error),
            // That is no matter of size, and the insert can name the row.
            Ok(()) | Err(Refusal::Malformed(_)) => Ok(()),
        }
    }

    fn insert(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        pending::insert(self.pages(context), &self.types, values, row)
    }

    fn bulk_delete(&self, context: WriteContext<'_>, dead: &DeadRows) -> Result<u64, Error> {
        pending::merge(self.pages(context), &self.types)?;
        bulk_delete::remove_rows(self.pages(context), dead)
    }

    fn clean_up(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        pending::merge(self.pages(context), &self.types)?;
        clean_up::clean_up(self.pages(context))
    }
}
