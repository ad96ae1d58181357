//! Pages whose tuples differ only in their values, as rows of one width do after a load or a rebuild.
//!
//! What holds for the first one's header and for the places of its columns then holds for all, and is worked out once.

use std::ops::Range;

use storage_page::{ItemNumber, LinePointer};
use types::{Attribute, Length};

use crate::HeapTuple;
use crate::page::HeapPage;
use crate::tuple::HEADER_SIZE;
use crate::tuple::infomask::{HAS_NULLS, XMAX_INVALID, XMIN_COMMITTED};

/// All of a page's items. They are tuples without NULLs that have the same length, flags and `xmax`, and each lies just
/// below the one before. Unless their flags say that they are live, they have the same `xmin` too.
#[derive(Clone, Copy)]
pub(crate) struct Alike<'page> {
    pub first: HeapTuple<'page>,
    pub count: usize,
    /// What each takes, with its padding.
    pub stride: usize,
    bytes: &'page [u8],
}

impl<'page> Alike<'page> {
    #[inline(never)]
    pub fn on(page: HeapPage<'page>) -> Option<Self> {
        let pointers = page.line_pointers();
        let (&highest, &lowest) = (pointers.first()?, pointers.last()?);
        let (count, stride) = (pointers.len(), highest.length().next_multiple_of(8));
        let start = highest.offset().checked_sub((count - 1) * stride)?;
        let words = bytemuck::cast_slice::<_, u32>(pointers);
        let gaps = words.iter().zip(&words[1..]);
        if lowest != LinePointer::normal(start, highest.length())
            || gaps.fold(0, |odd, (a, b)| odd | (a.wrapping_sub(*b) ^ stride as u32)) != 0
        {
            return None;
        }
        let (upper, space) = page.tuple_space()?;
        let alike = Self {
            first: page.tuple_at(ItemNumber::from_index(0), highest).ok()?,
            count,
            stride,
            bytes: space
                .get(start.checked_sub(upper)?..)?
                .get(..count * stride)?,
        };
        (alike.first.infomask() & HAS_NULLS == 0 && alike.has_one_header()).then_some(alike)
    }

    fn has_one_header(self) -> bool {
        const LIVE: u16 = XMIN_COMMITTED | XMAX_INVALID;
        // `t_xmin` and `t_xmax` come first. The two infomasks and `t_hoff` are the last five bytes.
        let transactions = match self.first.infomask() & LIVE {
            LIVE => u64::MAX << 32,
            _ => u64::MAX,
        };
        let key = |tuple: &[u8]| {
            let header = tuple.first_chunk::<HEADER_SIZE>()?;
            Some((
                u64::from_le_bytes(*header.first_chunk()?) & transactions,
                u64::from_le_bytes(*header.last_chunk()?) >> 24,
            ))
        };
        let wanted = key(self.first.bytes());
        self.bytes
            .chunks_exact(self.stride)
            .all(|it| key(it) == wanted)
    }

    /// The bytes at `place` of each one's data, in the order of the items.
    #[inline(always)]
    pub fn column(self, place: Range<usize>) -> impl Iterator<Item = &'page [u8]> {
        let data = self.first.length() - self.first.data().len();
        let place = data + place.start..data + place.end;
        self.bytes
            .rchunks_exact(self.stride)
            .map(move |it| &it[place.clone()])
    }

    /// Does for them all what [`HeapTuple::split_plain`] does for one, if their columns lie at the same places.
    #[inline(always)]
    pub fn split_plain(
        self,
        attributes: &[Attribute],
        mut visit: impl FnMut(usize, Option<Range<usize>>),
    ) -> Option<usize> {
        let (mut end, mut is_same) = (0, true);
        let found = self.first.split_plain(attributes, |column, datum| {
            if let Some(datum) = &datum {
                // What lies between two datums is padding and the later one's length.
                if attributes[column].layout.length == Length::Varlena {
                    is_same &= (end..datum.start).all(|offset| {
                        let wanted = self.first.data()[offset];
                        self.column(offset..offset + 1).all(|it| it[0] == wanted)
                    });
                }
                end = datum.end;
            }
            visit(column, datum);
        });
        found.filter(|_| is_same)
    }
}
