//! SP-GiST indexes as an [`IndexMethod`].

use access_common::check::{CheckedKey, Coverage, IndexChecker, Targets, check_line_pointers};
use access_common::method::IndexMethod;
use access_common::wal::{Manager, Redo};
use access_common::{BlockNumber, Page, RelationFile, VisitError};

use crate::PageKind;

/// All that can be done with an SP-GiST index.
#[derive(Clone, Copy, Debug)]
pub struct Spgist;

impl IndexMethod for Spgist {
    fn name(&self) -> &'static str {
        "spgist"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::SPGIST, crate::redo::change))
    }

    fn checker<'a>(
        &self,
        _: &'a RelationFile,
        _: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(Self))
    }
}

impl IndexChecker for Spgist {
    fn check_page(&self, _: BlockNumber, page: &Page, _: &mut Targets) -> Result<(), VisitError> {
        if PageKind::of(page)? != PageKind::Meta {
            check_line_pointers(page)?;
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        Coverage::Layout
    }
}
