//! Wrong bytes give errors, and never a panic or a walk without end.

use access_hash::HashIndex;
use storage_page::BlockNumber;
use storage_readstream::{ReadMode, ResourceOwner};

use crate::rig::{Outcome, Rig};
use crate::support::{Row, build, hash_of, insert, lookup, vacuum};

fn rows(numbers: std::ops::Range<u32>) -> impl Iterator<Item = Row> {
    numbers.map(|number| (number, Some((number % 2) as i32)))
}

#[test]
fn work_on_damaged_pages_ends() -> Outcome {
    let mut random = fastrand::Rng::with_seed(8);
    let mut refusals = 0;
    for _ in 0..300 {
        let rig = Rig::new(64, ReadMode::Stream)?;
        build(&rig, 2400, rows(0..3600))?;
        vacuum(&rig, 0..1200)?;
        let (file, writer) = (rig.main()?, rig.store.writer());
        // The metapage's fields, line pointers, the bitmap, and links.
        let (block, offset) = match random.u8(..4) {
            0 => (0, 4 * random.usize(6..26)),
            1 => (random.u32(1..file.block_count()), 24),
            _ => (
                random.u32(1..file.block_count()),
                4 * random.usize(2044..2048),
            ),
        };
        let value = [random.u32(..24), random.u32(..24), random.u32(..), u32::MAX];
        let mut draft = writer.edit(file.file(), BlockNumber(block))?;
        draft.bytes_mut()[offset..][..4].copy_from_slice(&value[random.usize(..4)].to_le_bytes());
        writer.apply([draft])?;
        drop(writer);

        let owner = ResourceOwner::new(rig.store.pool(), "reader");
        let search = || lookup(&HashIndex::open(file.clone())?, &owner, hash_of(0));
        let outcomes = [
            search().map(drop),
            insert(&rig, rows(3600..4200)),
            vacuum(&rig, 1200..3000).map(drop),
        ];
        for error in outcomes.into_iter().filter_map(Result::err) {
            assert!(error.to_string().contains("block"), "{error}");
            refusals += 1;
        }
        assert!(file.block_count() < 2000);
    }
    assert!(refusals > 100, "{refusals} refusals");
    Ok(())
}
