//! The three kinds of B-tree tuple. The method flag says that the TID field is not a row's address:
//!
//! | Kind    | Flag  | TID's block         | TID's item                         |
//! |---------|-------|---------------------|------------------------------------|
//! | Entry   | clear | the row's           | the row's                          |
//! | Posting | set   | offset of the list  | `POSTING` and the number of rows   |
//! | Pivot   | set   | the child, if any   | the number of key columns it keeps |
//!
//! A posting tuple stands for several rows with equal keys. Pivots are high keys and downlinks; they
//! drop the trailing columns that are not needed to separate two pages.

use access_common::{Fields, IndexTuple};
use storage_page::{BlockNumber, PageFault, TupleId};

const COUNT_MASK: u16 = 0x0FFF;
const POSTING: u16 = 0x2000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BtreeTuple<'page>(pub IndexTuple<'page>);

impl<'page> BtreeTuple<'page> {
    #[inline]
    pub fn fields(self) -> Fields<'page> {
        self.0.fields()
    }

    /// How many key columns it has, if it is a pivot that may have dropped some.
    #[inline]
    pub fn kept_columns(self) -> Option<usize> {
        let item: u16 = self.0.tuple_id().item.0;
        (self.0.has_method_flag() && item & POSTING == 0).then_some(usize::from(item & COUNT_MASK))
    }

    /// Where a downlink leads.
    pub fn child(self) -> BlockNumber {
        self.0.tuple_id().block
    }

    /// Appends the rows of a leaf's tuple, in ascending order.
    #[inline]
    pub fn append_rows(self, out: &mut Vec<TupleId>) -> Result<(), PageFault> {
        let id: TupleId = self.0.tuple_id();
        if !self.0.has_method_flag() {
            out.push(id);
            return Ok(());
        }
        let list: Option<&[[u8; TupleId::SIZE]]> = (self.0.bytes().get(id.block.0 as usize..))
            .and_then(|rest: &[u8]| {
                rest.as_chunks()
                    .0
                    .get(..usize::from(id.item.0 & COUNT_MASK))
            })
            .filter(|_| id.item.0 & POSTING != 0);
        let list: &[[u8; TupleId::SIZE]] =
            list.ok_or(PageFault::Content("a posting list is malformed"))?;
        out.extend(list.iter().copied().map(TupleId::from_bytes));
        Ok(())
    }
}
