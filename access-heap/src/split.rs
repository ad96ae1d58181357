//! The quick way to a tuple's columns, for the usual tuple in which every value lies as it is.
//!
//! It declines one with a value that is compressed, out of line, or the default of a column that was added later, and
//! one that is damaged. [`Fields`](access_common::Fields) walks those, and says what is wrong.

use std::ops::Range;

use types::{Attribute, Length, Varlena};

use crate::HeapTuple;
use crate::tuple::HEADER_SIZE;
use crate::tuple::infomask::HAS_NULLS;

impl HeapTuple<'_> {
    /// Tells `visit` where in [`Self::data`] each of the first `attributes` lies, or `None` for NULL. Returns where the
    /// last one ends.
    #[inline(always)]
    pub(crate) fn split_plain(
        self,
        attributes: &[Attribute],
        mut visit: impl FnMut(usize, Option<Range<usize>>),
    ) -> Option<usize> {
        let (data, stored, mut end) = (self.data(), self.column_count(), 0);
        let has_nulls = self.infomask() & HAS_NULLS != 0;
        if !has_nulls && attributes.len() <= stored {
            for (column, attribute) in attributes.iter().enumerate() {
                visit(column, Some(next_datum(data, &mut end, attribute)?));
            }
            return Some(end);
        }
        let bitmap = &self.bytes()[HEADER_SIZE..self.length() - data.len()];
        for (column, attribute) in attributes.iter().enumerate() {
            let is_null = match column < stored {
                true => has_nulls && bitmap.get(column / 8)? >> (column % 8) & 1 == 0,
                false => attribute.missing.is_none().then_some(true)?,
            };
            match is_null {
                true => visit(column, None),
                false => visit(column, Some(next_datum(data, &mut end, attribute)?)),
            }
        }
        Some(end)
    }
}

/// Finds the datum that follows `end`, and moves that past it. The short header of a [`Varlena`] is the usual one.
#[inline(always)]
fn next_datum(data: &[u8], end: &mut usize, attribute: &Attribute) -> Option<Range<usize>> {
    let mask = usize::from(attribute.layout.alignment) - 1;
    let aligned = (*end + mask) & !mask;
    let datum = match attribute.layout.length {
        Length::Fixed(length) => aligned..aligned + usize::from(length),
        Length::Varlena => match usize::from(*data.get(*end)?) {
            short if short & 1 == 1 => *end + 1..*end + (short >> 1),
            first => {
                let start = if first == 0 { aligned } else { *end };
                let (Varlena::Plain(datum), length) = Varlena::parse(data.get(start..)?).ok()?
                else {
                    return None;
                };
                start + length - datum.len()..start + length
            }
        },
        Length::CString => return None,
    };
    // The header of an out-of-line value reads as a length of 0, which fails here too.
    data.get(datum.clone())?;
    *end = datum.end;
    Some(datum)
}

#[cfg(test)]
mod tests {
    use types::Layout;

    use super::*;

    #[test]
    fn it_agrees_with_the_general_walk_on_random_tuples() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let attributes: Vec<_> = (0..random.usize(..5))
                .map(|_| {
                    let length =
                        random.choice([Length::Fixed(1), Length::Fixed(6), Length::Varlena]);
                    let mut attribute = Attribute::new(Layout {
                        length: length.unwrap(),
                        alignment: 1 << random.u8(..4),
                    });
                    attribute.missing = (random.u8(..4) == 0).then(Vec::new);
                    attribute
                })
                .collect();
            let mut bytes: Vec<_> = (0..random.usize(24..70))
                .map(|_| {
                    random
                        .choice([0, 0, 0, 0, 1, 3, 5, 16, 18, 24, 26, 255])
                        .unwrap()
                })
                .collect();
            bytes[18..23].copy_from_slice(&[random.u8(..6), 0, random.u8(..2), 0, 24]);
            let tuple = HeapTuple::parse(&bytes).unwrap();

            let mut fields = tuple.fields();
            let walk = |(column, attribute): (usize, &Attribute)| {
                if column >= tuple.column_count() {
                    return attribute.missing.is_none().then_some(None);
                }
                match fields.next_field(attribute.layout).ok()? {
                    None => Some(None),
                    Some(Varlena::Plain(datum)) => Some(Some(datum.as_ptr_range())),
                    Some(_) => None,
                }
            };
            let expected: Option<Vec<_>> = attributes.iter().enumerate().map(walk).collect();

            let mut found = Vec::new();
            let end = tuple.split_plain(&attributes, |_, place| {
                found.push(place.map(|it| tuple.data()[it].as_ptr_range()));
            });
            accepted += usize::from(end > Some(0));
            assert_eq!(
                end.map(|end| (found, end)),
                expected.map(|it| (it, fields.offset()))
            );
        }
        assert!(accepted > 10_000);
    }
}
