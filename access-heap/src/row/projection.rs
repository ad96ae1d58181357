//! Picking an index's columns out of tuples.

use access_common::write::IndexValues;
use access_common::{Error, VisitError};
use smallvec::SmallVec;
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::ResourceOwner;
use types::Varlena;

use super::Table;
use super::decoder::{Columns, Decoder};
use crate::HeapTuple;
use crate::page::HeapPage;
use crate::visibility::Visibility;

/// Some columns of a table, in any order.
pub struct Projection<'a> {
    table: &'a Table,
    columns: &'a [usize],
    decoder: Decoder<'a>,
}

impl Table {
    /// The means to read `columns`, which are counted from 0.
    pub fn projection<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        columns: &'a [usize],
    ) -> Projection<'a> {
        Projection {
            table: self,
            columns,
            decoder: Decoder::new(self, owner),
        }
    }

    /// Shows `columns` of every visible row to `visit`, in file order and under the page's lock, with the
    /// address that an index entry for the row must hold.
    pub fn for_each_entry(
        &self,
        owner: &ResourceOwner,
        columns: &[usize],
        mut visit: impl FnMut(&IndexValues<'_>, TupleId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut projection: Projection<'_> = self.projection(owner, columns);
        let mut visibility: Visibility<'_> = self.heap.visibility();
        let main = self.heap.file();
        main.visit_pages(
            owner,
            main.blocks_from(0),
            |block: BlockNumber, page: &Page| {
                HeapPage::parse(page)?.for_each_root(
                    &mut visibility,
                    |item, tuple: HeapTuple<'_>| {
                        Ok(projection.with_values(tuple, |values| {
                            visit(values, TupleId { block, item })
                        })??)
                    },
                )
            },
        )
    }
}

impl Projection<'_> {
    /// Shows the tuple's datums to `look`.
    #[inline]
    pub fn with_values<T>(
        &mut self,
        tuple: HeapTuple<'_>,
        look: impl FnOnce(&IndexValues<'_>) -> T,
    ) -> Result<T, VisitError> {
        let mut values: SmallVec<[Option<&[u8]>; 4]> = SmallVec::new();
        let mut walk: Columns<'_> = Columns::new(&self.table.attributes, tuple);
        let mut previous: usize = 0;
        for &column in self.columns {
            if column < std::mem::replace(&mut previous, column) {
                walk = Columns::new(&self.table.attributes, tuple);
            }
            values.push(match walk.stored(column)? {
                None => None,
                Some(Varlena::Plain(datum)) => Some(datum),
                Some(_) => {
                    let datums: Vec<Option<Vec<u8>>> = self.expand(tuple)?;
                    return Ok(look(
                        &datums.iter().map(Option::as_deref).collect::<Vec<_>>(),
                    ));
                }
            });
        }
        Ok(look(&values))
    }

    #[cold]
    fn expand(&mut self, tuple: HeapTuple<'_>) -> Result<Vec<Option<Vec<u8>>>, VisitError> {
        let expand_one = |&column: &usize| {
            let stored: Option<Varlena<'_>> =
                Columns::new(&self.table.attributes, tuple).stored(column)?;
            stored
                .map(|stored| Ok(self.decoder.datum(stored)?.to_vec()))
                .transpose()
        };
        self.columns.iter().map(expand_one).collect()
    }
}
