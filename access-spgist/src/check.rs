//! Checking an SP-GiST index's pages.

use access_common::check::{Coverage, IndexChecker, Targets, check_line_pointers};
use access_common::wal::Data;
use access_common::{BlockNumber, Page, PageError, TupleId, VisitError};

use crate::PageKind;
use crate::page::for_each_tuple;

/// Those of the values and of the NULLs.
const ROOTS: [BlockNumber; 2] = [BlockNumber(1), BlockNumber(2)];

pub(crate) struct SpgistCheck;

/// Adds the pages that the nodes of an inner tuple lead to. A node without a child has the item 0.
fn add_children(tuple: &[u8], links: &mut Vec<BlockNumber>) -> Result<(), PageError> {
    let mut data = Data::new(tuple);
    let [bits, prefix_bytes, _, _] = data.packed::<[u16; 4]>()?;
    data.take(prefix_bytes.into())?;
    for _ in 0..bits >> 3 {
        let child = data
            .index_tuple()?
            .first_chunk()
            .copied()
            .map(TupleId::from_bytes);
        links.extend(child.filter(|it| it.item.0 != 0).map(|it| it.block));
    }
    Ok(())
}

impl IndexChecker for SpgistCheck {
    fn check_page(&self, _: BlockNumber, page: &Page, out: &mut Targets) -> Result<(), VisitError> {
        if PageKind::of(page)? == PageKind::Meta {
            out.links.extend(ROOTS);
            return Ok(());
        }
        check_line_pointers(page)?;
        Ok(for_each_tuple(page, |tuple, row| {
            out.add_rows(row);
            match row {
                Some(_) => Ok(()),
                None => add_children(tuple, &mut out.links)
                    .map_err(|_| PageError::Content("an inner tuple is malformed")),
            }
        })?)
    }

    fn coverage(&self) -> Coverage {
        Coverage::UnknownKeys
    }
}
