//! Checks every rule of a tree's structure, from its bytes and without the crate's own parsing.

use std::collections::BTreeSet;

use access_common::value::Type;
use access_common::{IndexTuple, RelationFile};
use storage_page::{Page, TupleId};
use storage_readstream::ResourceOwner;

use crate::index::{Key, compare};
use crate::rig::Outcome;

const LEAF: u32 = 1;
const ROOT: u32 = 2;
const DELETED: u32 = 4;
const HALF_DEAD: u32 = 16;
const HAS_FULL_TRANSACTION: u32 = 256;

#[derive(Debug, Default)]
pub struct Shape {
    pub entries: Vec<(Key, TupleId)>,
    /// The pages that downlinks lead to, from the leaves up and from left to right.
    pub levels: Vec<Vec<u32>>,
    pub fast_level: u32,
    pub free: u32,
    pub half_dead: u32,
    /// Internal pages above half-dead leaves.
    pub detached: u32,
    pub posting_tuples: usize,
    /// The most columns in a pivot, with a row as one.
    pub pivot_columns_max: usize,
}

/// A place in the order.
type Position = (Key, Option<TupleId>);

struct Checker<'a> {
    pages: Vec<Page>,
    types: &'a [Type],
    shape: Shape,
}

pub fn check(file: &RelationFile, types: &[Type]) -> Outcome<Shape> {
    let mut pages = Vec::new();
    let owner = ResourceOwner::with_budget(file.pool(), "checker", 0);
    file.visit_pages(&owner, file.blocks_from(0), |_, page| {
        pages.push(*page);
        Ok(page.verify_header()?)
    })?;
    let [
        magic,
        version,
        root,
        level,
        fast_root,
        fast_level,
        ..,
        flag,
        _,
    ]: [u32; 12] = pages[0].contents();
    assert_eq!(
        (magic, version, pages[0].header().pd_lower),
        (0x53162, 4, 72)
    );
    assert_eq!(flag == 1, types.iter().all(Type::is_equal_image));

    let shape = Shape {
        fast_level,
        ..Shape::default()
    };
    let mut checker = Checker {
        pages,
        types,
        shape,
    };
    if root != 0 {
        checker.shape.levels = vec![Vec::new(); level as usize + 1];
        checker.subtree(root, level, None, None);
    }
    let chains = checker.chains();
    let lowest_alone = chains.iter().position(|chain| chain.len() == 1);
    let expected = lowest_alone.map_or((0, 0), |level| (chains[level][0], level as u32));
    assert_eq!((fast_root, fast_level), expected, "the fast root");
    Ok(checker.shape)
}

impl Checker<'_> {
    /// Left link, right link, level and flags.
    fn special(&self, block: u32) -> [u32; 4] {
        self.pages[block as usize].special().unwrap()
    }

    fn tuples(&self, block: u32) -> Vec<IndexTuple<'_>> {
        let page = &self.pages[block as usize];
        let tuple = |index| {
            let tuple = IndexTuple::at(page, index).unwrap();
            let length = u16::from_le_bytes([tuple.bytes()[6], tuple.bytes()[7]]) & 0x1FFF;
            assert_eq!(usize::from(length), tuple.bytes().len());
            assert!(length.is_multiple_of(8) && length <= 2712);
            tuple
        };
        (0..page.line_pointers().len()).map(tuple).collect()
    }

    fn key(&self, tuple: IndexTuple<'_>, columns: usize) -> Key {
        let (mut fields, mut scratch) = (tuple.fields(), Vec::new());
        let datum = |column_type: &Type| {
            let datum = fields.next_datum(column_type.layout(), &mut scratch);
            datum.unwrap().map(<[u8]>::to_vec)
        };
        self.types[..columns].iter().map(datum).collect()
    }

    fn pivot(&self, tuple: IndexTuple<'_>) -> Position {
        let item = tuple.tuple_id().item.0;
        assert!(tuple.has_method_flag() && item & 0xE000 == 0);
        let last_bytes = *tuple.bytes().last_chunk().unwrap();
        let row = (item & 0x1000 != 0).then(|| TupleId::from_bytes(last_bytes));
        (self.key(tuple, usize::from(item & 0xFFF)), row)
    }

    fn rows(tuple: IndexTuple<'_>) -> Vec<TupleId> {
        let id = tuple.tuple_id();
        if !tuple.has_method_flag() {
            return vec![id];
        }
        let (list, count) = (&tuple.bytes()[id.block.0 as usize..], id.item.0 ^ 0x2000);
        assert!(count > 1 && list.len() == (usize::from(count) * 6).next_multiple_of(8));
        let rows = list.as_chunks().0[..count.into()].iter();
        rows.copied().map(TupleId::from_bytes).collect()
    }

    fn is_less(&self, left: &Position, right: &Position) -> bool {
        (compare(self.types, &left.0, &right.0).then(left.1.cmp(&right.1))).is_lt()
    }

    /// Checks that a page holds keys above `low`, and has exactly `high` for its high key.
    fn subtree(&mut self, block: u32, level: u32, low: Option<&Position>, high: Option<&Position>) {
        let [_, next, own_level, flags] = self.special(block);
        let is_root = level as usize + 1 == self.shape.levels.len();
        assert_eq!(own_level, level);
        assert_eq!(flags, u32::from(level == 0) | (u32::from(is_root) * ROOT));
        self.shape.levels[level as usize].push(block);

        let mut tuples = self.tuples(block);
        let high_key = (next != 0).then(|| self.pivot(tuples.remove(0)));
        assert_eq!(high_key.as_ref(), high, "the high key of {block}");
        let (mut positions, mut children) = (Vec::new(), Vec::new());
        for &tuple in &tuples {
            if level == 0 {
                let key = self.key(tuple, self.types.len());
                let rows = Self::rows(tuple).into_iter();
                positions.extend(rows.map(|row| (key.clone(), Some(row))));
            } else {
                positions.push(self.pivot(tuple));
                children.push(tuple.tuple_id().block.0);
            }
        }
        let lists = tuples.iter().filter(|tuple| tuple.has_method_flag());
        if level == 0 {
            self.shape.posting_tuples += lists.count();
        } else {
            assert_eq!(positions.remove(0), (Vec::new(), None));
        }
        let ascending: Vec<_> = low.into_iter().chain(&positions).collect();
        assert!(ascending.is_sorted_by(|left, right| self.is_less(left, right)));
        if let (Some(last), Some(high)) = (positions.last(), high) {
            assert!(!self.is_less(high, last), "{block} exceeds its high key");
        }

        for (index, &child) in children.iter().enumerate() {
            let low = index.checked_sub(1).map_or(low, |at| positions.get(at));
            self.subtree(child, level - 1, low, positions.get(index).or(high));
        }
        for (key, row) in positions {
            let widest = &mut self.shape.pivot_columns_max;
            match level {
                0 => self.shape.entries.push((key, row.unwrap())),
                _ => *widest = (key.len() + usize::from(row.is_some())).max(*widest),
            }
        }
    }

    /// Checks that every page is free, or in its level's chain and accounted for. Returns the chains.
    fn chains(&mut self) -> Vec<Vec<u32>> {
        let (mut used, mut dying) = (BTreeSet::new(), BTreeSet::new());
        for block in 1..self.pages.len() as u32 {
            if self.pages[block as usize].is_new() {
                self.shape.free += 1;
            } else if self.special(block)[3] & DELETED != 0 {
                assert_eq!(
                    self.special(block)[3] & !LEAF,
                    DELETED | HAS_FULL_TRANSACTION
                );
                assert_eq!(self.pages[block as usize].header().pd_lower, 32);
                self.shape.free += 1;
            } else {
                used.insert(block);
            }
        }
        for &leaf in &used {
            if self.special(leaf)[3] == LEAF | HALF_DEAD {
                self.shape.half_dead += 1;
                dying.insert(leaf);
                let mut block = self.tuples(leaf)[0].tuple_id().block.0;
                while block != u32::MAX && block != leaf {
                    self.shape.detached += 1;
                    dying.insert(block);
                    block = self.tuples(block)[1].tuple_id().block.0;
                }
            }
        }
        let mut chains = Vec::new();
        for (level, linked) in self.shape.levels.iter().enumerate() {
            let mut chain = Vec::new();
            let (mut block, mut right) = (*linked.last().unwrap(), 0);
            while block != 0 {
                assert!(used.remove(&block), "a link leads to {block}");
                assert_eq!(self.special(block)[1..3], [right, level as u32]);
                chain.insert(0, block);
                (block, right) = (self.special(block)[0], block);
            }
            assert!((chain.iter().filter(|block| !dying.contains(block))).eq(linked));
            chains.push(chain);
        }
        assert!(used.is_empty(), "{used:?} are lost");
        chains
    }
}
