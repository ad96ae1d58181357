//! Putting an out-of-line value back together.
//!
//! A TOAST table's rows are `(value ID, chunk number, bytes)`. Chunks can lie in any order in the
//! file, so they are found through the index and checked against their numbers.
//!
//! PostgreSQL defines the format in `access/heaptoast.h`.

use access_common::{ChunkIndex, Fields, VisitError};
use storage_page::{PageError, TupleId};
use storage_readstream::{ResourceOwner, Strategy};
use types::{Compressed, Layout, Length, ToastPointer, Varlena};

use super::Toast;
use crate::HeapTuple;
use crate::scan::TidScan;
use crate::visibility::Visibility;

const NUMBER: Layout = Layout {
    length: Length::Fixed(4),
    alignment: 4,
};
const BYTES: Layout = Layout {
    length: Length::Varlena,
    alignment: 4,
};

pub(super) const INCOMPLETE: PageError =
    PageError::Content("a row's TOAST value has missing or surplus chunks");

/// Fetches one value after another, reusing one stream.
pub(crate) struct ToastReader<'a> {
    owner: &'a ResourceOwner,
    index: &'a dyn ChunkIndex,
    chunks: TidScan<'a, Vec<TupleId>>,
    visibility: Visibility<'a>,
    compressed: Vec<u8>,
}

impl<'a> ToastReader<'a> {
    pub fn new(toast: &'a Toast, owner: &'a ResourceOwner) -> Self {
        // A visible row vouches for its chunks, even if their commit has not reached `pg_xact` yet.
        let mut visibility: Visibility<'a> = toast.heap.visibility();
        visibility.trusts_inserts = true;
        Self {
            owner,
            index: &*toast.index,
            chunks: TidScan::new(&toast.heap, owner, Vec::new(), Strategy::BulkRead),
            visibility,
            compressed: Vec::new(),
        }
    }

    /// Appends the datum that `pointer` stands for.
    pub fn fetch(&mut self, pointer: ToastPointer, out: &mut Vec<u8>) -> Result<(), VisitError> {
        if !pointer.is_compressed() {
            return self.concatenate(pointer, out);
        }
        let mut compressed: Vec<u8> = std::mem::take(&mut self.compressed);
        compressed.clear();
        self.concatenate(pointer, &mut compressed)?;
        Compressed::parse(&compressed)?.decompress_into(out)?;
        self.compressed = compressed;
        Ok(())
    }

    /// Appends its chunks, which may be compressed.
    pub fn concatenate(
        &mut self,
        pointer: ToastPointer,
        out: &mut Vec<u8>,
    ) -> Result<(), VisitError> {
        let ids: &mut Vec<TupleId> = self.chunks.restart();
        ids.clear();
        self.index.find_chunks(self.owner, pointer.value_id, ids)?;

        let end: usize = out.len() + pointer.stored_length();
        let mut expected: u32 = 0;
        let mut is_whole: bool = true;
        let mut append = |_, chunk: HeapTuple<'_>, _| {
            let (value_id, number, bytes) =
                parse_chunk(chunk).ok_or(PageError::Content("a TOAST chunk is malformed"))?;
            is_whole &= (value_id, number) == (pointer.value_id, expected)
                && out.len() + bytes.len() <= end;
            if is_whole {
                out.extend_from_slice(bytes);
                expected += 1;
            }
            Ok(())
        };
        while self.chunks.next_pages(&mut self.visibility, &mut append)? {}
        if !is_whole || out.len() != end {
            return Err(INCOMPLETE.into());
        }
        Ok(())
    }
}

pub(super) fn parse_chunk(chunk: HeapTuple<'_>) -> Option<(u32, u32, &[u8])> {
    let mut fields: Fields<'_> = chunk.fields();
    let mut plain = |layout: Layout| match fields.next_field(layout) {
        Ok(Some(Varlena::Plain(bytes))) => Some(bytes),
        _ => None,
    };
    let value_id: u32 = u32::from_le_bytes(*plain(NUMBER)?.first_chunk()?);
    let number: u32 = u32::from_le_bytes(*plain(NUMBER)?.first_chunk()?);
    Some((value_id, number, plain(BYTES)?))
}
