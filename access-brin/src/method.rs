//! BRIN indexes as an [`IndexMethod`].

use access_common::check::{CheckedKey, Coverage, IndexChecker, Targets, check_line_pointers};
use access_common::method::IndexMethod;
use access_common::wal::{Manager, Redo};
use access_common::{BlockNumber, Page, RelationFile, VisitError};

use crate::PageKind;

/// All that can be done with a BRIN index.
#[derive(Clone, Copy, Debug)]
pub struct Brin;

impl IndexMethod for Brin {
    fn name(&self) -> &'static str {
        "brin"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::BRIN, crate::redo::change))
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

impl IndexChecker for Brin {
    fn check_page(&self, _: BlockNumber, page: &Page, _: &mut Targets) -> Result<(), VisitError> {
        if PageKind::of(page)? == PageKind::Summaries {
            check_line_pointers(page)?;
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        Coverage::Layout
    }
}
