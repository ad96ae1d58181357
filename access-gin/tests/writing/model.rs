//! Random builds, inserts, vacuums and crashes. `SEED` replays one case, and `SEEDS` runs that many.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use access_common::Error;
use access_common::value::Type;
use access_common::write::IndexWriter;
use access_gin::ArrayMatch;
use fastrand::Rng;
use storage_page::{BlockNumber, ItemNumber, TupleId};
use storage_readstream::ReadMode;

use crate::checker::{Contents, check};
use crate::rig::{self, Outcome, Rig, context};
use crate::subject::{Element, Key, Row, Subject, Value, array, keys_of, numbers, wide};

/// Where the records start in the log's file.
const LOG_HEADER_BYTES: u64 = 4096;

struct Model {
    random: Rng,
    types: Vec<Type>,
    live: BTreeMap<TupleId, Row>,
    /// Deleted or rolled back, and perhaps still in the index.
    dead: BTreeMap<TupleId, Row>,
    transaction: u64,
}

impl Model {
    /// Rows lie far apart, so that few make a posting tree of several pages.
    fn add_rows(&mut self, count: usize) -> Vec<(TupleId, Row)> {
        let start = self.random.u32(..20_000);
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
            self.random.u32(..60_000),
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
        transaction: 3,
    };
    let mut rows = model.add_rows([0, 8000][seed as usize / 3 % 2]);
    rows.sort_by_key(|(id, _)| id.block);
    Subject::new(&rig, types)?.build(context(&rig.store.writer(), 3), rows)?;
    rig.commit()?;
    let built = check(&rig, types)?;
    assert_eq!((built.recorded_counts, built.free_pages), (built.counts, 0));

    for _ in 0..14 {
        let subject = Subject::new(&rig, types)?;
        let (is_vacuum, is_crash) = (model.random.u32(..3) == 0, model.random.u32(..5) < 2);
        if is_vacuum {
            model.delete_rows();
        }
        let (contents, dead_entries) = model.verify(&rig, &subject)?;
        coverage.key_levels = coverage.key_levels.max(contents.key_levels);
        coverage.posting_levels = coverage.posting_levels.max(contents.posting_levels);
        coverage.half_merges += u32::from(contents.is_half_merged);

        let writer = rig.store.writer();
        let log = File::options()
            .write(true)
            .open(rig.store.folder().join("wal"))?;
        if is_crash && is_pool_large {
            writer.checkpoint()?;
            log.set_len(LOG_HEADER_BYTES)?;
        }
        model.transaction += 1;
        let context = context(&writer, model.transaction);
        let mut free_pages = 0;
        if is_vacuum {
            let (removed, free) = subject.vacuum(context, model.dead.keys().copied())?;
            assert_eq!(removed, dead_entries);
            free_pages = free;
        } else {
            let count = model.random.usize(..if is_crash { 600 } else { 3000 });
            for (id, row) in model.add_rows(count) {
                subject.insert(context, id, &row)?;
                if is_crash {
                    model.dead.extend(model.live.remove_entry(&id));
                }
            }
        }
        drop(writer);

        if !is_crash || is_pool_large {
            rig.commit()?;
        }
        if is_crash {
            if is_pool_large {
                log.set_len(model.random.u64(LOG_HEADER_BYTES..=log.metadata()?.len()))?;
            }
            drop(subject);
            rig = rig.crash()?;
        } else if is_vacuum {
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

#[test]
fn a_posting_tree_grows_a_third_level_and_vanishes() -> Outcome {
    // Distances of two bytes, and nearly as many leaves as the root can hold.
    const ROWS: u32 = 3_130_000;
    let id = |number: u32, item: u16| TupleId {
        block: BlockNumber(number / 2),
        item: ItemNumber(number as u16 % 2 * 200 + item),
    };
    let rig = Rig::new(16, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let writer = rig.store.writer();
    let datum = array(&Type::Int4, &["7"])?;
    let mut builder = subject.writer.build(context(&writer, 3), 0)?;
    // Each block's rows come backwards.
    (0..ROWS).try_for_each(|number| builder.add(&[Some(&datum)], id(number ^ 1, 1)))?;
    builder.finish()?;
    assert_eq!(check(&rig, &subject.types)?.posting_levels, 2);

    let mut rows: Vec<TupleId> = (0..ROWS).map(|number| id(number, 1)).collect();
    for number in (0..ROWS).filter(|number| number % 100_000 < 400) {
        rows.push(id(number, 2));
        subject.insert(context(&writer, 4), id(number, 2), &numbers([7]))?;
    }
    rows.sort();
    let kept = rows.split_off(rows.len() * 2 / 3);
    let (removed, _) = subject.vacuum(context(&writer, 5), rows.iter().copied())?;
    let contents = check(&rig, &subject.types)?;
    assert_eq!((removed, contents.posting_levels), (rows.len() as u64, 3));
    assert!(contents.rows.values().eq([&kept]));

    subject.vacuum(context(&writer, 6), kept)?;
    assert_eq!(check(&rig, &subject.types)?.counts[1..], [1, 0, 1]);
    Ok(())
}

#[test]
fn a_row_cut_short_leaves_pages_that_vacuum_frees() -> Outcome {
    let rig = Rig::new(1024, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    subject.build(context(&rig.store.writer(), 3), [])?;
    rig.store.writer().checkpoint()?;
    subject.insert(
        context(&rig.store.writer(), 4),
        rig::row(1),
        &numbers(0..2000),
    )?;
    rig.commit()?;
    let log = File::options()
        .write(true)
        .open(rig.store.folder().join("wal"))?;
    log.set_len(LOG_HEADER_BYTES + 20_000)?;

    let rig = rig.crash()?;
    let subject = Subject::new(&rig, &[Type::Int4])?;
    let contents = check(&rig, &subject.types)?;
    assert_eq!((contents.rows.len(), contents.stray_pages), (0, 2));
    let (_, free) = subject.vacuum(context(&rig.store.writer(), 5), [])?;
    assert_eq!(free, contents.counts[0] - 2);
    assert_eq!(check(&rig, &subject.types)?.stray_pages, 0);
    Ok(())
}

#[test]
fn equal_elements_share_a_key_however_they_are_written() -> Outcome {
    for (element_type, spellings) in [
        (Type::Numeric, ["1.5", "1.50"]),
        (Type::Float8, ["0", "-0"]),
    ] {
        let rig = Rig::new(16, ReadMode::Stream)?;
        let subject = Subject::new(&rig, std::slice::from_ref(&element_type))?;
        let writer = rig.store.writer();
        let context = context(&writer, 3);
        let [one, other, both] =
            [&spellings[..1], &spellings[1..], &spellings].map(|texts| array(&element_type, texts));
        let datums = [one?, other?, both?];
        let mut builder = subject.writer.build(context, 0)?;
        for (number, datum) in (0..).zip(&datums) {
            builder.add(&[Some(datum)], rig::row(number))?;
        }
        builder.finish()?;
        for (number, datum) in (3..).zip(&datums) {
            (subject.writer).insert(context, &[Some(datum)], rig::row(number))?;
        }
        assert_eq!(subject.vacuum(context, (0..6).map(rig::row))?.0, 6);
    }
    Ok(())
}

#[test]
fn oversized_and_malformed_keys_are_refused() -> Outcome {
    let rig = Rig::new(16, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Text])?;
    let writer = rig.store.writer();
    let (index, context, row) = (&subject.writer, context(&writer, 3), rig::row(0));
    let text = |length: usize| array(&Type::Text, &["a".into(), "x".repeat(length)]);
    let (longest, too_long, huge) = (text(2700)?, text(2701)?, text(70_000)?);

    let mut builder = index.build(context, 0)?;
    for datum in [&too_long, &huge] {
        let result = index.build(context, 0)?.add(&[Some(datum)], row);
        assert!(matches!(result, Err(Error::KeyTooLarge { .. })));
    }
    builder.add(&[Some(&longest)], row)?;
    builder.finish()?;
    index.check_size(&[Some(&longest)])?;
    for result in [
        index.check_size(&[Some(&too_long)]),
        index.insert(context, &[Some(&too_long)], row),
    ] {
        assert!(matches!(
            result,
            Err(Error::KeyTooLarge {
                bytes: 2720,
                bytes_max: 2712
            })
        ));
    }
    let result = index.insert(context, &[Some(&longest[..100])], row);
    assert!(matches!(result, Err(Error::MalformedKey { .. })));
    let contents = check(&rig, &subject.types)?;
    assert_eq!((contents.rows.len(), contents.pending_pages), (2, 0));
    Ok(())
}
