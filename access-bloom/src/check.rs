//! Checking a bloom index's pages.

use std::sync::Arc;

use access_common::check::{
    CheckedKey, Coverage, Entry, Fingerprint, IndexChecker, RowEntry, RowKeys, Targets, Unkeyed,
};
use access_common::write::IndexValues;
use access_common::{RelationFile, VisitError};
use storage_page::{BlockNumber, PAGE_HEADER_SIZE, Page, TupleId};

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
    pub fn into_row_keys(self, keys: Arc<[CheckedKey]>) -> Box<dyn RowKeys> {
        match self.metadata.filter(|_| self.knows_signatures) {
            Some(metadata) => Box::new(Signatures {
                signer: Signer::new(&metadata),
                length: metadata.signature_bytes(),
                keys,
            }),
            None => Box::new(Unkeyed),
        }
    }
}

/// Most signatures are no longer than this, and so fit two registers.
const SHORT_BYTES: usize = size_of::<u128>();

/// The keys of rows.
struct Signatures {
    signer: Signer,
    length: usize,
    keys: Arc<[CheckedKey]>,
}

impl Signatures {
    fn sign(&self, values: &IndexValues<'_>) -> Option<Fingerprint> {
        let mut bytes = [0; SHORT_BYTES + SIGNATURE_BITS_MAX as usize / 8];
        for (column, (key, value)) in self.keys.iter().zip(values).enumerate() {
            if let Some(datum) = value {
                let hash = key.value_type.as_ref()?.hash(datum).ok()??;
                Signer::is_defined(column, hash).then(|| {
                    self.signer
                        .add_value(&mut bytes[SHORT_BYTES..], column, hash)
                })?;
            }
        }
        Some(fingerprint(
            &bytes[..SHORT_BYTES + self.length],
            self.length,
        ))
    }
}

impl RowKeys for Signatures {
    fn of_row(&self, values: &IndexValues<'_>) -> RowEntry {
        self.sign(values).map_or(RowEntry::Unknown, RowEntry::Key)
    }

    fn of_rows(&self, columns: &[&IndexValues<'_>], prints: &mut [Fingerprint]) -> Option<()> {
        let rows = (self.length <= SHORT_BYTES).then_some(prints.len())?;
        let (mut low, mut high, mut hashes) = (vec![0; rows], vec![0; rows], vec![None; rows]);
        for (column, (key, &values)) in self.keys.iter().zip(columns).enumerate() {
            let value_type = key.value_type.as_ref()?;
            for (hash, value) in hashes.iter_mut().zip(values) {
                *hash = match value {
                    Some(datum) => Some(value_type.hash(datum).ok()??),
                    None => None,
                };
            }
            self.signer
                .add_column([&mut low, &mut high], column, &hashes)?;
        }
        for (print, (low, high)) in prints.iter_mut().zip(low.into_iter().zip(high)) {
            *print = of_halves(low, high);
        }
        Some(())
    }
}

/// That of the signature in the last `length` of `bytes`, which are at least [`SHORT_BYTES`].
#[inline(always)]
fn fingerprint(bytes: &[u8], length: usize) -> Fingerprint {
    match bytes.last_chunk().filter(|_| length <= SHORT_BYTES) {
        Some(&window) => {
            let signature = u128::from_le_bytes(window) >> (8 * (SHORT_BYTES - length));
            of_halves(signature as u64, (signature >> 64) as u64)
        }
        None => Fingerprint::default().with_bytes(&bytes[bytes.len() - length..]),
    }
}

/// That of a short signature.
#[inline(always)]
fn of_halves(low: u64, high: u64) -> Fingerprint {
    Fingerprint::default().with(low).with(high)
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
            let entries = metadata.entries_of(page)?.unwrap_or_default();
            let (size, length) = (metadata.entry_bytes(), metadata.signature_bytes());
            out.entries
                .extend((1..entries.len() / size + 1).map(|number| {
                    let bytes = &page.bytes()[..PAGE_HEADER_SIZE + number * size];
                    let row =
                        bytemuck::pod_read_unaligned(&bytes[bytes.len() - size..][..TupleId::SIZE]);
                    let key = self.knows_signatures.then(|| fingerprint(bytes, length));
                    Entry::new(TupleId::from_bytes(row), key.unwrap_or_default())
                }));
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
