//! Pins against eviction, and the page table. In pools this small, blocks that are eight apart
//! share a bucket.

use storage_bufmgr::RunReader;
use storage_readstream::{BlockNumber, Error, IoMethod, ResourceOwner, Strategy};

use crate::rig::{Rig, start};
use crate::search::race;

explore!(
    a_lookup_races_with_the_reuse_of_its_frame: 3,
    a_look_without_a_pin_races_with_the_reuse_of_its_frame: 3,
    a_lookup_walks_a_chain_that_is_changing: 3,
    two_evictors_change_one_chain: 2,
    a_page_is_wanted_again_while_it_is_evicted: 2,
    a_ring_recycles_a_frame_that_another_reader_wants: 3,
    a_full_pool_refuses_and_recovers: 3,
);
explore!(under each method: the_only_free_frame_is_being_read_into: 2);

/// Reads `block` unless the other thread has the frames.
fn visit_if_there_is_room(rig: &Rig, owner: &ResourceOwner, block: u32) {
    match rig.read(owner, block) {
        Ok(_) | Err(Error::PoolExhausted { .. }) => {}
        Err(error) => panic!("{error}"),
    }
}

/// The frame even comes back to the block that the lookup first saw in it.
fn a_lookup_races_with_the_reuse_of_its_frame() {
    let rig = Rig::holding(&[0]);
    let [reader, evictor] = rig.owners();
    race(
        || {
            if let Some(pin) = reader.pin_cached(&rig.file, BlockNumber(0), Strategy::Normal) {
                rig.version_in(&pin, 0);
            }
        },
        || {
            visit_if_there_is_room(&rig, &evictor, 8);
            visit_if_there_is_room(&rig, &evictor, 0);
        },
    );
}

fn a_look_without_a_pin_races_with_the_reuse_of_its_frame() {
    let rig = Rig::holding(&[0]);
    let [reader, evictor] = rig.owners();
    // Enough uses to make it popular.
    (0..6).for_each(|_| rig.visit(&reader, 0));
    race(
        || {
            let look = |page: &_| {
                // This is also a step at which the other thread can run, with the lock held.
                assert!(reader.is_cached(&rig.file, BlockNumber(0)));
                rig.disk.look_at(page).0
            };
            match reader.inspect(&rig.file, BlockNumber(0), look) {
                Ok(0) | Err(Error::PoolExhausted { .. }) => {}
                other => panic!("{other:?}"),
            }
        },
        || visit_if_there_is_room(&rig, &evictor, 8),
    );
}

/// The lookup may lose its way, but must not then give its pinned block a second frame.
fn a_lookup_walks_a_chain_that_is_changing() {
    let rig = Rig::holding(&[0, 8, 16]);
    let [reader, evictor, holder] = rig.owners();
    let _held = rig.read(&holder, 0).unwrap();
    race(|| rig.visit(&reader, 0), || rig.visit(&evictor, 1));
    assert_eq!(rig.transfers(), 1);
}

fn two_evictors_change_one_chain() {
    let rig = Rig::holding(&[0, 8]);
    let [first, second] = rig.owners();
    let mut held = (None, None);
    race(
        || held.0 = Some(rig.read(&first, 16).unwrap()),
        || held.1 = Some(rig.read(&second, 24).unwrap()),
    );
    let cached = [0, 8, 16, 24].map(|block| first.is_cached(&rig.file, BlockNumber(block)));
    assert_eq!(cached, [false, false, true, true]);
}

fn a_page_is_wanted_again_while_it_is_evicted() {
    let rig = Rig::holding(&[0, 8]);
    let [reader, evictor] = rig.owners();
    race(|| rig.visit(&reader, 0), || rig.visit(&evictor, 16));
}

/// The ring has two frames, so its third block takes the frame of its first.
fn a_ring_recycles_a_frame_that_another_reader_wants() {
    let rig = Rig::new(IoMethod::Sync, 4);
    let [scanner, reader] = rig.owners();
    let scan = |block| {
        let pin = scanner.read(&rig.file, BlockNumber(block), Strategy::BulkRead);
        rig.version_in(&pin.unwrap(), block);
    };
    (0..2).for_each(scan);
    race(|| (2..4).for_each(scan), || rig.visit(&reader, 0));
}

fn a_full_pool_refuses_and_recovers() {
    let rig = Rig::holding(&[0, 1]);
    let [holder, reader] = rig.owners();
    let [kept, released] = [0, 1].map(|block| rig.read(&holder, block).unwrap());
    let refusal = rig.read(&reader, 2);
    assert!(matches!(refusal, Err(Error::PoolExhausted { .. })));
    race(
        || {
            rig.version_in(&released, 1);
            drop(released);
        },
        || visit_if_there_is_room(&rig, &reader, 2),
    );
    rig.visit(&reader, 3);
    rig.version_in(&kept, 0);
}

/// Nobody has it pinned, so whoever needs a frame finishes that read and takes it.
fn the_only_free_frame_is_being_read_into(method: IoMethod) {
    let rig = Rig::new(method, 1);
    let [issuer, evictor] = rig.owners();
    let mut reader = RunReader::new(&issuer, &rig.file);
    let (_, read) = start(&mut reader, 0..1);
    race(
        || {
            reader.submit();
            drop(read);
        },
        || rig.visit(&evictor, 1),
    );
}
