//! Finding room for tuples: on the page that took the last one, else on one that the free-space map
//! names, else on a new one.

use access_common::write::WriteContext;
use access_common::{Error, FreeSpaceRule, revise};
use storage_bufmgr::Draft;
use storage_page::{
    BlockNumber, ItemNumber, ItemState, PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageError, PageHeader,
    TupleId,
};
use storage_readstream::PoolFile;

use super::HeapWriter;
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::tuple::HeaderEditor;

/// The longest tuple: alone on a page, with its line pointer.
pub(crate) const TUPLE_BYTES_MAX: usize = PAGE_SIZE - PAGE_HEADER_SIZE - 8;

/// A new page that is left with less room than this is not worth a change to the free-space map.
const NOTEWORTHY_BYTES: usize = 512;

/// How tuples come to be inserted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insertion {
    /// A few at a time.
    Ordinary,
    /// So many that new pages should go through the writer's ring.
    Bulk,
    /// The same, into a heap that no snapshot knows yet. They are visible to all that ever will.
    Frozen,
}

/// The page that is being filled.
struct Target<'a> {
    draft: Draft<'a>,
    is_appended: bool,
    added_bytes: usize,
    /// No line pointer before this one is unused.
    search_from: usize,
}

/// Inserts tuples, with one change for each page. Until it is finished, some may not be in the heap.
pub(super) struct Inserter<'a> {
    heap: &'a HeapWriter,
    context: WriteContext<'a>,
    insertion: Insertion,
    target: Option<Target<'a>>,
}

impl<'a> Inserter<'a> {
    pub fn new(heap: &'a HeapWriter, context: WriteContext<'a>, insertion: Insertion) -> Self {
        Self {
            heap,
            context,
            insertion,
            target: None,
        }
    }

    /// Inserts a tuple of at most [`TUPLE_BYTES_MAX`], and lets `adjust` add to its header.
    #[inline]
    pub fn insert(
        &mut self,
        tuple: HeapTuple<'_>,
        adjust: impl FnOnce(&mut HeaderEditor<'_>),
    ) -> Result<TupleId, Error> {
        // A tuple too long to leave the reserve gets an empty page.
        let needed: usize =
            (tuple.length().next_multiple_of(8) + self.heap.reserved_bytes).min(TUPLE_BYTES_MAX);
        let target: &mut Target<'a> = loop {
            match &mut self.target {
                Some(target) if room_on(&target.draft) >= needed => break target,
                _ => self.move_on(needed)?,
            }
        };
        target.added_bytes += tuple.length();
        let block: BlockNumber = target.draft.block();
        revise(&mut target.draft, |page: &mut Page| {
            let item: ItemNumber = place(page, tuple, &mut target.search_from)?;
            let id: TupleId = TupleId { block, item };
            let mut header: HeaderEditor<'_> = HeaderEditor::of(page, item)?;
            header.stamp_inserted(self.context.transaction.short(), id);
            if self.insertion == Insertion::Frozen {
                header.freeze();
            }
            adjust(&mut header);
            Ok(id)
        })
    }

    #[inline(never)]
    fn move_on(&mut self, needed: usize) -> Result<(), Error> {
        let HeapWriter {
            heap, free_space, ..
        } = self.heap;
        let (writer, file): (_, &PoolFile) = (self.context.writer, heap.main.file());
        let blocks: u32 = heap.main.block_count();
        let mut block: Option<BlockNumber> = None;
        match self.target.take() {
            None => block = self.heap.target.get().filter(|block| block.0 < blocks),
            Some(full) => {
                let room: (BlockNumber, usize) = (full.draft.block(), room_on(&full.draft));
                let is_noteworthy: bool =
                    !full.is_appended || room.1 >= self.heap.reserved_bytes + NOTEWORTHY_BYTES;
                self.apply(full)?;
                if is_noteworthy {
                    free_space.record(writer, &[room])?;
                }
            }
        }
        // A rebuild keeps its rows in order, which also makes its size predictable.
        while block.is_none()
            && self.insertion != Insertion::Frozen
            && let Some(found) = free_space.find(writer, needed)?
        {
            match found.0 < blocks {
                true => block = Some(found),
                false => free_space.record(writer, &[(found, 0)])?,
            }
        }
        // The last page is in the map only once it has been found full.
        if block.is_none() && self.heap.target.get().is_none() {
            block = blocks.checked_sub(1).map(BlockNumber);
        }

        let draft: Draft<'a> = match (block, self.insertion) {
            (Some(block), _) => self.heap.edit(self.context, block)?,
            (None, Insertion::Ordinary) => formatted(writer.append(file)?),
            (None, _) => formatted(writer.blank_streamed(file, BlockNumber(blocks))?),
        };
        self.heap.target.set(Some(draft.block()));
        self.target = Some(Target {
            draft,
            is_appended: block.is_none(),
            added_bytes: 0,
            search_from: 0,
        });
        Ok(())
    }

    fn apply(&self, target: Target<'a>) -> Result<(), Error> {
        self.heap.activity.note_inserted(target.added_bytes);
        match target.added_bytes {
            0 => Ok(()),
            _ => self.heap.apply(self.context, target.draft),
        }
    }

    pub fn finish(mut self) -> Result<(), Error> {
        self.target
            .take()
            .map_or(Ok(()), |target| self.apply(target))
    }
}

fn formatted(mut draft: Draft<'_>) -> Draft<'_> {
    draft.format(());
    draft
}

/// The longest tuple that a heap's page can take, padding included.
#[inline]
pub(super) fn room_on(page: &Page) -> usize {
    HeapPage::parse(page).map_or(0, |page| page.free_space(FreeSpaceRule::Usable) as usize)
}

/// Copies a tuple onto a page with room for it, under the first unused line pointer from `search_from`
/// on, or else a new one.
#[inline]
pub(super) fn place(
    page: &mut Page,
    tuple: HeapTuple<'_>,
    search_from: &mut usize,
) -> Result<ItemNumber, PageError> {
    let count: usize = page.line_pointers().len();
    let mut index: usize = count;
    if page.header().pd_flags & PageHeader::HAS_FREE_LINES != 0 {
        let is_unused = |&index: &usize| page.line_pointers()[index].state() == ItemState::Unused;
        index = (*search_from..count).find(is_unused).unwrap_or(count);
    }
    if index == count {
        page.header_mut().pd_flags &= !PageHeader::HAS_FREE_LINES;
        page.push_item(tuple.bytes())?;
    } else {
        page.put_item(index, tuple.bytes())?;
    }
    *search_from = index + 1;
    Ok(ItemNumber::from_index(index))
}
