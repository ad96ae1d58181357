//! Checking a bloom index's pages.

use std::sync::Arc;

use access_common::check::{
    CheckedKey, Coverage, Entry, Fingerprint, IndexChecker, RowEntry, RowKeys, Targets,
};
use access_common::{RelationFile, VisitError};
use storage_page::{BlockNumber, Page, TupleId};

use crate::page::{Metadata, SIGNATURE_BITS_MAX};
use crate::signature::Signer;

/// The check of one bloom index.
#[derive(Debug)]
pub(crate) struct BloomCheck {
    /// `None` if the metapage is bad. Nothing then tells how long an entry is.
    metadata: Option<Metadata>,
    knows_signatures: bool,
}

impl BloomCheck {
    /// Reads the metapage.
    pub fn new(index: &RelationFile, keys: &[CheckedKey]) -> Self {
        Self {
            metadata: Metadata::read(index).ok(),
            knows_signatures: !keys.is_empty() && keys.iter().all(|key| key.hashed_as().is_some()),
        }
    }

    /// What the index holds for each row.
    pub fn into_row_keys(self, keys: Arc<[CheckedKey]>) -> RowKeys {
        let Some(metadata) = self.metadata.filter(|_| self.knows_signatures) else {
            return Box::new(|_| RowEntry::Key(Fingerprint::default()));
        };
        let (signer, length) = (Signer::new(&metadata), metadata.signature_bytes());
        let print = move |signature: &[u8]| {
            RowEntry::Key(Fingerprint::default().with_bytes(&signature[..length]))
        };
        // Most signatures fit a register.
        if length <= size_of::<u128>() {
            return Box::new(move |values| {
                let mut signature = 0_u128;
                let signed =
                    for_each_bit(&signer, &keys, values, |bit| signature |= 1 << (bit % 128));
                signed.map_or(RowEntry::Unknown, |()| print(&signature.to_le_bytes()))
            });
        }
        Box::new(move |values| {
            let mut signature = [0; SIGNATURE_BITS_MAX as usize / 8];
            let signed = for_each_bit(&signer, &keys, values, |bit| {
                signature[bit / 8] |= 1 << (bit % 8)
            });
            signed.map_or(RowEntry::Unknown, |()| print(&signature))
        })
    }
}

/// Shows `visit` the bits of a row's signature. `None` if some are not known.
#[inline(always)]
fn for_each_bit(
    signer: &Signer,
    keys: &[CheckedKey],
    values: &[Option<&[u8]>],
    mut visit: impl FnMut(usize),
) -> Option<()> {
    for (column, (key, value)) in keys.iter().zip(values).enumerate() {
        if let Some(datum) = value {
            let hash = key.value_type.as_ref()?.hash(datum).ok()??;
            Signer::is_defined(column, hash)
                .then(|| signer.for_each_bit(column, hash, &mut visit))?;
        }
    }
    Some(())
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
            for (row, signature) in
                (entries.chunks_exact(metadata.entry_bytes())).filter_map(<[u8]>::split_first_chunk)
            {
                let key = self
                    .knows_signatures
                    .then(|| Fingerprint::default().with_bytes(signature));
                out.entries.push(Entry::new(
                    TupleId::from_bytes(*row),
                    key.unwrap_or_default(),
                ));
            }
        }
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        if self.knows_signatures {
            Coverage::Full
        } else {
            Coverage::UnknownKeys
        }
    }
}
