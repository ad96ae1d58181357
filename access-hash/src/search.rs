//! Finding the entries with one hash.
//!
//! An entry holds only its value's hash, so whoever fetches the rows must compare the value too.
//!
//! A search keeps the bucket's primary page locked until it has seen the whole chain. The writer
//! needs that lock to move an entry or free a page, so the search meets each entry exactly once.

use access_common::{Error, IndexTuple, RelationFile, TidSource, Walk, inspect, partition_point};
use storage_page::{BlockNumber, ItemState, Page, PageError, TupleId};
use storage_readstream::{Pin, ResourceOwner};

use crate::metadata::{METAPAGE, Metadata, parent_of};
use crate::page::{BEING_POPULATED, Role, Special, hash_at};

/// A hash index that can be searched, for however long it goes on growing.
#[derive(Clone, Debug)]
pub struct HashIndex {
    file: RelationFile,
    metadata: Box<Metadata>,
}

impl HashIndex {
    /// Reads the metapage.
    pub fn open(file: RelationFile) -> Result<Self, Error> {
        let metadata: Box<Metadata> =
            file.inspect_metapage(|page: &Page| Ok(Box::new(Metadata::verified(page, &file)?)))?;
        Ok(Self { file, metadata })
    }

    /// Finds the entries with `hash`, which is a datum's [`Type::hash`](access_common::value::Type::hash).
    /// Other values may have it too, so the rows need testing again.
    pub fn search<'a>(&'a self, owner: &'a ResourceOwner, hash: u32) -> Search<'a> {
        Search {
            index: self,
            owner,
            hash,
            is_done: false,
        }
    }
}

/// A search that is ready to run: a [`TidSource`] with one batch.
#[derive(Debug)]
pub struct Search<'a> {
    index: &'a HashIndex,
    owner: &'a ResourceOwner,
    hash: u32,
    is_done: bool,
}

impl TidSource for Search<'_> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        if std::mem::replace(&mut self.is_done, true) {
            return Ok(false);
        }
        let file: &RelationFile = &self.index.file;
        let mut missed_bucket: Option<u32> = self.try_with(&self.index.metadata, out)?;
        // Every round knows of more buckets than the one before, or fails.
        while let Some(missed) = missed_bucket {
            let metadata: Metadata = inspect(&file.pin(self.owner, METAPAGE)?, |page: &Page| {
                Ok(Metadata::verified(page, file)?)
            })?;
            if metadata.hashm_maxbucket < missed {
                return Err(file.damage(METAPAGE, "it lacks a bucket that was split off another"));
            }
            missed_bucket = self.try_with(&metadata, out)?;
        }
        Ok(true)
    }
}

impl Search<'_> {
    /// Appends the matches, unless their bucket has split since `metadata` was read. Then it returns
    /// the bucket that this made.
    fn try_with(&self, metadata: &Metadata, out: &mut Vec<TupleId>) -> Result<Option<u32>, Error> {
        let pin_primary = |bucket: u32| -> Result<Pin<'_>, Error> {
            (self.index.file).pin(self.owner, metadata.primary_page_of(bucket))
        };
        let bucket: u32 = metadata.bucket_of(self.hash);
        inspect(&pin_primary(bucket)?, |page: &Page| {
            let special: Special = Special::in_chain(page, Role::Bucket, bucket)?;
            if special.hasho_prevblkno > metadata.hashm_maxbucket {
                return Ok(Some(special.hasho_prevblkno));
            }
            // Until a split ends, which our lock prevents, the parent has all the entries from before
            // it. So that is searched too, and their copies here are skipped.
            let parent: Option<u32> = parent_of(bucket).filter(|_| special.has(BEING_POPULATED));
            self.collect_page(page, parent.is_some(), out)?;
            self.collect_overflow(special.next(), bucket, parent.is_some(), out)?;
            if let Some(parent) = parent {
                inspect(&pin_primary(parent)?, |page: &Page| {
                    let special: Special = Special::in_chain(page, Role::Bucket, parent)?;
                    self.collect_page(page, false, out)?;
                    Ok(self.collect_overflow(special.next(), parent, false, out)?)
                })?;
            }
            Ok(None)
        })
    }

    fn collect_overflow(
        &self,
        mut next: Option<BlockNumber>,
        bucket: u32,
        skips_copies: bool,
        out: &mut Vec<TupleId>,
    ) -> Result<(), Error> {
        let mut walk: Walk<'_> = Walk::new(&self.index.file, self.owner);
        while let Some(block) = next {
            next = inspect(&walk.step(block)?, |page: &Page| {
                let special: Special = Special::in_chain(page, Role::Overflow, bucket)?;
                self.collect_page(page, skips_copies, out)?;
                Ok(special.next())
            })?;
        }
        Ok(())
    }

    fn collect_page(
        &self,
        page: &Page,
        skips_copies: bool,
        out: &mut Vec<TupleId>,
    ) -> Result<(), PageError> {
        let entries: usize = page.line_pointers().len();
        let first: usize = partition_point(0..entries, |index| {
            Ok::<bool, PageError>(hash_at(page, index)? < self.hash)
        })?;
        for index in first..entries {
            if hash_at(page, index)? != self.hash {
                break;
            }
            let tuple: IndexTuple<'_> = IndexTuple::at(page, index)?;
            let is_skipped: bool = skips_copies && tuple.has_method_flag();
            if !is_skipped && page.line_pointers()[index].state() != ItemState::Dead {
                out.push(tuple.tuple_id());
            }
        }
        Ok(())
    }
}
