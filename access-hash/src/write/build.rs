//! Building a hash index: entries are sorted by bucket and hash, and each page is written once.
//!
//! The order depends on the number of buckets, which is therefore chosen first, from the expected
//! rows. If that proves far off, the entries are sorted again for the right number.

use std::cmp::Ordering;

use access_common::write::{IndexBuilder, IndexValues, NewPages, SortEntry, Sorter, WriteContext};
use access_common::{Error, RelationFile};
use storage_page::{BlockNumber, Page, TupleId};

use super::HashWriter;
use super::entry::{ENTRIES_PER_PAGE, Entry, write_entries};
use super::growth::Extension;
use super::overflow::{extend, format_bitmap_page};
use crate::metadata::{METAPAGE, Metadata};
use crate::page::Special;

type ComparePayloads = fn(&[u8], &[u8]) -> Ordering;

/// Entries on their way into the order of one set of buckets.
struct Plan<'a> {
    metadata: Metadata,
    sorter: Sorter<'a, ComparePayloads>,
}

impl<'a> Plan<'a> {
    fn new(context: WriteContext<'a>, metadata: Metadata) -> Self {
        Self {
            metadata,
            sorter: Sorter::new(context, <[u8]>::cmp),
        }
    }

    #[inline]
    fn push(&mut self, hash: u32, row: TupleId) -> Result<(), Error> {
        self.sorter.push(SortEntry {
            prefix: u64::from(self.metadata.bucket_of(hash)) << 32 | u64::from(hash),
            payload: &[],
            row,
        })
    }

    /// Shows each entry's bucket, hash and row to `visit`, in order.
    fn finish(
        self,
        mut visit: impl FnMut(u32, u32, TupleId) -> Result<(), Error>,
    ) -> Result<(), Error> {
        (self.sorter)
            .finish(|entry| visit((entry.prefix >> 32) as u32, entry.prefix as u32, entry.row))
    }
}

pub(super) struct Builder<'a> {
    index: &'a HashWriter,
    context: WriteContext<'a>,
    plan: Plan<'a>,
    /// With and without those whose key is NULL.
    rows: u64,
    entries: u64,
}

impl<'a> Builder<'a> {
    pub fn new(index: &'a HashWriter, context: WriteContext<'a>, expected_rows: u64) -> Self {
        let metadata: Metadata = Metadata::sized_for(expected_rows, index.function_oid());
        Self {
            index,
            context,
            plan: Plan::new(context, metadata),
            rows: 0,
            entries: 0,
        }
    }
}

impl IndexBuilder for Builder<'_> {
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        self.rows += 1;
        let Some(hash) = self.index.hash_of(values, row)? else {
            return Ok(());
        };
        self.entries += 1;
        self.plan.push(hash, row)
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        let sized_for = |rows: u64| Metadata::sized_for(rows, self.index.function_oid());
        let tolerated =
            sized_for(self.entries).bucket_count()..=sized_for(2 * self.rows).bucket_count();
        let mut plan: Plan<'_> = self.plan;
        if !tolerated.contains(&plan.metadata.bucket_count()) {
            let mut better: Plan<'_> = Plan::new(self.context, sized_for(self.rows));
            plan.finish(|_, hash: u32, row: TupleId| better.push(hash, row))?;
            plan = better;
        }

        plan.metadata.set_entry_count(self.entries);
        let file: &RelationFile = &self.index.file;
        let pages: NewPages<'_> = NewPages::new(self.context.writer, file);
        let mut chains: Chains<'_> = Chains::new(file, pages, plan.metadata)?;
        plan.finish(|bucket, hash, row| chains.push(bucket, Entry::new(hash, row)))?;
        chains.finish()
    }
}

/// Writes one bucket's chain after another.
struct Chains<'a> {
    file: &'a RelationFile,
    pages: NewPages<'a>,
    metadata: Metadata,
    /// The page being filled.
    bucket: u32,
    block: BlockNumber,
    special: Special,
    entries: Vec<Entry>,
    scratch: Page,
}

impl<'a> Chains<'a> {
    fn new(file: &'a RelationFile, pages: NewPages<'a>, metadata: Metadata) -> Result<Self, Error> {
        let mut chains: Self = Self {
            file,
            pages,
            metadata,
            bucket: 0,
            block: metadata.primary_page_of(0),
            special: Special::primary(0, metadata.hashm_maxbucket),
            entries: Vec::with_capacity(ENTRIES_PER_PAGE),
            scratch: Page::zeroed(),
        };
        // It follows the primary pages, so this gets the disk space for all of them at once.
        chains.put_bitmap_page(metadata.bitmap_page_of(0))?;
        Ok(chains)
    }

    #[inline]
    fn push(&mut self, bucket: u32, entry: Entry) -> Result<(), Error> {
        if bucket != self.bucket {
            self.advance_to(bucket)?;
        } else if self.entries.len() == ENTRIES_PER_PAGE {
            self.overflow()?;
        }
        self.entries.push(entry);
        Ok(())
    }

    /// Ends the buckets before `bucket`, the empty ones too.
    fn advance_to(&mut self, bucket: u32) -> Result<(), Error> {
        while self.bucket < bucket {
            self.put_entries()?;
            self.bucket += 1;
            self.block = self.metadata.primary_page_of(self.bucket);
            self.special = Special::primary(self.bucket, self.metadata.hashm_maxbucket);
        }
        Ok(())
    }

    fn overflow(&mut self) -> Result<(), Error> {
        let Extension { bitmap, overflow } = extend(&mut self.metadata, self.file)?;
        if let Some(bitmap) = bitmap {
            self.put_bitmap_page(bitmap)?;
        }
        self.special.hasho_nextblkno = overflow.0;
        self.put_entries()?;
        self.special = Special::overflow(self.bucket, self.block);
        self.block = overflow;
        Ok(())
    }

    fn put_entries(&mut self) -> Result<(), Error> {
        write_entries(&mut self.scratch, self.special, &self.entries)
            .expect("a page is put as soon as it is full");
        self.entries.clear();
        self.pages.put(self.block, &self.scratch)
    }

    fn put_bitmap_page(&mut self, block: BlockNumber) -> Result<(), Error> {
        format_bitmap_page(&mut self.scratch);
        self.pages.put(block, &self.scratch)
    }

    fn finish(mut self) -> Result<(), Error> {
        self.advance_to(self.metadata.bucket_count())?;
        self.metadata.write(&mut self.scratch);
        self.pages.put(METAPAGE, &self.scratch)?;
        self.pages.finish()
    }
}
