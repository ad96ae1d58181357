//! The quick way through a page on which nothing is wrong, and whose live rows have all their values in place.
//!
//! It only accepts. Any other page takes the checks of one row at a time, which say what is wrong.

use access_common::check::{ForkFindings, check_line_pointers};
use storage_page::{BlockNumber, ItemNumber, ItemState, PAGE_SIZE, Page};

use super::{Limits, MapBits, RowCheck, check_page, header_problem};
use crate::page::HeapPage;
use crate::tuple::infomask::*;
use crate::{Attribute, HeapTuple};

/// The rows of a sound page.
#[derive(Debug)]
pub struct PlainRows<'page> {
    /// For each live row, the item that its index entries lead to, and the one that holds it.
    pub live: Vec<[ItemNumber; 2]>,
    /// The items that entries may still lead to, although no version of their rows lives.
    pub dead: Vec<ItemNumber>,
    /// Column after column, each with room for `capacity` rows.
    datums: Vec<Option<&'page [u8]>>,
    capacity: usize,
}

impl<'page> PlainRows<'page> {
    /// One column of the live rows, if the table has it.
    #[inline]
    pub fn column(&self, position: usize) -> Option<&[Option<&'page [u8]>]> {
        self.datums
            .get(position * self.capacity..)?
            .get(..self.live.len())
    }

    /// All columns of one of them.
    #[inline]
    pub fn row(&self, number: usize) -> impl Iterator<Item = Option<&'page [u8]>> {
        self.datums
            .iter()
            .skip(number)
            .step_by(self.capacity)
            .copied()
    }

    #[inline(always)]
    fn add(
        &mut self,
        items: [ItemNumber; 2],
        tuple: HeapTuple<'page>,
        attributes: &[Attribute],
    ) -> Option<()> {
        let (data, row, capacity) = (tuple.data(), self.live.len(), self.capacity);
        let datums = &mut self.datums[..];
        let end = tuple.split_plain(
            attributes,
            #[inline(always)]
            |column, place| datums[column * capacity + row] = place.map(|it| &data[it]),
        )?;
        self.live.push(items);
        (end == data.len() && tuple.column_count() <= attributes.len()).then_some(())
    }
}

impl RowCheck<'_> {
    /// The rows of a table's page, if it would pass [`check_page`], [`Self::for_each_root`] and, given `limits`,
    /// [`Self::check_versions`].
    pub fn plain_rows<'page>(
        &mut self,
        (block, page): (BlockNumber, &'page Page),
        limits: Option<Limits>,
        bits: MapBits,
    ) -> Option<PlainRows<'page>> {
        let (attributes, heap_page) = (self.attributes?, HeapPage::parse(page).ok()?);
        let capacity = page.line_pointers().len();
        let mut rows = PlainRows {
            live: Vec::with_capacity(capacity),
            dead: Vec::new(),
            datums: vec![None; capacity * attributes.len()],
            capacity,
        };
        if add_frozen(&mut rows, heap_page, attributes)? {
            let is_sound = usize::from(page.header().pd_special) == PAGE_SIZE
                && bits.fit(page)
                && check_line_pointers(page).is_ok();
            return is_sound.then_some(rows);
        }
        rows.live.clear();
        check_page(page, false).ok()?;
        let add = |root, live: Option<(ItemNumber, HeapTuple<'page>)>| match live {
            Some((item, tuple)) => rows
                .add([root, item], tuple, attributes)
                .ok_or("it is not plain"),
            None => {
                rows.dead.push(root);
                Ok(())
            }
        };
        self.for_each_chain(page, add).ok()?;
        let mut findings = ForkFindings::default();
        if let Some(limits) = limits {
            self.check_versions((block, page), limits, bits, &mut findings)
                .ok()?;
        }
        findings.is_empty().then_some(rows)
    }
}

/// Most pages of a large table hold only frozen tuples, which name no transaction and no other version. Says whether this
/// is one.
#[inline(never)]
fn add_frozen<'page>(
    rows: &mut PlainRows<'page>,
    page: HeapPage<'page>,
    attributes: &[Attribute],
) -> Option<bool> {
    const SETTLED: u16 = XMIN_FROZEN | XMAX_INVALID;
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item = ItemNumber::from_index(index);
        let tuple = match pointer.state() {
            ItemState::Normal => page.tuple_at(item, pointer).ok()?,
            ItemState::Unused => continue,
            ItemState::Dead | ItemState::Redirect => return Some(false),
        };
        if tuple.infomask() & (SETTLED | XMAX_IS_MULTI) != SETTLED
            || tuple.raw_xmax() != 0
            || tuple.is_in_hot_chain()
        {
            return Some(false);
        }
        header_problem(tuple).is_none().then_some(())?;
        rows.add([item, item], tuple, attributes)?;
    }
    Some(true)
}
