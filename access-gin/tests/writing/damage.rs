//! Whatever its pages hold, the index gives errors: it neither panics nor hangs.

use access_common::value::Type;
use access_gin::ArrayMatch;
use storage_page::{BlockNumber, Page};
use storage_readstream::ReadMode;

use crate::rig::{Outcome, Rig, context, row};
use crate::subject::{Element, Row, Subject, wide};

fn values(number: u32) -> Row {
    let tags = [0, number as i32 % 40 + 1].map(Element::Number).map(Some);
    let word = number
        .is_multiple_of(150)
        .then(|| vec![Some(wide(number, 2000)), None]);
    vec![Some(tags.to_vec()), word]
}

fn spoil(page: &mut Page, blocks: u32, random: &mut fastrand::Rng) {
    let upper = usize::from(page.header().pd_upper).min(8160);
    let block = random.u32(..blocks + 1);
    let bytes = page.bytes_mut();
    match random.u32(..8) {
        0 => bytes[8184..8188].copy_from_slice(&block.to_le_bytes()),
        1 => bytes[[8188, 8190, 12][random.usize(..3)]] ^= 1 << random.u32(..8),
        2 => bytes[[24, 28, 34, upper + 2][random.usize(..4)]] = block as u8,
        3 => bytes[upper + random.usize(..24)] = random.u8(..),
        4 => bytes[random.usize(24..60)] = random.u8(..),
        5 => bytes[random.usize(24..8100)..][..12].fill(random.u8(..)),
        6 => page.header_mut().pd_lower = [24, 32][random.usize(..2)],
        _ => *page = Page::zeroed(),
    }
}

#[test]
fn damaged_pages_give_errors() -> Outcome {
    let rig = Rig::new(512, ReadMode::Stream)?;
    let subject = Subject::new(&rig, &[Type::Int4, Type::Text])?;
    let (writer, file) = (rig.store.writer(), rig.main()?);
    let id = |number: u32| row(number * 100);
    let rows = (0..6000).map(|number| (id(number), values(number)));
    subject.build(context(&writer, 3), rows)?;
    (6000..6300)
        .try_for_each(|number| subject.insert(context(&writer, 4), id(number), &values(number)))?;
    let healthy = (file.blocks_from(0))
        .map(|block| Ok(*writer.edit(file.file(), block)?))
        .collect::<Outcome<Vec<Page>>>()?;

    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for _ in 0..500 {
        let mut pages = healthy.clone();
        for _ in 0..2 {
            spoil(
                &mut pages[random.usize(..healthy.len())],
                healthy.len() as u32,
                &mut random,
            );
        }
        pages.resize(file.block_count() as usize, Page::zeroed());
        // The pool lets no page in whose header is impossible.
        for (block, page) in (0..)
            .zip(pages)
            .filter(|(_, page)| page.verify_header().is_ok())
        {
            let mut draft = writer.blank(file.file(), BlockNumber(block))?;
            *draft = page;
            writer.apply([draft])?;
        }
        let search = |column, element| {
            subject.search(
                &rig,
                &subject.open(&rig, false)?,
                column,
                &[element],
                ArrayMatch::Any,
            )
        };
        let results = [
            search(0, Element::Number(0)).map(drop),
            search(1, wide(3000, 2000)).map(drop),
            subject.insert(context(&writer, 5), row(1), &values(450)),
            (subject.vacuum(context(&writer, 6), (0..random.u32(..7000)).map(id))).map(drop),
        ];
        errors += u32::from(results.iter().any(Result::is_err));
    }
    assert!(errors > 100, "{errors}");
    Ok(())
}
