//! Checking a bloom index's pages.

use std::sync::Arc;

use access_common::check::{
    CheckedKey, Coverage, Entry, Fingerprint, IndexChecker, RowEntry, RowKeys, Targets,
};
use access_common::{RelationFile, VisitError};
use storage_page::{BlockNumber, Page, TupleId};

use crate::page::{Metadata, SIGNATURE_BITS_MAX};
use crate::signature::Signer;

/// Most signatures are no longer, and so need little clearing.
const SHORT_BYTES: usize = 32;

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
        let sign = move |signature: &mut [u8], values: &[Option<&[u8]>]| {
            for (column, (key, value)) in keys.iter().zip(values).enumerate() {
                if let Some(datum) = value {
                    let hash = key.hashed_as()?.hash(datum).ok()??;
                    Signer::is_defined(column, hash)
                        .then(|| signer.add_value(signature, column, hash))?;
                }
            }
            Some(RowEntry::Key(Fingerprint::default().with_bytes(signature)))
        };
        Box::new(move |values| {
            match length {
                ..=SHORT_BYTES => sign(&mut [0; SHORT_BYTES][..length], values),
                _ => sign(&mut [0; SIGNATURE_BITS_MAX as usize / 8][..length], values),
            }
            .unwrap_or(RowEntry::Unknown)
        })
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
