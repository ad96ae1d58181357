//! A page of a heap.

use access_common::{Fault, FreeSpaceRule};
use storage_page::{ItemNumber, ItemState, LinePointer, PAGE_SIZE, Page, PageFault, PageHeader};

use crate::HeapTuple;

/// As many of the smallest tuples as fit on a page. A heap never makes more line pointers.
pub(crate) const TUPLES_PER_PAGE_MAX: usize = 291;

/// What a sequence keeps in its special space. Tables have none.
const SEQUENCE_MAGIC: u32 = 0x1717;

/// A page whose layout is a heap's. Its tuples are checked as they are used.
#[derive(Clone, Copy)]
pub(crate) struct HeapPage<'page>(&'page Page);

impl<'page> HeapPage<'page> {
    #[inline]
    pub fn parse(page: &'page Page) -> Result<Self, PageFault> {
        if usize::from(page.header().pd_special) != PAGE_SIZE
            && !page.is_new()
            && page.special::<[u32; 2]>()?[0] != SEQUENCE_MAGIC
        {
            return Err(PageFault::Content("it is not a table's page"));
        }
        if page.line_pointers().len() > TUPLES_PER_PAGE_MAX {
            return Err(PageFault::Content(
                "it has more line pointers than a table's page can",
            ));
        }
        Ok(Self(page))
    }

    /// Visits the tuples that have storage. Dead stubs and redirects have none.
    #[inline]
    pub fn for_each_tuple(
        self,
        mut visit: impl FnMut(ItemNumber, HeapTuple<'page>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        for (index, &pointer) in self.0.line_pointers().iter().enumerate() {
            if pointer.state() == ItemState::Normal {
                let item: ItemNumber = ItemNumber::from_index(index);
                visit(item, self.tuple_at(item, pointer)?)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn tuple_at(
        self,
        item: ItemNumber,
        pointer: LinePointer,
    ) -> Result<HeapTuple<'page>, PageFault> {
        HeapTuple::parse(self.0.item_at(item, pointer)?).ok_or(PageFault::Item {
            item,
            problem: "its tuple header does not fit its length",
        })
    }

    pub fn free_space(self, rule: FreeSpaceRule) -> u64 {
        if rule == FreeSpaceRule::Usable && self.is_out_of_line_pointers() {
            return 0;
        }
        rule.free_space(self.0)
    }

    fn is_out_of_line_pointers(self) -> bool {
        let pointers: &[LinePointer] = self.0.line_pointers();
        let has_unused = || {
            self.0.header().pd_flags & PageHeader::HAS_FREE_LINES != 0
                && pointers
                    .iter()
                    .any(|pointer| pointer.state() == ItemState::Unused)
        };
        pointers.len() >= TUPLES_PER_PAGE_MAX && !has_unused()
    }
}
