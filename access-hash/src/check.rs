//! Checking a hash index's pages.
//!
//! A split leaves copies of entries behind, but vacuum sweeps every bucket before it frees a row's item.
//! So even those lead to an item that is in use.

use access_common::check::{IndexChecker, Targets, check_line_pointers};
use access_common::{IndexTuple, RelationFile, VisitError};
use storage_page::{BlockNumber, ItemNumber, Page, PageError};

use crate::metadata::{METAPAGE, Metadata};
use crate::page::{Role, Special, hash_at};

/// If the index holds everything, it is given, and the metapage must fit its length.
pub(crate) struct HashCheck<'a>(pub Option<&'a RelationFile>);

impl IndexChecker for HashCheck<'_> {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        if block == METAPAGE {
            let Some(index) = self.0 else {
                return Ok(Metadata::of(page).map(drop)?);
            };
            let metadata: Metadata = Metadata::verified(page, index)?;
            let buckets = 0..=metadata.hashm_maxbucket;
            out.links
                .extend(buckets.map(|bucket: u32| metadata.primary_page_of(bucket)));
            return Ok(());
        }
        if !matches!(Role::of(page)?, Role::Bucket | Role::Overflow) {
            return Ok(());
        }
        check_line_pointers(page)?;
        out.links.extend(page.special::<Special>()?.next());
        let mut previous: u32 = 0;
        for index in 0..page.line_pointers().len() {
            let hash: u32 = hash_at(page, index)?;
            if hash < std::mem::replace(&mut previous, hash) {
                return Err(PageError::Item {
                    item: ItemNumber::from_index(index),
                    problem: "its hash is out of order with the one before it",
                }
                .into());
            }
            out.add_rows([IndexTuple::at(page, index)?.tuple_id()]);
        }
        Ok(())
    }
}
