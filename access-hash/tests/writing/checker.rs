//! Checks every rule of the format from raw offsets, sharing no code with the crate.

use std::collections::{BTreeMap, BTreeSet};

use access_common::IndexTuple;
use access_hash::HashIndex;
use storage_page::{BlockNumber, Page};
use storage_readstream::ResourceOwner;

use crate::rig::{Outcome, Rig};
use crate::support::{lookup, number_of};

const NONE: u32 = u32::MAX;
const PREVIOUS: usize = 8176;
const NEXT: usize = 8180;
const BUCKET: usize = 8184;
const FLAGS: usize = 8188;
pub const POPULATED: u32 = 16;
pub const SPLIT: u32 = 32;
pub const CLEANUP: u32 = 64;

/// What a sound index holds.
#[derive(Debug, Default)]
pub struct Survey {
    /// The hash of each row that a lookup should find.
    pub rows: BTreeMap<u32, u32>,
    /// Those entries and a split's surplus ones.
    pub stored_entries: usize,
    pub recorded_entries: f64,
    pub buckets: u32,
    /// All split flags that are set.
    pub flags: u32,
    pub free_pages: u32,
    pub longest_chain: usize,
    /// Whether only the last page of each chain has room, and no overflow page is empty.
    pub is_squeezed: bool,
}

fn word(page: &Page, offset: usize) -> u32 {
    bytemuck::pod_read_unaligned(&page.bytes()[offset..][..4])
}

fn flags(page: &Page) -> u32 {
    assert_eq!(word(page, FLAGS) >> 16, 0xFF80);
    word(page, FLAGS) & 0xFFFF
}

/// Each entry's hash, row and whether a split moved it.
fn entries(page: &Page) -> Outcome<Vec<(u32, u32, bool)>> {
    let mut entries = Vec::new();
    for index in 0..page.line_pointers().len() {
        let tuple = IndexTuple::at(page, index)?;
        assert_eq!((tuple.bytes().len(), tuple.bytes()[6]), (16, 16));
        let hash = bytemuck::pod_read_unaligned(&tuple.bytes()[8..12]);
        entries.push((hash, number_of(tuple.tuple_id()), tuple.has_method_flag()));
    }
    assert!(entries.is_sorted_by_key(|entry| entry.0));
    assert_eq!(page.free_gap(), 8152 - 20 * entries.len());
    Ok(entries)
}

/// The blocks of the primary pages, reserved ones included, and of the spares.
fn lay_out(meta: &Page) -> (Vec<u32>, Vec<u32>) {
    let (mut primaries, mut spares, mut blocks) = (Vec::new(), Vec::new(), 1..);
    for phase in 1..=word(meta, 60) as usize {
        let more = match primaries.len() {
            0 => 2,
            count @ ..512 => count,
            count => (1 << count.ilog2()) / 4,
        };
        primaries.extend(blocks.by_ref().take(more));
        let more = word(meta, 76 + 4 * phase) as usize - spares.len();
        spares.extend(blocks.by_ref().take(more));
    }
    (primaries, spares)
}

pub fn check(rig: &Rig) -> Outcome<Survey> {
    let (file, owner) = (rig.main()?, ResourceOwner::new(rig.store.pool(), "check"));
    let read =
        |block: u32| -> Outcome<Page> { Ok(*file.pin(&owner, BlockNumber(block))?.lock_shared()) };
    let meta = read(0)?;
    assert_eq!((flags(&meta), meta.header().pd_lower), (8, 4568));
    assert_eq!((word(&meta, 24), word(&meta, 28)), (0x644_0640, 4));
    assert_eq!(word(&meta, 40), 8152 << 16 | 307);
    assert_eq!(word(&meta, 44), 15 << 16 | 4096);
    assert_eq!((word(&meta, 68), word(&meta, 72)), (1, 450));
    let (last, high, low) = (word(&meta, 48), word(&meta, 52), word(&meta, 56));
    let bucket_of = |hash: u32| hash & if hash & high > last { low } else { high };
    let (primaries, spares) = lay_out(&meta);

    let mut survey = Survey {
        recorded_entries: bytemuck::pod_read_unaligned(&meta.bytes()[32..40]),
        buckets: last + 1,
        is_squeezed: true,
        ..Survey::default()
    };
    let mut used = BTreeSet::from([0, spares[0]]);
    for bucket in 0..=last {
        let primary = read(primaries[bucket as usize])?;
        let state = flags(&primary) ^ 2;
        assert!([0, POPULATED, SPLIT, CLEANUP].contains(&state));
        survey.flags |= state;
        let mut children = (bucket.checked_ilog2().map_or(0, |bit| bit + 1)..31)
            .map(|bit| bucket | 1 << bit)
            .filter(|&child| child <= last);
        let latest = children.next_back().unwrap_or(bucket);
        assert!((latest..=last).contains(&word(&primary, PREVIOUS)));
        if state == SPLIT {
            assert_eq!(flags(&read(primaries[latest as usize])?), 2 | POPULATED);
        }

        let (mut block, mut page, mut length) = (primaries[bucket as usize], primary, 1);
        loop {
            assert!(used.insert(block), "block {block} is used twice");
            assert_eq!(word(&page, BUCKET), bucket);
            let entries = entries(&page)?;
            survey.stored_entries += entries.len();
            for &(hash, row, is_moved) in &entries {
                let is_at_home = bucket_of(hash) == bucket;
                assert!(is_at_home || bucket_of(hash) == latest && state & (SPLIT | CLEANUP) != 0);
                if !(state == POPULATED && is_moved || state == CLEANUP && !is_at_home) {
                    assert_eq!(survey.rows.insert(row, hash), None, "row {row} is doubled");
                }
            }
            let next = word(&page, NEXT);
            survey.is_squeezed &= match next {
                NONE => length == 1 || !entries.is_empty(),
                _ => entries.len() == 407,
            };
            if next == NONE {
                break;
            }
            page = read(next)?;
            assert_eq!((flags(&page), word(&page, PREVIOUS)), (1, block));
            assert!(spares.contains(&next));
            (block, length) = (next, length + 1);
        }
        survey.longest_chain = survey.longest_chain.max(length);
    }
    assert_eq!(survey.flags & SPLIT != 0, survey.flags & POPULATED != 0);

    let bitmap = read(word(&meta, 468))?;
    assert_eq!((word(&meta, 468), flags(&bitmap)), (spares[0], 4));
    assert_eq!(bitmap.header().pd_lower, 24 + 4096);
    for bit in 0..8 * 4096 {
        let is_free = spares.get(bit).is_some_and(|block| !used.contains(block));
        assert_eq!(bitmap.bytes()[24 + bit / 8] >> (bit % 8) & 1 == 0, is_free);
        assert!(!is_free || bit >= word(&meta, 64) as usize);
        survey.free_pages += u32::from(is_free);
    }
    assert!(primaries.len() + spares.len() < file.block_count() as usize);
    for block in (0..file.block_count()).filter(|block| !used.contains(block)) {
        let page = read(block)?;
        assert!(page.is_new() || flags(&page) == 0, "block {block} is lost");
    }

    let mut by_hash: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for (&row, &hash) in &survey.rows {
        by_hash.entry(hash).or_default().push(row);
    }
    let index = HashIndex::open(file.clone())?;
    for (hash, rows) in by_hash {
        assert!(lookup(&index, &owner, hash)? == rows, "hash {hash:#x}");
    }
    Ok(survey)
}
