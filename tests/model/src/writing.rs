//! Readers against the writer: content locks, blank drafts, and dirty pages.

use std::path::Path;

use storage_bufmgr::{Draft, FileNumber, Store, StoreSettings, Writer};
use storage_readstream::{BlockNumber, IoMethod};

use crate::disk::stamp;
use crate::rig::Rig;
use crate::search::race;

explore!(
    a_change_of_two_pages_is_seen_whole_in_either_lock_order: 3,
    a_reader_locks_a_page_again_while_the_writer_waits: 3,
    a_blank_draft_races_with_a_read_of_its_block: 2,
    a_change_survives_eviction_and_writing_back: 3,
);

fn with_store(pages: usize) -> (Rig, Store) {
    let mut rig = Rig::new(IoMethod::Sync, pages);
    let store = Store::create(Path::new(""), rig.pool.clone(), StoreSettings::default()).unwrap();
    rig.file = store.writer().adopt(FileNumber(1)).unwrap();
    (rig, store)
}

/// A draft of version 1 of `block`.
fn edit<'a>(rig: &'a Rig, writer: &'a Writer<'_>, block: u8) -> Draft<'a> {
    let mut draft = writer.edit(&rig.file, BlockNumber(block.into())).unwrap();
    stamp(&mut draft, block, 1);
    draft
}

fn a_change_of_two_pages_is_seen_whole_in_either_lock_order() {
    let (rig, store) = with_store(8);
    let ([reader], writer) = (rig.owners(), store.writer());
    let drafts = [0, 1].map(|block| edit(&rig, &writer, block));
    let pins = [0, 1].map(|block| rig.read(&reader, block).unwrap());
    race(
        || writer.apply(drafts).unwrap(),
        || {
            for [first, second] in [[0, 1], [1, 0]] {
                let guard = pins[first].lock_shared();
                let (_, version) = rig.disk.look_at(&guard);
                assert_eq!(rig.version_in(&pins[second], second as u32), version);
            }
        },
    );
}

fn a_reader_locks_a_page_again_while_the_writer_waits() {
    let (rig, store) = with_store(8);
    let ([reader], writer) = (rig.owners(), store.writer());
    let draft = edit(&rig, &writer, 0);
    let pin = rig.read(&reader, 0).unwrap();
    race(
        || writer.apply_unlogged(draft).unwrap(),
        || {
            let guard = pin.lock_shared();
            let (_, version) = rig.disk.look_at(&guard);
            assert_eq!(rig.version_in(&pin, 0), version);
        },
    );
    assert_eq!(rig.version_in(&pin, 0), 1);
}

/// The writer does not read the page, and a read that is under way must not undo its change.
fn a_blank_draft_races_with_a_read_of_its_block() {
    let (rig, store) = with_store(8);
    let ([reader], writer) = (rig.owners(), store.writer());
    race(
        || {
            let mut draft = writer.blank(&rig.file, BlockNumber(0)).unwrap();
            stamp(&mut draft, 0, 1);
            writer.apply_unlogged(draft).unwrap();
        },
        || rig.visit(&reader, 0),
    );
    assert_eq!(rig.version_in(&rig.read(&reader, 0).unwrap(), 0), 1);
}

/// The frame may be taken as soon as the page is in its file, and no sooner.
fn a_change_survives_eviction_and_writing_back() {
    let (rig, store) = with_store(2);
    let ([reader], writer) = (rig.owners(), store.writer());
    writer.apply_unlogged(edit(&rig, &writer, 0)).unwrap();
    race(
        || writer.checkpoint().unwrap(),
        || {
            (1..3).for_each(|block| rig.visit(&reader, block));
            assert_eq!(rig.version_in(&rig.read(&reader, 0).unwrap(), 0), 1);
        },
    );
}
