//! Checking a bloom index's pages.

use access_common::check::{IndexChecker, Targets};
use access_common::{RelationFile, VisitError};
use storage_page::{BlockNumber, Page, TupleId};

use crate::page::Metadata;

/// The check of one bloom index.
#[derive(Debug)]
pub(crate) struct BloomCheck {
    /// `None` if the metapage is bad. Nothing then tells how long an entry is.
    metadata: Option<Metadata>,
}

impl BloomCheck {
    /// Reads the metapage.
    pub fn new(index: &RelationFile) -> Self {
        Self {
            metadata: Metadata::read(index).ok(),
        }
    }
}

impl IndexChecker for BloomCheck {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        if block == BlockNumber(0) {
            Metadata::of(page)?;
            return Ok(Metadata::first_not_full(page).map(drop)?);
        }
        if let Some(metadata) = &self.metadata {
            let entries: &[u8] = metadata.entries_of(page)?.unwrap_or_default();
            let rows =
                (entries.chunks_exact(metadata.entry_bytes())).filter_map(<[u8]>::first_chunk);
            out.add_rows(rows.copied().map(TupleId::from_bytes));
        }
        Ok(())
    }
}
