//! The quick way through a page on which nothing is wrong, and whose live rows have all their values in place.
//!
//! It only accepts. Any other page takes the checks of one row at a time, which say what is wrong.

use access_common::check::{ForkFindings, check_line_pointers};
use storage_page::{BlockNumber, ItemNumber, ItemState, LinePointer, PAGE_SIZE, Page};

use super::{Limits, MapBits, RowCheck, check_page, header_problem};
use crate::alike::Alike;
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

    /// Adds a whole page's, if they are frozen and sound, and says whether it has.
    #[inline(never)]
    fn add_alike(&mut self, all: Alike<'page>, attributes: &[Attribute]) -> bool {
        let is_sound = is_settled(all.first)
            && header_problem(all.first).is_none()
            && all.first.column_count() <= attributes.len()
            && all.split_plain(attributes, |_, place| match place {
                Some(place) => self.datums.extend(all.column(place).map(Some)),
                None => self.datums.extend(std::iter::repeat_n(None, all.count)),
            }) == Some(all.first.data().len());
        match is_sound {
            true => self
                .live
                .extend((0..all.count).map(|it| [ItemNumber::from_index(it); 2])),
            false => self.datums.clear(),
        }
        is_sound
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
            datums: Vec::with_capacity(capacity * attributes.len()),
            capacity,
        };
        let has_sound_header = || {
            usize::from(page.header().pd_special) == PAGE_SIZE
                && page
                    .lower_part()
                    .len()
                    .is_multiple_of(size_of::<LinePointer>())
                && bits.fit(page)
        };
        if Alike::on(heap_page).is_some_and(|all| rows.add_alike(all, attributes)) {
            return has_sound_header().then_some(rows);
        }
        rows.datums.resize(capacity * attributes.len(), None);
        if add_frozen(&mut rows, heap_page, attributes)? {
            return (has_sound_header() && check_line_pointers(page).is_ok()).then_some(rows);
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

/// Whether it is frozen, and names no transaction and no other version.
#[inline(always)]
fn is_settled(tuple: HeapTuple<'_>) -> bool {
    const SETTLED: u16 = XMIN_FROZEN | XMAX_INVALID;
    tuple.infomask() & (SETTLED | XMAX_IS_MULTI) == SETTLED
        && tuple.raw_xmax() == 0
        && !tuple.is_in_hot_chain()
}

/// Most pages of a large table hold only settled tuples. Says whether this is one.
#[inline(never)]
fn add_frozen<'page>(
    rows: &mut PlainRows<'page>,
    page: HeapPage<'page>,
    attributes: &[Attribute],
) -> Option<bool> {
    for (index, &pointer) in page.line_pointers().iter().enumerate() {
        let item = ItemNumber::from_index(index);
        let tuple = match pointer.state() {
            ItemState::Normal => page.tuple_at(item, pointer).ok()?,
            ItemState::Unused => continue,
            ItemState::Dead | ItemState::Redirect => return Some(false),
        };
        if !is_settled(tuple) {
            return Some(false);
        }
        header_problem(tuple).is_none().then_some(())?;
        rows.add([item, item], tuple, attributes)?;
    }
    Some(true)
}

#[cfg(test)]
mod tests {
    use access_common::{Error, MultiXactId, Outcome, TransactionId, TransactionStatus};
    use storage_page::PAGE_HEADER_SIZE;
    use types::{Type, Varlena};

    use super::*;
    use crate::Tuples;
    use crate::check::Root;
    use crate::tuple::HeaderEditor;
    use crate::visibility::Visibility;

    #[derive(Debug)]
    struct EvenOnesCommit;

    impl TransactionStatus for EvenOnesCommit {
        fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error> {
            Ok([Outcome::Committed, Outcome::Aborted][transaction.0 as usize % 2])
        }

        fn updater_outcome(&self, _: MultiXactId) -> Result<Outcome, Error> {
            Ok(Outcome::Aborted)
        }
    }

    /// A few rows, frozen or not, with up to two bits flipped.
    fn random_page(random: &mut fastrand::Rng, attributes: &[Attribute]) -> Page {
        let (mut page, mut tuples, is_frozen) = (Page::zeroed(), Tuples::default(), random.bool());
        let layouts: Vec<_> = attributes.iter().map(|it| it.layout).collect();
        let is_regular = random.bool();
        page.format(());
        for _ in 0..3 {
            let datums = [4, random.usize(if is_regular { 2..4 } else { 0..4 }), 8].map(|length| {
                (is_regular || random.u8(..4) > 0).then(|| Varlena::Plain(&b"abcdefgh"[..length]))
            });
            tuples.push(&layouts, datums.into_iter());
        }
        for tuple in tuples.iter() {
            let mut bytes = tuple.bytes().to_vec();
            let mut header = HeaderEditor::over(&mut bytes);
            header.set(HeaderEditor::XMIN, random.u32(100..104).to_le_bytes());
            header.set_flags(HeaderEditor::INFOMASK, XMIN_FROZEN, is_frozen);
            header.set_flags(HeaderEditor::INFOMASK, UPDATED, is_regular || random.bool());
            page.push_item(&bytes).unwrap();
        }
        let places = [
            10..20,
            PAGE_HEADER_SIZE..PAGE_HEADER_SIZE + 12,
            usize::from(page.header().pd_upper)..PAGE_SIZE,
        ];
        for _ in 0..random.u8(..3) {
            let place = places[random.usize(..6).min(2)].clone();
            page.bytes_mut()[random.usize(place)] ^= 1 << random.u8(..8);
        }
        page
    }

    #[test]
    fn it_accepts_only_what_the_general_checks_do_and_finds_the_same_rows() {
        let attributes = [Type::Int4, Type::Text, Type::Int8].map(|it| Attribute::new(it.layout()));
        let mut check = RowCheck {
            visibility: Visibility::new(&EvenOnesCommit, true),
            attributes: Some(&attributes),
            next_transaction: Some(TransactionId(1000)),
            status: &EvenOnesCommit,
        };
        let limits = Limits {
            oldest: (TransactionId(50), MultiXactId(1)),
            next_multixact: MultiXactId(5),
        };
        let (mut random, mut accepted, bits) = (fastrand::Rng::with_seed(2), 0, MapBits::default());
        let mut alike = 0;
        for _ in 0..100_000 {
            let page = random_page(&mut random, &attributes);
            let Some(rows) = check.plain_rows((BlockNumber(0), &page), Some(limits), bits) else {
                continue;
            };
            accepted += 1;
            alike += usize::from(Alike::on(HeapPage::parse(&page).unwrap()).is_some());
            let (mut findings, mut live, mut dead) = (ForkFindings::default(), 0, Vec::new());
            check_page(&page, false).unwrap();
            check
                .check_versions((BlockNumber(0), &page), limits, bits, &mut findings)
                .unwrap();
            let compare = |root: Root<'_>| {
                match root {
                    Root::Dead(item) => dead.push(item),
                    Root::Live(row) => {
                        let plain: Vec<_> =
                            rows.row(live).map(|it| it.map(Varlena::Plain)).collect();
                        assert_eq!(format!("{plain:?}"), format!("{:?}", row.fields));
                        assert_eq!(rows.live[live], [row.root, row.item]);
                        live += 1;
                    }
                }
                Ok(())
            };
            check.for_each_root(&page, compare).unwrap();
            assert!(findings.is_empty());
            assert_eq!((live, dead), (rows.live.len(), rows.dead));
        }
        assert!((40_000..90_000).contains(&accepted), "{accepted}");
        assert!(alike > 10_000, "{alike}");
    }
}
