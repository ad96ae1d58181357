//! Finding the entries with one hash.
//!
//! An entry holds only its value's hash, so whoever fetches the rows must compare the value too.

use access_common::{Error, IndexTuple, RelationFile, TidSource, Walk, inspect, partition_point};
use storage_page::{BlockNumber, ItemState, Page, PageFault, TupleId};
use storage_readstream::ResourceOwner;

use crate::page::{Link, Metadata, Role};

/// A hash index that can be searched.
#[derive(Clone, Debug)]
pub struct HashIndex {
    file: RelationFile,
    metadata: Box<Metadata>,
}

impl HashIndex {
    /// Reads the metapage.
    pub fn open(file: RelationFile) -> Result<Self, Error> {
        let metadata: Box<Metadata> = Box::new(Metadata::read(&file)?);
        file.inspect_metapage(|_| Ok(metadata.verify_buckets(file.block_count())?))?;
        Ok(Self { file, metadata })
    }

    /// Finds the entries with `hash`, a page at a time.
    pub fn lookup<'a>(&'a self, owner: &'a ResourceOwner, hash: u32) -> Lookup<'a> {
        Lookup {
            index: self,
            walk: Walk::new(&self.file, owner),
            hash,
            next: Some(self.start_of(self.metadata.bucket_of(hash))),
            unfinished_split_of: None,
        }
    }

    fn start_of(&self, bucket: u32) -> Stop {
        Stop {
            block: self.metadata.primary_page_of(bucket),
            bucket,
            role: Role::Bucket,
        }
    }
}

/// A page to visit, and what it should turn out to be.
#[derive(Clone, Copy, Debug)]
struct Stop {
    block: BlockNumber,
    bucket: u32,
    role: Role,
}

/// A lookup under way.
#[derive(Debug)]
pub struct Lookup<'a> {
    index: &'a HashIndex,
    walk: Walk<'a>,
    hash: u32,
    next: Option<Stop>,
    /// The parent of a bucket whose split was interrupted. It still has all the entries from before
    /// the split, so it is searched too, and their copies in the new bucket are skipped.
    unfinished_split_of: Option<u32>,
}

impl TidSource for Lookup<'_> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, Error> {
        let Some(stop) = self.next.take() else {
            return Ok(false);
        };

        let link: Link = inspect(&self.walk.step(stop.block)?, |page: &Page| {
            let link: Link = Link::of(page, stop.role, stop.bucket)?;
            if stop.role == Role::Bucket && link.is_being_populated {
                // A bucket's number is its parent's with a higher bit set.
                self.unfinished_split_of = stop
                    .bucket
                    .checked_ilog2()
                    .map(|top_bit| stop.bucket ^ 1 << top_bit);
            }
            self.collect(page, out)?;
            Ok(link)
        })?;
        self.next = match link.next {
            Some(block) => Some(Stop {
                block,
                role: Role::Overflow,
                ..stop
            }),
            None => self
                .unfinished_split_of
                .take()
                .map(|parent: u32| self.index.start_of(parent)),
        };
        Ok(true)
    }
}

impl Lookup<'_> {
    /// Entries are sorted by hash within each page.
    fn collect(&self, page: &Page, out: &mut Vec<TupleId>) -> Result<(), PageFault> {
        let entries: usize = page.line_pointers().len();
        let first: usize = partition_point(0..entries, |index| {
            Ok::<bool, PageFault>(hash_of(IndexTuple::at(page, index)?)? < self.hash)
        })?;
        for index in first..entries {
            let tuple: IndexTuple<'_> = IndexTuple::at(page, index)?;
            if hash_of(tuple)? != self.hash {
                break;
            }
            let is_copy: bool = self.unfinished_split_of.is_some() && tuple.has_method_flag();
            if !is_copy && page.line_pointers()[index].state() != ItemState::Dead {
                out.push(tuple.tuple_id());
            }
        }
        Ok(())
    }
}

fn hash_of(tuple: IndexTuple<'_>) -> Result<u32, PageFault> {
    let hash: Option<&[u8; 4]> = tuple.bytes().get(8..).and_then(<[u8]>::first_chunk);
    Ok(u32::from_le_bytes(*hash.ok_or(PageFault::Content(
        "an entry is too short for its hash",
    ))?))
}
