//! Changing a bloom index.
//!
//! Entries have no order and pages no links, so every step changes one data page and at most the
//! metapage. Nothing leads a reader to a page, so a deleted one can be reused at once.
//!
//! Two hints say where there is room: the metapage's not-full list, and the free-space map for
//! deleted pages and those that the list is too short for. Either may be out of date.

mod build;
mod insert;
mod shape;
mod vacuum;

use access_common::write::{
    DeadRows, FreeSpaceMap, IndexBuilder, IndexValues, IndexWriter, WriteContext,
};
use access_common::{Error, RelationFile};
use storage_page::{BlockNumber, TupleId};
use types::Type;

use crate::signature::Signer;
use build::Builder;
pub use shape::{BloomShape, ShapeError};

const METAPAGE: BlockNumber = BlockNumber(0);

/// A bloom index that can be built and changed.
#[derive(Clone, Debug)]
pub struct BloomWriter {
    file: RelationFile,
    free_space: FreeSpaceMap,
    types: Vec<Type>,
    shape: BloomShape,
}

impl BloomWriter {
    /// A writer for the index in `file`, on columns of these `types`. Only a build uses `shape`, which
    /// should have passed [`BloomShape::check`]. From then on the metapage has the say.
    pub fn new(
        file: RelationFile,
        free_space: FreeSpaceMap,
        types: Vec<Type>,
        shape: BloomShape,
    ) -> Self {
        Self {
            file,
            free_space,
            types,
            shape,
        }
    }

    /// Turns the all-zero `entry` into that of a row. A NULL sets no bits.
    #[inline]
    fn form_entry(
        &self,
        signer: &Signer,
        values: &IndexValues<'_>,
        row: TupleId,
        entry: &mut [u8],
    ) -> Result<(), Error> {
        let (address, signature) = entry.split_at_mut(TupleId::SIZE);
        address.copy_from_slice(&row.to_bytes());
        for (column, (column_type, datum)) in self.types.iter().zip(values).enumerate() {
            let Some(datum) = datum else { continue };
            let malformed = |cause| Error::MalformedKey { row, cause };
            if let Some(hash) = column_type.hash(datum).map_err(malformed)? {
                signer.add_value(signature, column, hash);
            }
        }
        Ok(())
    }
}

impl IndexWriter for BloomWriter {
    fn build<'a>(
        &'a self,
        context: WriteContext<'a>,
        _expected_rows: u64,
    ) -> Result<Box<dyn IndexBuilder + 'a>, Error> {
        Ok(Box::new(Builder::new(self, context.writer)))
    }

    fn insert(
        &self,
        context: WriteContext<'_>,
        values: &IndexValues<'_>,
        row: TupleId,
    ) -> Result<(), Error> {
        self.add_row(context.writer, values, row)
    }

    fn bulk_delete(&self, context: WriteContext<'_>, dead: &DeadRows) -> Result<u64, Error> {
        self.remove_rows(context.writer, dead)
    }

    fn clean_up(&self, context: WriteContext<'_>) -> Result<u32, Error> {
        self.record_room(context.writer)
    }
}
