//! Reads a whole index with none of the crate's code, and asserts what PostgreSQL relies on.

use std::collections::{BTreeMap, BTreeSet};

use access_common::value::Type;
use storage_page::{BlockNumber, ItemNumber, Page, TupleId};
use storage_readstream::ResourceOwner;

use crate::rig::{Outcome, Rig};
use crate::subject::{Element, Key, Value};

const NONE: u32 = u32::MAX;
const DATA: u16 = 1;
const LEAF: u16 = 2;
const DELETED: u16 = 4;
const LIST: u16 = 16;
const FULL_ROW: u16 = 32;
const COMPRESSED: u16 = 128;

#[derive(Debug, Default)]
pub struct Contents {
    /// From the trees and the pending list, ascending and without repeats.
    pub rows: BTreeMap<Key, Vec<TupleId>>,
    pub key_levels: usize,
    pub posting_levels: usize,
    pub pending_pages: u32,
    /// Whether some entry is both in the pending list and in a tree.
    pub is_half_merged: bool,
    pub free_pages: u32,
    /// Pages that are neither free nor reachable.
    pub stray_pages: u32,
    /// Pages, pages of keys, pages of posting trees, and keys: as found, and as the metapage says.
    pub counts: [u32; 4],
    pub recorded_counts: [u32; 4],
}

struct Checker<'a> {
    pages: &'a [Page],
    types: &'a [Type],
    reached: BTreeSet<u32>,
    contents: Contents,
}

pub fn check(rig: &Rig, types: &[Type]) -> Outcome<Contents> {
    let file = rig.main()?;
    let mut pages = Vec::new();
    let owner = ResourceOwner::new(rig.store.pool(), "checker");
    file.visit_pages(&owner, file.blocks_from(0), |_, page| {
        pages.push(*page);
        Ok(())
    })?;
    let mut checker = Checker {
        pages: &pages,
        types,
        reached: BTreeSet::from([0]),
        contents: Contents::default(),
    };
    let mut levels = Vec::new();
    checker.key_page(1, 0, None, &mut levels);
    checker.contents.key_levels = checker.linked_levels(&levels);
    checker.pending_list();

    let Checker {
        reached,
        mut contents,
        ..
    } = checker;
    for (_, page) in (0..)
        .zip(&pages)
        .filter(|(block, _)| !reached.contains(block))
    {
        if page.is_new() || flags(page) & DELETED != 0 {
            contents.free_pages += 1;
        } else {
            assert_ne!(flags(page) & LIST, 0, "a tree has lost a page");
            contents.stray_pages += 1;
        }
    }
    contents.counts[0] = pages.len() as u32;
    contents.recorded_counts = [48, 52, 56, 64].map(|offset| word(pages[0].bytes(), offset));
    Ok(contents)
}

impl<'a> Checker<'a> {
    fn enter(&mut self, block: u32, depth: usize, levels: &mut Vec<Vec<u32>>) -> &'a Page {
        assert!(self.reached.insert(block), "two links lead to {block}");
        levels.resize(levels.len().max(depth + 1), Vec::new());
        levels[depth].push(block);
        &self.pages[block as usize]
    }

    fn linked_levels(&self, levels: &[Vec<u32>]) -> usize {
        for (depth, level) in levels.iter().enumerate() {
            for (&block, &next) in level.iter().zip(level[1..].iter().chain(&[NONE])) {
                let page = &self.pages[block as usize];
                assert_eq!(right(page), next, "the right link of {block}");
                assert_eq!(flags(page) & LEAF != 0, depth + 1 == levels.len());
            }
        }
        levels.len()
    }

    fn key_page(
        &mut self,
        block: u32,
        depth: usize,
        bound: Option<Key>,
        levels: &mut Vec<Vec<u32>>,
    ) {
        let page = self.enter(block, depth, levels);
        let tuples = tuples(page);
        assert_eq!(flags(page) & !LEAF, 0);
        assert!(!tuples.is_empty() || (block, flags(page)) == (1, LEAF));
        if let Some(bound) = &bound {
            assert_eq!(
                &self.key(tuples[tuples.len() - 1]),
                bound,
                "the last key of {block}"
            );
        }
        self.contents.counts[1] += 1;
        for (index, tuple) in tuples.iter().enumerate() {
            let (key, link) = (self.key(tuple), tid(tuple));
            if flags(page) != LEAF {
                let is_unlimited = bound.is_none() && index + 1 == tuples.len();
                assert_eq!(link.item.0, 0);
                self.key_page(
                    link.block.0,
                    depth + 1,
                    (!is_unlimited).then_some(key),
                    levels,
                );
                continue;
            }
            let mut rows = Vec::new();
            if link.item.0 == 0xFFFF {
                let mut levels = Vec::new();
                self.posting_page(link.block.0, 0, None, &mut levels, &mut rows);
                let levels = self.linked_levels(&levels);
                self.contents.posting_levels = self.contents.posting_levels.max(levels);
            } else {
                let mut end = (link.block.0 - (1 << 31)) as usize;
                if link.item.0 > 0 {
                    end += segment(&tuple[end..], &mut rows);
                }
                assert_eq!(
                    (end.next_multiple_of(8), rows.len()),
                    (tuple.len(), link.item.0.into())
                );
            }
            assert!(rows.is_sorted_by(|left, right| left < right));
            assert!(
                self.contents.rows.keys().next_back() < Some(&key),
                "keys out of order"
            );
            self.contents.rows.insert(key, rows);
            self.contents.counts[3] += 1;
        }
    }

    fn posting_page(
        &mut self,
        block: u32,
        depth: usize,
        bound: Option<TupleId>,
        levels: &mut Vec<Vec<u32>>,
        rows: &mut Vec<TupleId>,
    ) {
        let page = self.enter(block, depth, levels);
        let unlimited = tid(&[0; 6]);
        assert_eq!(
            tid(page.lower_part()),
            bound.unwrap_or(unlimited),
            "the bound of {block}"
        );
        self.contents.counts[2] += 1;
        let mut items = &page.lower_part()[8..];
        if flags(page) == DATA | LEAF | COMPRESSED {
            let first = rows.len();
            while !items.is_empty() {
                items = &items[segment(items, rows)..];
            }
            let left = levels[depth].iter().nth_back(1);
            let above = left.map_or(unlimited, |&left| {
                tid(self.pages[left as usize].lower_part())
            });
            assert!(bound.is_none_or(|bound| above < bound));
            let is_within = |row: &TupleId| above < *row && bound.is_none_or(|bound| *row <= bound);
            assert!(
                rows[first..].iter().all(is_within),
                "rows out of the bounds of {block}"
            );
            return;
        }
        assert_eq!((flags(page), items.len()), (DATA, 10 * maxoff(page)));
        assert_eq!(tid(&items[items.len() - 6..]), bound.unwrap_or(unlimited));
        for downlink in items.chunks(10) {
            let bound = Some(tid(&downlink[4..])).filter(|&bound| bound != unlimited);
            self.posting_page(tid(downlink).block.0, depth + 1, bound, levels, rows);
        }
    }

    fn pending_list(&mut self) {
        let metapage = self.pages[0].bytes();
        assert_eq!(
            (
                flags(&self.pages[0]),
                word(metapage, 72),
                half(metapage, 12)
            ),
            (8, 2, 80)
        );
        let (mut next, mut tail, mut free, mut row_count) = (word(metapage, 24), NONE, 0, 0);
        let mut unfinished_row = None;
        while next != NONE {
            let page = self.enter(next, 0, &mut Vec::new());
            assert_eq!(flags(page) & !FULL_ROW, LIST);
            let tuples = tuples(page);
            let rows: Vec<_> = tuples
                .chunk_by(|left, right| tid(left) == tid(right))
                .collect();
            assert!(unfinished_row.is_none_or(|row| row == tid(tuples[0])));
            unfinished_row = (flags(page) & FULL_ROW == 0).then(|| tid(tuples[0]));
            match unfinished_row {
                Some(_) => assert_eq!((rows.len(), maxoff(page)), (1, 0)),
                None => assert_eq!(rows.len(), maxoff(page)),
            }
            for row in rows {
                assert!(row.is_sorted_by(|left, right| self.key(left) < self.key(right)));
            }
            for tuple in tuples {
                let rows = self.contents.rows.entry(self.key(tuple)).or_default();
                match rows.binary_search(&tid(tuple)) {
                    Ok(_) => self.contents.is_half_merged = true,
                    Err(index) => rows.insert(index, tid(tuple)),
                }
            }
            self.contents.pending_pages += 1;
            row_count += maxoff(page) as u32;
            (tail, next, free) = (next, right(page), page.free_gap() as u32);
        }
        assert_eq!(unfinished_row, None);
        assert_eq!(
            [28, 32, 36, 40].map(|offset| word(metapage, offset)),
            [tail, free, self.contents.pending_pages, row_count]
        );
    }

    fn key(&self, tuple: &[u8]) -> Key {
        let has_null = tuple[7] & 0x80 != 0;
        let (mut column, mut at) = (0, if has_null { 16 } else { 8 });
        if self.types.len() > 1 {
            (column, at) = (half(tuple, at) - 1, at + 2);
        }
        if has_null {
            let placeholders = [Value::NullElement, Value::EmptyArray, Value::NullArray];
            return (column, placeholders[usize::from(tuple[at]) - 1].clone());
        }
        let aligned = at.next_multiple_of(4);
        let text = |bytes: &[u8]| Element::Text(String::from_utf8_lossy(bytes).into());
        let element = match self.types[column] {
            Type::Int4 => Element::Number(word(tuple, aligned).cast_signed()),
            _ if tuple[at] & 1 == 1 => text(&tuple[at..][1..usize::from(tuple[at] >> 1)]),
            _ => text(&tuple[aligned..][4..word(tuple, aligned) as usize >> 2]),
        };
        (column, Value::Element(element))
    }
}

fn tuples(page: &Page) -> Vec<&[u8]> {
    let pointers = page.line_pointers().iter();
    pointers
        .map(|pointer| &page.bytes()[pointer.offset()..][..pointer.length()])
        .inspect(|tuple| assert_eq!(half(tuple, 6) & 0x3FFF, tuple.len()))
        .inspect(|tuple| assert!(tuple.len() <= 2712))
        .collect()
}

/// Appends a segment's rows, and returns its length.
fn segment(bytes: &[u8], rows: &mut Vec<TupleId>) -> usize {
    rows.push(tid(bytes));
    let mut number = u64::from(tid(bytes).block.0) * 2048 + u64::from(tid(bytes).item.0);
    for distance in bytes[8..][..half(bytes, 6)].split_inclusive(|&byte| byte < 128) {
        number += (distance.iter().rev()).fold(0, |sum, &byte| sum * 128 + u64::from(byte % 128));
        rows.push(TupleId {
            block: BlockNumber((number / 2048) as u32),
            item: ItemNumber((number % 2048) as u16),
        });
    }
    8 + half(bytes, 6).next_multiple_of(2)
}

fn tid(bytes: &[u8]) -> TupleId {
    TupleId::from_bytes(std::array::from_fn(|index| bytes[index]))
}

fn half(bytes: &[u8], offset: usize) -> usize {
    u16::from_le_bytes([bytes[offset], bytes[offset + 1]]).into()
}

fn word(bytes: &[u8], offset: usize) -> u32 {
    (half(bytes, offset) | half(bytes, offset + 2) << 16) as u32
}

fn right(page: &Page) -> u32 {
    word(page.bytes(), 8184)
}

fn maxoff(page: &Page) -> usize {
    half(page.bytes(), 8188)
}

fn flags(page: &Page) -> u16 {
    half(page.bytes(), 8190) as u16
}
