//! Changing a hash index.
//!
//! The index grows by *linear hashing*: whenever the entries outnumber what its buckets should hold,
//! the next bucket in turn is split, however full that one is. A bucket that fills up before its turn
//! gets overflow pages. Buckets are never merged, and the file never shrinks.
//!
//! Two rules keep searches right, and make any step safe as the last before a crash:
//!
//! * A step that moves or removes entries, or frees a page, includes the bucket's primary page. It
//!   thus waits for the searches in that chain, and a freed page can be reused at once.
//! * Only the metapage says where the index ends. A failed step may leave all-zero pages beyond that.

mod build;
mod editor;
mod entry;
mod forecast;
mod growth;
mod insert;
mod overflow;
mod split;
mod sweep;
mod vacuum;

use access_common::write::{DeadRows, IndexBuilder, IndexValues, IndexWriter, WriteContext};
use access_common::{Error, RelationFile};
use storage_page::TupleId;
use types::Type;

pub(crate) use forecast::forecast;
pub(crate) use growth::{BITMAP_LIST_OFFSET, BITMAPS_MAX};
pub(crate) use overflow::{format_bitmap_page, place_of};

use build::Builder;
use editor::Editor;
use entry::Entry;

/// A hash index that can be built and changed.
#[derive(Clone, Debug)]
pub struct HashWriter {
    file: RelationFile,
    key_type: Type,
}

impl HashWriter {
    /// A writer for the index in `file`, on one column of `key_type`.
    pub fn new(file: RelationFile, key_type: Type) -> Self {
        Self { file, key_type }
    }

    /// The hash of a row's key. A NULL has none, and is not indexed.
    #[inline]
    fn hash_of(&self, values: &IndexValues<'_>, row: TupleId) -> Result<Option<u32>, Error> {
        let Some(Some(datum)) = values.first() else {
            return Ok(None);
        };
        (self.key_type.hash(datum)).map_err(|cause| Error::MalformedKey { row, cause })
    }

    /// The OID of PostgreSQL 18's hash function for the key. The server records it and never uses it.
    fn function_oid(&self) -> u32 {
        match self.key_type {
            Type::Bool => 6417,
            Type::Int2 => 449,
            Type::Int4 => 450,
            Type::Int8 => 949,
            Type::Float4 => 451,
            Type::Float8 => 452,
            Type::Numeric => 432,
            Type::Text => 400,
            Type::Bytea => 6413,
            Type::Date => 6415,
            Type::Timestamp => 2039,
            Type::TimestampTz => 6425,
            Type::Uuid => 2963,
            Type::Array(_) => 626,
            // No other type can be stored.
            _ => 0,
        }
    }
}

impl IndexWriter for HashWriter {
    fn build<'a>(
        &'a self,
        context: WriteContext<'a>,
        expected_rows: u64,
    ) -> Result<Box<dyn IndexBuilder + 'a>, Error> {
        Ok(Box::new(Builder::new(self, context, expected_rows)))
    }

    fn insert(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        match self.hash_of(values, row)? {
            Some(hash) => Editor::open(context.writer, &self.file)?.insert(Entry::new(hash, row)),
            None => Ok(()),
        }
    }

    fn bulk_delete(&self, context: WriteContext<'_>, dead: &DeadRows) -> Result<u64, Error> {
        Editor::open(context.writer, &self.file)?.remove_rows(dead)
    }

    fn clean_up(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        let mut editor: Editor<'_> = Editor::open(context.writer, &self.file)?;
        editor.finish_latest_split()?;
        editor.count_free_pages()
    }
}
