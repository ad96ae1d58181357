//! Bad bytes give errors, and never a panic or a hang.

use access_common::Direction;
use access_common::value::Type;
use access_common::write::{DeadRows, IndexWriter};
use fastrand::Rng;
use storage_page::{BlockNumber, ItemNumber, Page};

use crate::index::{Index, int, search, values, wide};
use crate::rig::{Outcome, row};

const LEFT_LINK: usize = 8176;
const RIGHT_LINK: usize = 8180;

fn spoil(index: &Index, block: u32, change: impl FnOnce(&mut Page)) -> Outcome {
    let (file, writer) = (index.rig.main()?, index.rig.store.writer());
    let mut draft = writer.edit(file.file(), BlockNumber(block))?;
    change(&mut draft);
    Ok(writer.apply([draft])?)
}

#[test]
fn links_that_disagree_for_good_are_damage() -> Outcome {
    for (link, target, order, is_settled) in [
        (RIGHT_LINK, 4, Direction::Forward, true),
        (RIGHT_LINK, 1, Direction::Forward, false),
        (LEFT_LINK, 0, Direction::Backward, true),
        (LEFT_LINK, 0, Direction::Backward, false),
    ] {
        let index = Index::of(&[Type::Int4], (0..2000).map(int))?;
        let leaves = index.check()?.levels.remove(0);
        spoil(&index, leaves[2], |page| {
            page.bytes_mut()[link] = leaves[target] as u8;
        })?;
        let error = search(&index.open(is_settled)?, &index.owner(), &[], order).unwrap_err();
        assert!(error.path().is_some(), "{error}");
    }
    Ok(())
}

#[test]
fn random_damage_never_panics() -> Outcome {
    let mut errors = 0;
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        let key = |number: u32| [wide(number % 50, 1200), int(0)].concat();
        let mut index = Index::of(&[Type::Text, Type::Int4], (0..120).map(key))?;
        index.is_unique = true;
        let blocks = index.blocks();
        for _ in 0..3 {
            spoil(&index, random.u32(..blocks), |page| {
                let tuple = random.choice(page.line_pointers()).unwrap().offset();
                let offset = match random.u8(..4) {
                    0 => random.usize(24..48),
                    1 => 8176 + 4 * random.usize(..4),
                    _ => tuple.clamp(24, 8176) + random.usize(..12),
                };
                let limit = if random.bool() { blocks } else { 256 };
                page.bytes_mut()[offset] = random.u32(..limit) as u8;
            })?;
        }
        let mut dead = DeadRows::default();
        (0..3).for_each(|block| dead.push(BlockNumber(block), (1..=100).map(ItemNumber)));
        index.write(|tree, context| {
            for number in 120..200 {
                let key = [wide(number % 50, 1200), int(number as i32 % 3)].concat();
                let found = tree.find_conflicts(context, &values(&key), &mut Vec::new());
                let added = tree.insert(context, &values(&key), row(number));
                errors += usize::from(found.is_err() || added.is_err());
            }
            errors += usize::from(tree.bulk_delete(context, &dead).is_err());
            errors += usize::from(tree.clean_up(context).is_err());
            Ok(())
        })?;
        if let Ok(tree) = index.open(false) {
            for order in [Direction::Forward, Direction::Backward] {
                errors += usize::from(search(&tree, &index.owner(), &[], order).is_err());
            }
        }
    }
    assert!(errors > 150);
    Ok(())
}
