//! Fetching one row, which needs no scan and no stream.

use access_common::{Error, TransactionStatus};
use storage_page::TupleId;
use storage_readstream::ResourceOwner;

use super::Row;
use crate::row::decoder::Decoder;
use crate::tuple::infomask::HAS_EXTERNAL;
use crate::visibility::Visibility;
use crate::{Selection, Table};

/// What [`Table::fetch`] finds.
#[derive(Debug)]
pub enum Fetched {
    /// No version of the row is visible.
    Nothing,
    /// Its selected columns.
    Row(Row),
    /// It has a value in the TOAST table, and so needs a [`Cursor`](super::Cursor).
    OutOfLine,
}

impl Table {
    /// The row that an index entry leads to, as `status` sees it. The selection's keys are not tested.
    #[inline]
    pub fn fetch(
        &self,
        owner: &ResourceOwner,
        status: &dyn TransactionStatus,
        root: TupleId,
        selection: &Selection,
    ) -> Result<Fetched, Error> {
        if !self.heap.has_block(root.block)? {
            return Ok(Fetched::Nothing);
        }
        self.heap.inspect_row(owner, root, |page| {
            let mut visibility = Visibility::new(status, self.heap.main.is_settled());
            let Some((item, tuple)) = page.visible_version(root.item, &mut visibility)? else {
                return Ok(Fetched::Nothing);
            };
            if tuple.infomask() & HAS_EXTERNAL != 0 {
                return Ok(Fetched::OutOfLine);
            }
            let mut row = Row::new(selection);
            row.tuples = tuple.bytes().to_vec();
            row.move_to(0, TupleId { item, ..root });
            row.load(
                0..tuple.length(),
                self,
                selection,
                &mut Decoder::new(self, owner),
            )?;
            Ok(Fetched::Row(row))
        })
    }
}
