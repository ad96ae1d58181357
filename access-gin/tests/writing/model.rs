//! Random builds, inserts, vacuums and crashes. `SEED` replays one case, and `SEEDS` runs that many.

use std::collections::{BTreeMap, BTreeSet};

use access_common::value::Type;
use access_gin::ArrayMatch;
use fastrand::Rng;
use storage_page::{BlockNumber, ItemNumber, TupleId};
use storage_readstream::ReadMode;

use crate::checker::{Contents, check};
use crate::rig::{Outcome, Rig, context};
use crate::subject::{Element, Key, Row, Subject, Value, keys_of, wide};

/// The rows lie around 16 GB, where their numbers outgrow 32 bits.
const FIRST_BLOCK: u32 = (1 << 21) - 20_000;

struct Model {
    random: Rng,
    types: Vec<Type>,
    live: BTreeMap<TupleId, Row>,
    /// Deleted or rolled back, and perhaps still in the index.
    dead: BTreeMap<TupleId, Row>,
}

impl Model {
    /// Rows lie far apart, so that few make a posting tree of several pages.
    fn add_rows(&mut self, count: usize) -> Vec<(TupleId, Row)> {
        let start = FIRST_BLOCK + self.random.u32(..20_000);
        let mut added = Vec::new();
        while added.len() < count {
            let id = TupleId {
                block: BlockNumber(start + self.random.u32(..3) * self.random.u32(..20_000)),
                item: ItemNumber(self.random.u16(1..=291)),
            };
            if !self.live.contains_key(&id) && !self.dead.contains_key(&id) {
                let row: Row = (0..self.types.len())
                    .map(|column| self.array(column))
                    .collect();
                self.live.insert(id, row.clone());
                added.push((id, row));
            }
        }
        added
    }

    fn array(&mut self, column: usize) -> Option<Vec<Option<Element>>> {
        let length = match self.random.u32(..2000) {
            0..40 => return None,
            40 => 900,
            _ => self.random.usize(..5),
        };
        Some(
            (0..length)
                .map(|_| self.element(column, length > 5))
                .collect(),
        )
    }

    fn element(&mut self, column: usize, is_rare: bool) -> Option<Element> {
        let number = match self.random.u32(..100) {
            0 => return None,
            1..70 if !is_rare => self.random.u32(..2),
            70..90 if !is_rare => self.random.u32(..30),
            _ => self.random.u32(..3000),
        };
        Some(match self.types[column] {
            Type::Int4 => Element::Number(1500 - number as i32),
            _ if number < 30 || number % 4 != 0 => wide(number, number as usize % 3),
            _ => wide(number, [110, 120, 900, 2688, 2688][number as usize % 5]),
        })
    }

    fn delete_rows(&mut self) {
        let (blocks, percent) = (
            FIRST_BLOCK + self.random.u32(..60_000),
            [5, 40, 100][self.random.usize(..3)],
        );
        let is_doomed =
            |id: &TupleId, _: &mut Row| id.block.0 < blocks && self.random.u32(..100) < percent;
        self.dead.extend(self.live.extract_if(.., is_doomed));
    }

    /// The index must have every live entry, and none but those of live and dead rows.
    fn verify(&mut self, rig: &Rig, subject: &Subject) -> Outcome<(Contents, u64)> {
        let contents = check(rig, &self.types)?;
        let mut expected: BTreeMap<Key, Vec<TupleId>> = BTreeMap::new();
        for (&id, row) in &self.live {
            (keys_of(row).into_iter()).for_each(|key| expected.entry(key).or_default().push(id));
        }
        let dead: BTreeMap<_, _> = self
            .dead
            .iter()
            .map(|(id, row)| (id, keys_of(row)))
            .collect();
        let mut dead_entries = 0;
        for (key, rows) in &contents.rows {
            let is_live = |id: &&TupleId| !dead.get(id).is_some_and(|keys| keys.contains(key));
            let live: Vec<TupleId> = rows.iter().filter(is_live).copied().collect();
            dead_entries += (rows.len() - live.len()) as u64;
            assert!(
                live == expected.remove(key).unwrap_or_default(),
                "the rows of {key:?}"
            );
        }
        assert!(expected.is_empty(), "{} keys are missing", expected.len());

        let index = subject.open(rig, true)?;
        for _ in 0..4 {
            let column = self.random.usize(..self.types.len());
            let elements: Vec<Element> =
                (0..2).filter_map(|_| self.element(column, false)).collect();
            let rows_of = |element: &Element| {
                let rows = contents
                    .rows
                    .get(&(column, Value::Element(element.clone())));
                rows.into_iter().flatten().copied().collect::<BTreeSet<_>>()
            };
            let any: BTreeSet<TupleId> = elements.iter().flat_map(rows_of).collect();
            let all = elements
                .iter()
                .map(rows_of)
                .reduce(|all, more| &all & &more);
            assert!(subject.search(rig, &index, column, &elements, ArrayMatch::Any)? == any);
            let found = subject.search(rig, &index, column, &elements, ArrayMatch::All)?;
            let mut live = all.iter().flatten().filter(|id| self.live.contains_key(id));
            assert!(found.is_subset(&any) && live.all(|id| found.contains(id)));
        }
        Ok((contents, dead_entries))
    }
}

/// What the cases came across.
#[derive(Debug, Default)]
struct Coverage {
    key_levels: usize,
    posting_levels: usize,
    half_merges: u32,
}

fn run(seed: u64, coverage: &mut Coverage) -> Outcome {
    let types = [
        &[Type::Int4][..],
        &[Type::Text],
        &[Type::Text, Type::Int4, Type::Int4],
    ][seed as usize % 3];
    let mode = [ReadMode::Stream, ReadMode::Block][seed as usize / 2 % 2];
    // A large pool writes no page back, so its log may end after any step.
    let is_pool_large = seed % 2 == 1;
    let mut rig = Rig::new(if is_pool_large { 16_384 } else { 16 }, mode)?;
    let mut model = Model {
        random: Rng::with_seed(seed),
        types: types.to_vec(),
        live: BTreeMap::new(),
        dead: BTreeMap::new(),
    };
    let mut rows = model.add_rows([0, 8000][seed as usize / 3 % 2]);
    rows.sort_by_key(|(id, _)| id.block);
    Subject::new(&rig, types)?.build(context(&rig.store.writer(), 3), rows)?;
    rig.commit()?;
    let built = check(&rig, types)?;
    assert_eq!((built.recorded_counts, built.free_pages), (built.counts, 0));

    for transaction in 4..18 {
        let subject = Subject::new(&rig, types)?;
        let (is_vacuum, is_crash) = (model.random.u32(..3) == 0, model.random.u32(..5) < 2);
        if is_vacuum {
            model.delete_rows();
        }
        let (contents, dead_entries) = model.verify(&rig, &subject)?;
        coverage.key_levels = coverage.key_levels.max(contents.key_levels);
        coverage.posting_levels = coverage.posting_levels.max(contents.posting_levels);
        coverage.half_merges += u32::from(contents.is_half_merged);

        let count = model.random.usize(..if is_crash { 600 } else { 3000 });
        let rows = model.add_rows(if is_vacuum { 0 } else { count });
        let mut free_pages = 0;
        let mut work = |rig: &Rig| {
            let writer = rig.store.writer();
            let context = context(&writer, transaction);
            if is_vacuum {
                let (removed, free) = subject.vacuum(context, model.dead.keys().copied())?;
                assert_eq!(removed, dead_entries);
                free_pages = free;
            }
            (rows.iter()).try_for_each(|(id, row)| subject.insert(context, *id, row))
        };
        if is_crash {
            rig = match is_pool_large {
                true => rig.crash_during(work, |steps| model.random.usize(..=steps))?,
                false => work(&rig).and_then(|()| rig.crash())?,
            };
            (model.dead).extend(
                rows.iter()
                    .filter_map(|(id, _)| model.live.remove_entry(id)),
            );
            continue;
        }
        work(&rig)?;
        rig.commit()?;
        if is_vacuum {
            model.dead.clear();
            let (contents, _) = model.verify(&rig, &subject)?;
            assert_eq!((contents.pending_pages, contents.stray_pages), (0, 0));
            assert_eq!(
                (contents.recorded_counts, free_pages),
                (contents.counts, contents.free_pages)
            );
        }
    }
    model.verify(&rig, &Subject::new(&rig, types)?).map(drop)
}

#[test]
fn the_index_matches_a_model() -> Outcome {
    let setting = |name| {
        std::env::var(name)
            .ok()
            .and_then(|text| text.parse::<u64>().ok())
    };
    let mut coverage = Coverage::default();
    if let Some(seed) = setting("SEED") {
        return run(seed, &mut coverage);
    }
    for seed in 0..setting("SEEDS").unwrap_or(6) {
        println!("SEED={seed}");
        run(seed, &mut coverage)?;
    }
    let Coverage {
        key_levels,
        posting_levels,
        half_merges,
    } = coverage;
    assert!(
        key_levels >= 5 && posting_levels >= 2 && half_merges > 0,
        "{coverage:?}"
    );
    Ok(())
}
