//! The free-space map and bulk-written forks, against models and across crashes.

mod rig;

use access_common::write::NewPages;
use rig::{Outcome, Rig};
use storage_page::{BlockNumber, Page};
use storage_readstream::ReadMode;

#[test]
fn the_free_space_map_finds_the_first_page_with_room() -> Outcome {
    let mut random = fastrand::Rng::with_seed(3);
    let mut rig = Rig::new(16, ReadMode::Stream)?;
    let mut model = std::collections::BTreeMap::new();
    for round in 0..400 {
        let near = [0, 4060, 8130, 4069 * 4069 - 5][round % 4];
        let pages: Vec<_> = (0..random.usize(1..5))
            .map(|_| (BlockNumber(near + random.u32(..12)), random.usize(..8192)))
            .collect();
        rig.free_space().record(&rig.store.writer(), &pages)?;
        model.extend(pages);
        if round % 150 == 0 {
            rig.commit()?;
            rig = rig.crash()?;
        }
        let wanted = random.usize(6000..8192);
        let expected = model.iter().find(|(_, free)| **free / 32 * 32 >= wanted);
        let found = rig.free_space().find(&rig.store.writer(), wanted)?;
        assert_eq!(found, expected.map(|(block, _)| *block));
    }
    Ok(())
}

#[test]
fn new_pages_come_back_from_the_log_in_both_read_modes() -> Outcome {
    for mode in [ReadMode::Stream, ReadMode::Block] {
        // The pool is so large that no page is written before the crash.
        let rig = Rig::new(4096, mode)?;
        let (main, writer) = (rig.main()?, rig.store.writer());
        let pages = NewPages::new(&writer, &main);
        let mut page = Page::zeroed();
        for block in (0..100).rev().step_by(2) {
            page.format(u64::from(block));
            pages.put(BlockNumber(block), &page)?;
        }
        pages.finish()?;
        drop(writer);
        rig.commit()?;

        let rig = rig.crash()?;
        let (main, writer) = (rig.main()?, rig.store.writer());
        for block in 0..100 {
            let found = main
                .pin(writer.owner(), BlockNumber(block))?
                .lock_shared()
                .special()
                .ok();
            assert_eq!(found, (block % 2 == 1).then_some(u64::from(block)));
        }
    }
    Ok(())
}
