//! Forecasting a `REINDEX` by going through its motions.
//!
//! The index already has its entries in order, so nothing is sorted and no collation is needed. Those of
//! live rows are merged into posting lists again, and packed into pages that are only counted.

mod chunk_index;
mod leaves;
mod levels;

use std::ops::Range;

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, Fields, IndexTuple, RelationFile, SpaceMap};
use storage_page::{BlockNumber, PageError, TupleId, item_space};
use types::{Layout, Varlena};

pub use chunk_index::ChunkIndexForecast;

use crate::fill::{LEAF_FILL, PIVOT_ROW_BYTES, POSTING_BYTES_MAX};
use crate::page::{Metadata, Node};
use crate::tuple::{BtreeTuple, HEADER_SIZE, StoredRow, has_same_key};
use levels::Levels;

/// Unless the links hold, the leaves are taken in file order, which splits a few posting lists.
pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let metadata: Metadata = Metadata::read(index)?;
    let fill: usize = shape
        .options
        .fillfactor
        .map_or(LEAF_FILL, usize::from)
        .clamp(10, 100);
    let mut build: Build<'_> = Build {
        keys: &shape.keys,
        deduplicates: (shape.trusts_uniqueness || !shape.is_unique)
            && shape.options.deduplicate_items != Some(false)
            && shape.is_equal_image.unwrap_or(metadata.is_equal_image()),
        levels: Levels::new(fill),
        pending_rows: 0,
        is_unique: shape.is_unique,
        unmerged: None,
    };
    let mut carried: [Vec<u8>; 3] = Default::default();
    let add_leaf = |block: BlockNumber, leaf: Node<'_>| {
        let mut recent: Recent<'_> = carried.each_ref().map(Vec::as_slice);
        let (mut live_bytes, mut dead_bytes): (usize, usize) = (0, 0);
        let mut entries = leaf.entries();
        while let Some(entry) = entries.next() {
            let tuple = leaf.tuple(entry)?;
            let (key, rows): (&[u8], &[StoredRow]) = tuple.key_and_rows()?;
            let (mut live, mut versions) = (0, 0);
            for &row in rows {
                let count = usize::from(counter.versions_of(TupleId::from_bytes(row)));
                (live, versions) = (live + count.min(1), versions + count);
            }
            let space: usize = item_space(tuple.bytes().len());
            let dead: usize = if live == 0 {
                space
            } else {
                (rows.len() - live) * TupleId::SIZE
            };
            (live_bytes, dead_bytes) = (live_bytes + space - dead, dead_bytes + dead);
            build.add(&mut recent, key, versions)?;
            if build.pending_rows == 1 && build.unmerged.is_none() {
                let run = entries.start
                    ..entries.start + count_distinct(leaf, entries.clone(), recent[2], counter);
                live_bytes += run.len() * item_space(recent[2].len());
                entries.start = run.end;
                build.add_distinct(&mut recent, leaf, run)?;
            }
        }
        map.add(block, live_bytes, dead_bytes);
        carried = recent.map(<[u8]>::to_vec);
        Ok(())
    };
    let owner = index.pass_owner();
    match shape.has_sound_links {
        true => leaves::in_key_order(index, &owner, metadata.root(), add_leaf)?,
        false => leaves::in_file_order(index, &owner, add_leaf)?,
    }
    (build.place_pending(carried.each_ref().map(Vec::as_slice)))
        .map_err(|page_error: PageError| index.file().damage(BlockNumber(0), page_error))?;
    let mut forecast = Forecast::exactly(build.levels.finish());
    // Any command but a full vacuum builds a unique index without merging its keys.
    forecast.reindexed_blocks = build.unmerged.map_or(forecast.blocks, Levels::finish);
    Ok(forecast)
}

/// How many of `entries` in a row are the usual kind: as long as the key before, unlike it, and for one live row.
#[inline(always)]
fn count_distinct(
    leaf: Node<'_>,
    entries: Range<usize>,
    previous: &[u8],
    counter: &VersionCounter<'_>,
) -> usize {
    let Some(mut ending) = previous
        .last_chunk::<8>()
        .filter(|_| previous.len() >= 2 * HEADER_SIZE)
    else {
        return 0;
    };
    let is_usual = |tuple: IndexTuple<'_>| {
        tuple.bytes().len() == previous.len()
            && !tuple.has_method_flag()
            && counter.keeps_one_version(tuple.tuple_id())
    };
    let endings = entries.map_while(|entry| {
        Some(leaf.tuple(entry).ok()?.0)
            .filter(|&it| is_usual(it))?
            .bytes()
            .last_chunk()
    });
    endings
        .take_while(|&next| std::mem::replace(&mut ending, next) != next)
        .count()
}

/// The keys of the last two tuples placed, between which a page would close, and of the pending one.
type Recent<'page> = [&'page [u8]; 3];

struct Build<'a> {
    keys: &'a [Layout],
    deduplicates: bool,
    levels: Levels,
    /// Those of the tuple that is held back in case more rows share its key.
    pending_rows: usize,
    is_unique: bool,
    /// A unique index's pages without merging, from the first posting list on.
    unmerged: Option<Levels>,
}

impl Build<'_> {
    #[inline(always)]
    fn add<'page>(
        &mut self,
        recent: &mut Recent<'page>,
        key: &'page [u8],
        mut rows: usize,
    ) -> Result<(), PageError> {
        while rows > 0 {
            if self.deduplicates && self.pending_rows > 0 && has_same_key(recent[2], key) {
                let rows_max: usize = POSTING_BYTES_MAX.saturating_sub(key.len()) / TupleId::SIZE;
                let joining: usize = rows.min(rows_max.saturating_sub(self.pending_rows));
                (self.pending_rows, rows) = (self.pending_rows + joining, rows - joining);
                if rows == 0 {
                    break;
                }
            }
            self.place_pending(*recent)?;
            *recent = [recent[1], recent[2], key];
            (self.pending_rows, rows) = (1, rows - 1);
        }
        Ok(())
    }

    /// Does what [`Self::add`] would for the entries that [`count_distinct`] has counted, a page at a time.
    #[inline(always)]
    fn add_distinct<'page>(
        &mut self,
        recent: &mut Recent<'page>,
        leaf: Node<'page>,
        run: Range<usize>,
    ) -> Result<(), PageError> {
        if run.is_empty() {
            return Ok(());
        }
        let earlier = *recent;
        let key = |number: usize| match earlier.get(number) {
            Some(&key) => Ok(key),
            None => leaf
                .tuple(run.start + number - earlier.len())
                .map(BtreeTuple::bytes),
        };
        let mut placed = 0;
        while placed < run.len() {
            self.place_pending([key(placed)?, key(placed + 1)?, earlier[2]])?;
            placed += 1;
            placed += self
                .levels
                .add_while_room(earlier[2].len(), run.len() - placed);
        }
        *recent = [key(placed)?, key(placed + 1)?, key(placed + 2)?];
        Ok(())
    }

    #[inline(always)]
    fn place_pending(&mut self, [left, right, key]: Recent<'_>) -> Result<(), PageError> {
        let list_bytes: usize = match self.pending_rows {
            0 => return Ok(()),
            1 => 0,
            rows => (rows * TupleId::SIZE).next_multiple_of(8),
        };
        if self.is_unique && (list_bytes > 0 || self.unmerged.is_some()) {
            self.place_unmerged([left, right, key])?;
        }
        let separator = || separator_length(self.keys, left, right);
        self.levels.add_entry(key.len(), list_bytes, separator)
    }

    #[inline(never)]
    fn place_unmerged(&mut self, [mut left, mut right, key]: Recent<'_>) -> Result<(), PageError> {
        let levels = self.unmerged.get_or_insert_with(|| self.levels.clone());
        for _ in 0..self.pending_rows {
            levels.add_entry(key.len(), 0, || separator_length(self.keys, left, right))?;
            (left, right) = (right, key);
        }
        Ok(())
    }
}

/// The length of the pivot between two entries: the second, up to the first column in which they differ.
#[cold]
fn separator_length(keys: &[Layout], left: &[u8], right: &[u8]) -> Result<usize, PageError> {
    let (Some(left), Some(right)) = (IndexTuple::new(left), IndexTuple::new(right)) else {
        return Err(PageError::Content("an entry is too long for a B-tree"));
    };
    let (mut left, mut right): (Fields<'_>, Fields<'_>) = (left.fields(), right.fields());
    let mut header: usize = HEADER_SIZE;
    let mut row_bytes: usize = PIVOT_ROW_BYTES;
    for &layout in keys {
        let value: Option<&[u8]> = right.next_field(layout)?.map(stored_bytes);
        if value.is_none() {
            // A bitmap of NULLs follows.
            header = 2 * HEADER_SIZE;
        }
        if value != left.next_field(layout)?.map(stored_bytes) {
            row_bytes = 0;
            break;
        }
    }
    Ok((header + right.offset()).next_multiple_of(8) + row_bytes)
}

fn stored_bytes(value: Varlena<'_>) -> &[u8] {
    match value {
        Varlena::Plain(datum) => datum,
        Varlena::Compressed(compressed) => compressed.bytes(),
        Varlena::External(_) => &[],
    }
}
