//! GiST indexes as an [`IndexMethod`].

use access_common::RelationFile;
use access_common::check::{CheckedKey, IndexChecker};
use access_common::method::{Counter, IndexMethod};
use access_common::wal::Redo;

use crate::check::GistCheck;
use crate::tuple_statistics;

/// All that can be done with a GiST index.
#[derive(Clone, Copy, Debug)]
pub struct Gist;

impl IndexMethod for Gist {
    fn name(&self) -> &'static str {
        "gist"
    }

    fn redo(&self) -> Option<Redo> {
        Some(crate::redo::REDO)
    }

    fn checker<'a>(
        &self,
        _: &'a RelationFile,
        _: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(GistCheck))
    }

    fn counter(&self) -> Option<Counter> {
        Some(tuple_statistics)
    }
}
