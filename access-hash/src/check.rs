//! Checking a hash index's pages.
//!
//! A split leaves copies of entries behind, but vacuum sweeps every bucket before it frees a row's item.
//! So even those lead to an item that is in use.

use access_common::check::{
    CheckedKey, Coverage, Entry, Fingerprint, IndexChecker, RowEntry, RowKeys, Targets,
    check_line_pointers,
};
use access_common::write::IndexValues;
use access_common::{IndexTuple, RelationFile, VisitError};
use storage_page::{BlockNumber, ItemNumber, ItemState, Page, PageError};
use types::Type;

use crate::metadata::{METAPAGE, Metadata, parent_of};
use crate::page::{Role, Special, hash_at};

pub(crate) struct HashCheck<'a> {
    /// The index, if it holds everything. The metapage must then fit its length, and each entry its bucket.
    settled: Option<&'a RelationFile>,
    metadata: Option<Metadata>,
    knows_hashes: bool,
}

impl<'a> HashCheck<'a> {
    pub fn new(settled: Option<&'a RelationFile>, keys: &[CheckedKey]) -> Self {
        let verified = |index: &RelationFile| {
            index
                .inspect_metapage(|page| Ok(Metadata::verified(page, index)?))
                .ok()
        };
        Self {
            settled,
            metadata: settled.and_then(verified),
            knows_hashes: keys.first().and_then(CheckedKey::hashed_as).is_some(),
        }
    }
}

/// The keys of rows: their hashes under this type, if those can be worked out.
pub(crate) struct Hashes(pub Option<Type>);

impl RowKeys for Hashes {
    #[inline]
    fn of_row(&self, values: &IndexValues<'_>) -> RowEntry {
        match values[0].map(|datum| self.0.as_ref().map(|it| it.hash(datum))) {
            None => RowEntry::None,
            Some(None) => RowEntry::Key(Fingerprint::default()),
            Some(Some(Ok(Some(hash)))) => RowEntry::Key(Fingerprint(hash.into())),
            Some(Some(_)) => RowEntry::Unknown,
        }
    }

    fn of_rows(&self, columns: &[&IndexValues<'_>], keys: &mut [Fingerprint]) -> Option<()> {
        let hashed_as = self.0.as_ref()?;
        for (key, value) in keys.iter_mut().zip(columns[0]) {
            *key = Fingerprint(hashed_as.hash((*value)?).ok()??.into());
        }
        Some(())
    }
}

impl IndexChecker for HashCheck<'_> {
    fn check_page(
        &self,
        block: BlockNumber,
        page: &Page,
        out: &mut Targets,
    ) -> Result<(), VisitError> {
        if block == METAPAGE {
            let Some(index) = self.settled else {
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
        let special = page.special::<Special>()?;
        out.links.extend(special.next());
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
            // A split moves entries only to buckets that descend from their own.
            let is_in_reach = |metadata: &Metadata| {
                std::iter::successors(Some(metadata.bucket_of(hash)), |&it| parent_of(it))
                    .any(|it| it == special.hasho_bucket)
            };
            if !self.metadata.as_ref().is_none_or(is_in_reach) {
                let (item, problem) = (
                    ItemNumber::from_index(index),
                    "its hash belongs to another bucket",
                );
                return Err(PageError::Item { item, problem }.into());
            }
            out.entries.push(Entry {
                is_killed: page.line_pointers()[index].state() == ItemState::Dead,
                ..Entry::new(
                    IndexTuple::at(page, index)?.tuple_id(),
                    Fingerprint(u64::from(hash) * u64::from(self.knows_hashes)),
                )
            });
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        if self.knows_hashes {
            Coverage::Full
        } else {
            Coverage::UnknownKeys
        }
    }
}
