//! Searching a bloom index, which means reading all of it.
//!
//! An entry never moves to another page, and the pages are counted when the search begins. So beside
//! a writer, a search finds every entry that was there by then and is still alive.

use access_common::{Emit, Error, RelationFile, TidBitmap, inspect};
use storage_page::{BlockRange, Page, TupleId};
use storage_readstream::{BlockReader, ResourceOwner, StreamSettings};

use crate::page::Metadata;
use crate::signature::{Matcher, Signer};

/// A job hands over its matches when it has this many, to keep its memory small.
const BATCH_LENGTH: usize = 8192;

/// A bloom index that can be searched.
#[derive(Clone, Debug)]
pub struct BloomIndex {
    file: RelationFile,
    metadata: Metadata,
}

impl BloomIndex {
    /// Reads the metapage.
    pub fn open(file: RelationFile) -> Result<Self, Error> {
        let metadata: Metadata = Metadata::read(&file)?;
        Ok(Self { file, metadata })
    }

    /// The rows that may have all the `values`: pairs of an index column, counted from 0, and the
    /// [`Type::hash`](access_common::value::Type::hash) of the datum wanted there. The bitmap gets
    /// `memory_bytes`.
    ///
    /// Many of the rows will not have them, so all need testing again.
    pub fn search(&self, values: &[(usize, u32)], memory_bytes: usize) -> Result<TidBitmap, Error> {
        let mut signature: Vec<u8> = vec![0; self.metadata.signature_bytes()];
        let signer: Signer = Signer::new(&self.metadata);
        for &(column, hash) in values {
            signer.add_value(&mut signature, column, hash);
        }
        let matcher: Matcher = Matcher::new(&signature);
        let mut bitmap: TidBitmap = TidBitmap::new(memory_bytes);
        self.file
            .map_ranges(
                self.file.blocks_from(1),
                RelationFile::RANGE_BLOCKS,
                |owner, range, emit| self.search_range(&matcher, owner, range, emit),
                |matches: Vec<TupleId>| {
                    bitmap.add(&matches);
                    Ok(())
                },
            )
            .map(|()| bitmap)
    }

    fn search_range(
        &self,
        matcher: &Matcher,
        owner: &ResourceOwner,
        range: BlockRange,
        emit: Emit<'_, Vec<TupleId>>,
    ) -> Result<(), Error> {
        let mut matches: Vec<TupleId> = Vec::new();
        let mut reader: BlockReader<'_, BlockRange> =
            self.file.reader(owner, range, StreamSettings::full_scan);
        while let Some((pin, ())) = reader.next_block()? {
            inspect(&pin, |page: &Page| {
                let entries: &[u8] = self.metadata.entries_of(page)?.unwrap_or_default();
                matcher.collect(page, entries.len(), &mut matches);
                Ok(())
            })?;
            if matches.len() >= BATCH_LENGTH && !emit(std::mem::take(&mut matches)) {
                return Ok(());
            }
        }
        emit(matches);
        Ok(())
    }
}
