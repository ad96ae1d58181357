//! The write path against a model and a structural checker, across crashes and beside readers.

#[path = "../../access-common/tests/rig/mod.rs"]
mod rig;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use access_bloom::{BloomIndex, BloomShape, BloomWriter};
use access_common::value::Type;
use access_common::write::{DeadRows, IndexValues, IndexWriter};
use access_common::{PageItems, TidBitmap};
use rig::{Outcome, Rig, context, row};
use storage_page::{BlockNumber, Page, TupleId};
use storage_readstream::{ReadMode, ResourceOwner};

/// An index on an integer and a text, which both follow from the row's number.
#[derive(Clone, Copy)]
struct Index {
    signature_bits: u16,
}

const GROUPS: u32 = 50;

fn with_values<T>(number: u32, work: impl FnOnce(&IndexValues<'_>) -> T) -> T {
    let (group, text) = ((number % GROUPS).to_le_bytes(), number.to_string());
    work(&[
        Some(&group),
        (!number.is_multiple_of(3)).then_some(text.as_bytes()),
    ])
}

fn number_of(row: TupleId) -> u32 {
    row.block.0 * 100 + u32::from(row.item.0) - 1
}

fn half_word(page: &Page, offset: usize) -> usize {
    u16::from_le_bytes([page.bytes()[offset], page.bytes()[offset + 1]]).into()
}

impl Index {
    fn writer(rig: &Rig, signature_bits: u16) -> Outcome<BloomWriter> {
        let shape = BloomShape {
            signature_bits,
            bits_per_column: vec![3],
        };
        let types = vec![Type::Int4, Type::Text];
        Ok(BloomWriter::new(
            rig.main()?,
            rig.free_space(),
            types,
            shape,
        ))
    }

    fn build(rig: &Rig, signature_bits: u16, numbers: std::ops::Range<u32>) -> Outcome<Self> {
        let (index, writer) = (Self::writer(rig, signature_bits)?, rig.store.writer());
        let mut builder = index.build(context(&writer, 3), 0)?;
        for number in numbers {
            with_values(number, |values| builder.add(values, row(number)))?;
        }
        builder.finish()?;
        Ok(Self { signature_bits })
    }

    /// Checks the format from raw offsets, and returns the rows and the number of free pages.
    fn check(self, rig: &Rig) -> Outcome<(BTreeSet<u32>, u32)> {
        let (file, owner) = (rig.main()?, ResourceOwner::new(rig.store.pool(), "check"));
        let words = usize::from(self.signature_bits.div_ceil(16));
        let meta = *file.pin(&owner, BlockNumber(0))?.lock_shared();
        let fields = [12, 24, 26, 32, 36, 40, 44, 164, 8186, 8190].map(|at| half_word(&meta, at));
        assert_eq!(
            fields,
            [8184, 0x0DED, 0xDBAC, 544, words, 3, 2, 2, 1, 0xFF83]
        );
        for position in half_word(&meta, 28)..half_word(&meta, 30) {
            let listed = half_word(&meta, 168 + 4 * position) as u32;
            assert!(position < 2004 && (1..file.block_count()).contains(&listed));
        }

        let (mut rows, mut free_pages) = (BTreeSet::new(), 0);
        for block in file.blocks_from(1) {
            let page = *file.pin(&owner, block)?.lock_shared();
            let count = half_word(&page, 8184);
            free_pages += u32::from(count == 0);
            if page.is_new() {
                continue;
            }
            let flags = if count == 0 { 2 } else { 0 };
            assert_eq!([8186, 8190].map(|at| half_word(&page, at)), [flags, 0xFF83]);
            assert_eq!(page.lower_part().len(), count * (6 + 2 * words));
            let gap = &page.bytes()[page.header().pd_lower.into()..8184];
            assert!(gap.iter().all(|&byte| byte == 0));
            for entry in page.lower_part().chunks(6 + 2 * words) {
                assert!(rows.insert(number_of(TupleId::from_bytes(entry[..6].try_into()?))));
            }
        }
        Ok((rows, free_pages))
    }
}

/// This and vacuum get another shape than the build's, which they must not heed.
fn insert(rig: &Rig, numbers: impl IntoIterator<Item = u32>) -> Outcome {
    let (index, writer) = (Index::writer(rig, 1000)?, rig.store.writer());
    for number in numbers {
        with_values(number, |values| {
            index.insert(context(&writer, 3), values, row(number))
        })?;
    }
    Ok(())
}

fn vacuum(rig: &Rig, numbers: &BTreeSet<u32>) -> Outcome<(u64, u32)> {
    let rows: Vec<TupleId> = numbers.iter().map(|&number| row(number)).collect();
    let mut dead = DeadRows::default();
    for page in rows.chunk_by(|left, right| left.block == right.block) {
        dead.push(page[0].block, page.iter().map(|row| row.item));
    }
    let (index, writer) = (Index::writer(rig, 1000)?, rig.store.writer());
    let removed = index.bulk_delete(context(&writer, 3), &dead)?;
    Ok((removed, index.clean_up(context(&writer, 3))?))
}

fn search(index: &BloomIndex, column: usize, datum: &[u8]) -> Outcome<BTreeSet<u32>> {
    let hash = [Type::Int4, Type::Text][column]
        .hash(datum)?
        .ok_or("no hash")?;
    let bitmap: TidBitmap = index.search(&[(column, hash)], 1 << 30)?;
    let mut numbers = BTreeSet::new();
    for (block, items) in bitmap.into_pages() {
        let PageItems::Exact(items) = items else {
            return Err("the bitmap is lossy".into());
        };
        numbers.extend(items.iter().map(|item| number_of(TupleId { block, item })));
    }
    Ok(numbers)
}

fn run_model(seed: u64, pool_pages: usize, mode: ReadMode, signature_bits: u16) -> Outcome {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut rig = Rig::new(pool_pages, mode)?;
    let built = 0..random.u32(..2000);
    let index = Index::build(&rig, signature_bits, built.clone())?;
    // Dead rows are deleted ones and those of interrupted inserts, which may have entries.
    let (mut live, mut dead) = (BTreeSet::from_iter(built), BTreeSet::new());
    for _ in 0..30 {
        let is_free = |number: &u32| !live.contains(number) && !dead.contains(number);
        let fresh: Vec<u32> = (0..).filter(is_free).take(random.usize(..700)).collect();
        let (inserts, crashes) = (random.u8(..5) < 3, random.u8(..3) == 0);
        if !inserts {
            let (start, percent) = (random.u32(..3000), random.u8(..30));
            let is_doomed =
                |number: &u32| (start..start + 1100).contains(number) || random.u8(..100) < percent;
            dead.extend(live.extract_if(.., is_doomed));
        }
        let work = |rig: &Rig| match inserts {
            true => insert(rig, fresh.clone()),
            false => vacuum(rig, &dead).map(drop),
        };
        if crashes {
            // A tiny pool writes pages back all the time, so it loses only the last few steps.
            rig = match pool_pages {
                16 => rig.commit().and_then(|()| work(&rig)).and(rig.crash())?,
                _ => rig.crash_during(work, |steps| random.usize(..=steps))?,
            };
            dead.extend(fresh);
        } else if inserts {
            work(&rig)?;
            live.extend(fresh);
        } else {
            let surplus = index.check(&rig)?.0.len() - live.len();
            let counts = vacuum(&rig, &std::mem::take(&mut dead))?;
            assert_eq!(counts, (surplus as u64, index.check(&rig)?.1));
        }

        assert!(&index.check(&rig)?.0 - &dead == live, "seed {seed}");
        let (reader, group) = (BloomIndex::open(rig.main()?)?, random.u32(..GROUPS));
        let found = search(&reader, 0, &group.to_le_bytes())?;
        assert!((live.iter()).all(|number| number % GROUPS != group || found.contains(number)));
        assert!(found.len() <= (live.len() + dead.len()) / 3 + 5);
        if let Some(number) = live.iter().rfind(|number| !number.is_multiple_of(3)) {
            assert!(search(&reader, 1, number.to_string().as_bytes())?.contains(number));
        }
    }
    Ok(())
}

#[test]
fn random_work_and_crashes_match_the_model() -> Outcome {
    let seeds = std::env::var("SEEDS").map_or(Ok(8), |seeds| seeds.parse())?;
    for seed in 0..seeds {
        let mode = [ReadMode::Stream, ReadMode::Block][seed % 2];
        let (pool_pages, bits) = ([16, 2048][seed / 2 % 2], [80, 1500, 33][seed % 3]);
        run_model(seed as u64, pool_pages, mode, bits)?;
    }
    Ok(())
}

/// With 15 entries to a page, more pages have room than the metapage can list.
#[test]
fn the_file_levels_off_under_churn() -> Outcome {
    const ROWS: u32 = 15 * 2400;
    let rig = Rig::new(4096, ReadMode::Stream)?;
    let index = Index::build(&rig, 4096, 0..ROWS)?;
    let spread = |round: u32| (round..ROWS).step_by(5).collect();
    for dead in [spread(0), spread(1), BTreeSet::from_iter(900..4000)] {
        vacuum(&rig, &dead)?;
        insert(&rig, dead)?;
        assert_eq!(rig.main()?.block_count(), 1 + 2400);
    }
    assert_eq!(index.check(&rig)?.0.len(), ROWS as usize);
    Ok(())
}

#[test]
fn a_vacuum_that_removes_nothing_changes_no_page() -> Outcome {
    let rig = Rig::new(2048, ReadMode::Stream)?;
    Index::build(&rig, 80, 0..2000)?;
    let work = |rig: &Rig| vacuum(rig, &BTreeSet::from([5000])).map(drop);
    rig.crash_during(work, |steps| {
        assert_eq!(steps, 0);
        steps
    })?;
    Ok(())
}

#[test]
fn searches_beside_the_writer_miss_no_row() -> Outcome {
    let rig = Rig::new(48, ReadMode::Stream)?;
    Index::build(&rig, 512, 0..0)?;
    let reader = BloomIndex::open(rig.main()?)?;
    insert(&rig, 0..6000)?;
    let (lasting, passing): (BTreeSet<u32>, _) = (0..6000).partition(|number| number % 700 == 0);

    let is_done = AtomicBool::new(false);
    let read = || -> Outcome {
        while !is_done.load(Ordering::Relaxed) {
            assert!(search(&reader, 0, &[0; 4])?.is_superset(&lasting));
        }
        Ok(())
    };
    let churn = |_| vacuum(&rig, &passing).and_then(|_| insert(&rig, passing.clone()));
    std::thread::scope(|scope| {
        let readers = [scope.spawn(read), scope.spawn(read)].map(|reader| || reader.join());
        let written = scope.spawn(|| (0..5).try_for_each(churn)).join();
        is_done.store(true, Ordering::Relaxed);
        (readers.map(|join| join()).into_iter().chain([written]))
            .try_for_each(|outcome| outcome.map_err(|_| "a thread panicked")?)
    })
}

#[test]
fn a_shape_has_the_servers_limits() {
    let check = |signature_bits, bits_per_column: &[u16]| {
        let shape = BloomShape {
            signature_bits,
            bits_per_column: bits_per_column.to_vec(),
        };
        shape.check().map_err(|error| error.to_string())
    };
    assert_eq!(check(1, &[]), Ok(()));
    assert_eq!(check(4096, &[4095; 32]), Ok(()));
    for (refusal, message) in [
        (check(0, &[]), "from 1 to 4096 bits, not 0"),
        (check(4097, &[]), "not 4097"),
        (check(80, &[2; 33]), "at most 32 columns"),
        (check(80, &[2, 0]), "column 2"),
        (check(80, &[4096]), "from 1 to 4095 bits"),
    ] {
        assert!(refusal.unwrap_err().contains(message));
    }
}
