//! Estimating a rebuilt GIN index from the keys and rows that it has now, whatever its operator class.
//!
//! A key's rows take as many bytes as their distances need. A full vacuum moves the rows closer together, so that is worked
//! out twice. How full the pages of keys get depends on the order in which a build meets them: see [`build`].

mod build;

use std::collections::BTreeMap;

use access_common::method::{Forecast, IndexShape, VersionCounter};
use access_common::{Error, IndexTuple, RelationFile, SpaceMap, Walk, inspect};
use storage_page::{BlockNumber, Page, PageError, TupleId};
use storage_readstream::{ResourceOwner, StreamSettings};

use crate::entry::{HAS_POSTING_TREE, IS_COMPRESSED, read_rows};
use crate::page::{Special, Structure};
use crate::pending::visit_tuples;
use crate::posting::{Row, row, visit_tree_page};
use build::{Build, Key};

/// The part of a tuple's header that is about its key: the byte that says whether that is NULL.
const NULLS_FLAG: (usize, u8) = (7, 0x80);
const HEADER_BYTES: usize = 8;

/// Where rows lie after a full vacuum, if the dead ones are spread evenly.
#[derive(Clone, Copy)]
struct Packing {
    live_rows_per_page: f64,
    rows_per_new_page: u64,
}

/// The live rows of one key.
struct Rows {
    key: Key,
    /// The last one: as it is, and its place among all rows after a full vacuum.
    last: (Row, u64),
}

impl Rows {
    fn new(tuple_bytes: usize) -> Self {
        Self {
            key: Key {
                tuple_bytes: tuple_bytes as u16,
                ..Key::default()
            },
            last: (0, 0),
        }
    }

    fn add(&mut self, id: TupleId, packing: Packing) {
        let per_page = packing.rows_per_new_page;
        let share = f64::from(id.item.0).min(per_page as f64) / per_page as f64;
        let place = (((f64::from(id.block.0) + share) * packing.live_rows_per_page) as u64)
            .max(self.last.1 + 1);
        let renumbered = |place: u64| (place / per_page) << 11 | (place % per_page);
        let distances = [
            row(id).saturating_sub(self.last.0),
            renumbered(place).saturating_sub(renumbered(self.last.1)),
        ];
        let key = &mut self.key;
        if key.rows == 0 {
            key.blocks.0 = id.block.0;
        } else {
            for (bytes, distance) in key.list_bytes.iter_mut().zip(distances) {
                *bytes += u64::from(distance.max(1).ilog2() / 7 + 1);
            }
        }
        (key.rows, key.blocks.1, self.last) =
            (key.rows + 1, key.blocks.1.max(id.block.0), (row(id), place));
    }
}

/// A tuple's length without its rows, and what tells its key from the others.
fn key_of(tuple: IndexTuple<'_>, has_list: bool) -> (usize, Vec<u8>) {
    let (bytes, id) = (tuple.bytes(), tuple.tuple_id());
    let end = match has_list && id.item.0 != HAS_POSTING_TREE {
        true => ((id.block.0 & !IS_COMPRESSED) as usize).clamp(HEADER_BYTES, bytes.len()),
        false => bytes.len(),
    };
    (
        end,
        [
            &[bytes[NULLS_FLAG.0] & NULLS_FLAG.1],
            &bytes[HEADER_BYTES..end],
        ]
        .concat(),
    )
}

pub(crate) fn forecast(
    index: &RelationFile,
    shape: &IndexShape,
    counter: &mut VersionCounter<'_>,
    map: &mut SpaceMap,
) -> Result<Forecast, Error> {
    let [blocks_now, blocks_after] = shape.table_blocks.map(|blocks| blocks.max(1));
    let packing = Packing {
        live_rows_per_page: shape.table_rows as f64 / blocks_now as f64,
        rows_per_new_page: shape.table_rows.div_ceil(blocks_after).max(1),
    };
    let mut add = |rows: &mut Rows, ids: &[TupleId]| {
        let before = rows.key.rows;
        (ids.iter().filter(|&&id| counter.versions_of(id) > 0))
            .for_each(|&id| rows.add(id, packing));
        (rows.key.rows - before) as usize
    };
    // Beside a writer, a link may lead to a page that has been freed.
    let unless_changing = |result: Result<(), Error>| {
        result.or_else(|error| {
            if index.is_settled() && shape.has_sound_links {
                Err(error)
            } else {
                Ok(())
            }
        })
    };
    let owner = index.pass_owner();
    let mut pending = BTreeMap::<_, (usize, Vec<_>)>::new();
    unless_changing(visit_tuples(index, &owner, |tuple| {
        let (length, key) = key_of(tuple, false);
        pending
            .entry(key)
            .or_insert((length, Vec::new()))
            .1
            .push(tuple.tuple_id());
        Ok(())
    }))?;

    let (mut build, mut ids) = (Build::new(blocks_now), Vec::new());
    let mut reader = index.reader(&owner, index.blocks_from(1), StreamSettings::full_scan);
    while let Some((pin, ())) = reader.next_block()? {
        let is_leaf_of_keys = |found: Option<(Structure, Special)>| {
            found.is_some_and(|(it, special)| it == Structure::KeyTree && special.is_leaf())
        };
        // A copy, so that no lock is held on the way through a posting tree.
        let Some(page) = inspect(&pin, |page: &Page| {
            Ok(is_leaf_of_keys(Special::of_page_in_use(page)?).then_some(*page))
        })?
        else {
            continue;
        };
        for position in 0..page.line_pointers().len() {
            ids.clear();
            let mut read = || {
                IndexTuple::at(&page, position)
                    .and_then(|it| Ok::<_, PageError>((it, read_rows(it, &mut ids)?)))
            };
            let (tuple, root) = read().map_err(|page_error| pin.damage(page_error))?;
            let (length, key) = key_of(tuple, true);
            let mut rows = Rows::new(length);
            let kept = add(&mut rows, &ids);
            let live = match ids.len() {
                0 => tuple.bytes().len() * usize::from(root.is_some()),
                count => tuple.bytes().len() * kept / count,
            };
            map.add(pin.block(), live, tuple.bytes().len() - live);
            unless_changing(for_each_leaf(index, &owner, root, |block, used, ids| {
                let live = used * add(&mut rows, ids) / ids.len().max(1);
                map.add(block, live, used - live);
            }))?;
            if let Some((_, ids)) = pending.remove(&key) {
                add(&mut rows, &ids);
            }
            build.add(rows.key);
        }
    }
    for (length, ids) in pending.into_values() {
        let mut rows = Rows::new(length);
        add(&mut rows, &ids);
        build.add(rows.key);
    }
    let [reindexed_blocks, blocks] = build.finish();
    Ok(Forecast {
        blocks,
        blocks_max: blocks,
        reindexed_blocks,
    })
}

/// Shows `visit` each leaf of a posting tree, with the bytes that it uses and its rows.
fn for_each_leaf(
    index: &RelationFile,
    owner: &ResourceOwner,
    mut next: Option<BlockNumber>,
    mut visit: impl FnMut(BlockNumber, usize, &[TupleId]),
) -> Result<(), Error> {
    let (mut walk, mut ids) = (Walk::new(index, owner), Vec::new());
    while let Some(block) = next {
        ids.clear();
        let used;
        (next, used) = inspect(&walk.step(block)?, |page: &Page| {
            Ok((visit_tree_page(page, &mut ids)?, page.lower_part().len()))
        })?;
        visit(block, used, &ids);
    }
    Ok(())
}
