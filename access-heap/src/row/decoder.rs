//! Getting datums out of tuples: past NULLs and dropped columns, from defaults, and from TOAST.

use std::ops::Range;

use access_common::{Fields, ScanKey, Test, VisitError};
use storage_page::PageError;
use storage_readstream::ResourceOwner;
use types::{Length, Varlena};

use super::toast::ToastReader;
use super::{Attribute, SystemColumn, Table};
use crate::HeapTuple;

/// A walk along one tuple, which stops at the columns asked for. They must not descend.
pub(super) struct Columns<'t> {
    attributes: &'t [Attribute],
    fields: Fields<'t>,
    tuple: &'t [u8],
    stored_columns: usize,
    /// The column that `fields` passed last.
    latest: Option<Varlena<'t>>,
}

impl<'t> Columns<'t> {
    #[inline(always)]
    pub fn new(attributes: &'t [Attribute], tuple: HeapTuple<'t>) -> Self {
        Self {
            attributes,
            fields: tuple.fields(),
            tuple: tuple.bytes(),
            stored_columns: tuple.column_count(),
            latest: None,
        }
    }

    /// The column as it is stored, or `None` if it is NULL.
    #[inline(always)]
    pub fn stored(&mut self, column: usize) -> Result<Option<Varlena<'t>>, PageError> {
        if column >= self.stored_columns {
            let datum = match SystemColumn::at(column) {
                Some(system) => Some(system.stored(self.tuple)),
                None => self.attributes[column].missing.as_deref(),
            };
            return Ok(datum.map(Varlena::Plain));
        }
        while self.fields.position() <= column {
            self.latest = self
                .fields
                .next_field(self.attributes[self.fields.position()].layout)?;
        }
        Ok(self.latest)
    }
}

/// If a column and all before it have fixed widths, it lies at this place in every tuple that has it and has no NULLs.
pub(super) fn fixed_place(attributes: &[Attribute], column: usize) -> Option<Range<usize>> {
    attributes
        .get(..=column)?
        .iter()
        .try_fold(0..0, |previous: Range<usize>, attribute| {
            let Length::Fixed(length) = attribute.layout.length else {
                return None;
            };
            let start = previous
                .end
                .next_multiple_of(attribute.layout.alignment.into());
            Some(start..start + usize::from(length))
        })
}

/// One column, for work that wants no other. A [fixed place](fixed_place) saves the walk.
pub(super) struct SoleColumn<'a> {
    attributes: &'a [Attribute],
    column: usize,
    fixed_place: Option<Range<usize>>,
}

impl<'a> SoleColumn<'a> {
    pub fn new(attributes: &'a [Attribute], column: usize) -> Self {
        Self {
            attributes,
            column,
            fixed_place: fixed_place(attributes, column),
        }
    }

    /// The column as it is stored in `tuple`, or `None` if it is NULL.
    #[inline(always)]
    pub fn stored(&self, tuple: HeapTuple<'a>) -> Result<Option<Varlena<'a>>, PageError> {
        if let Some(place) = self.fixed_place.clone()
            && self.column < tuple.column_count()
            && let Some(datum) = tuple.gapless_data().and_then(|data| data.get(place))
        {
            return Ok(Some(Varlena::Plain(datum)));
        }
        Columns::new(self.attributes, tuple).stored(self.column)
    }
}

/// Turns stored values into datums, for one thread.
pub(super) struct Decoder<'a> {
    table: &'a Table,
    owner: &'a ResourceOwner,
    /// Made when the first out-of-line value turns up.
    toast: Option<Box<ToastReader<'a>>>,
    scratch: Vec<u8>,
}

impl<'a> Decoder<'a> {
    pub fn new(table: &'a Table, owner: &'a ResourceOwner) -> Self {
        Self {
            table,
            owner,
            toast: None,
            scratch: Vec::new(),
        }
    }

    /// Whether the tuple passes all `keys`, which are in column order.
    #[inline(always)]
    pub fn passes(&mut self, tuple: HeapTuple<'_>, keys: &[ScanKey]) -> Result<bool, VisitError> {
        Ok(keys.is_empty() || self.test_keys(tuple, keys)?)
    }

    fn test_keys(&mut self, tuple: HeapTuple<'_>, keys: &[ScanKey]) -> Result<bool, VisitError> {
        let mut columns: Columns<'_> = Columns::new(&self.table.attributes, tuple);
        for key in keys {
            if let Test::AnyOf(alternatives) = &key.test {
                let mut outcomes = alternatives
                    .iter()
                    .map(|it| self.test_keys(tuple, std::slice::from_ref(it)));
                match outcomes.find(|it| !matches!(it, Ok(false))).transpose()? {
                    Some(_) => continue,
                    None => return Ok(false),
                }
            }
            let datum: Option<&[u8]> = match columns.stored(key.column)? {
                None => None,
                Some(stored) if key.test.needs_datum() => Some(self.datum(stored)?),
                Some(_) => Some(&[]),
            };
            if !key.test.passes(datum)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The datum, where it lies if it is stored plainly.
    #[inline(always)]
    pub fn datum<'out>(&'out mut self, stored: Varlena<'out>) -> Result<&'out [u8], VisitError> {
        match stored {
            Varlena::Plain(datum) => Ok(datum),
            _ => self.expand(stored),
        }
    }

    #[cold]
    fn expand(&mut self, stored: Varlena<'_>) -> Result<&[u8], VisitError> {
        let mut scratch: Vec<u8> = std::mem::take(&mut self.scratch);
        scratch.clear();
        self.append_datum(stored, &mut scratch)?;
        self.scratch = scratch;
        Ok(&self.scratch)
    }

    #[inline]
    pub fn append_datum(
        &mut self,
        stored: Varlena<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), VisitError> {
        match stored {
            Varlena::Plain(datum) => out.extend_from_slice(datum),
            Varlena::Compressed(compressed) => compressed.decompress_into(out)?,
            Varlena::External(pointer) => self.toast_reader()?.fetch(pointer, out)?,
        }
        Ok(())
    }

    /// A second try at a value that [`Self::append_datum`] has failed on with `error`.
    #[cold]
    pub fn rescue(
        &self,
        stored: Varlena<'_>,
        error: VisitError,
        out: &mut Vec<u8>,
    ) -> Result<(), VisitError> {
        match (stored, &self.table.toast) {
            (Varlena::External(pointer), Some(toast)) => toast.rescue(self.owner, pointer, out),
            _ => Err(error),
        }
    }

    fn toast_reader(&mut self) -> Result<&mut ToastReader<'a>, PageError> {
        let Some(toast) = &self.table.toast else {
            return Err(PageError::Content(
                "a row points into a TOAST table, but its table has none",
            ));
        };
        Ok(self
            .toast
            .get_or_insert_with(|| Box::new(ToastReader::new(toast, self.owner))))
    }
}
