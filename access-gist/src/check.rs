//! Checking a GiST index's pages.

use access_common::check::{
    Coverage, Entry, Fingerprint, IndexChecker, Targets, check_line_pointers,
};
use access_common::{IndexTuple, VisitError};
use storage_page::{BlockNumber, ItemState, Page, TupleId};

use crate::page::{DELETED, LEAF, flags_of};

pub(crate) struct GistCheck;

impl IndexChecker for GistCheck {
    fn check_page(&self, _: BlockNumber, page: &Page, out: &mut Targets) -> Result<(), VisitError> {
        let flags: u16 = flags_of(page)?;
        if flags & DELETED != 0 {
            return Ok(());
        }
        check_line_pointers(page)?;
        for index in 0..page.line_pointers().len() {
            let target: TupleId = IndexTuple::at(page, index)?.tuple_id();
            match flags & LEAF {
                0 => out.links.push(target.block),
                _ => out.entries.push(Entry {
                    is_killed: page.line_pointers()[index].state() == ItemState::Dead,
                    ..Entry::new(target, Fingerprint::default())
                }),
            }
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        Coverage::UnknownKeys
    }
}
