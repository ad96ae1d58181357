//! Resource owners: budgets, nesting, and what becomes of things that are forgotten.

use std::mem;

use storage_bufmgr::RunReader;
use storage_readstream::{Error, IoMethod, ResourceOwner, Strategy};

use crate::rig::{Io, Rig, eager, expect, expect_pins, expect_rest, start};

under_each_method!(and direct:
    a_stream_dropped_with_reads_in_flight_leaves_nothing,
    a_stream_forgotten_with_reads_in_flight_is_cleaned_up_by_its_owner,
);
under_each_method!(
    leaked_handles_are_named_when_their_owner_closes,
    two_readers_may_hold_unsubmitted_reads_at_once,
    an_exhausted_pool_fails_one_block_and_leaves_the_stream_usable,
);

fn a_stream_dropped_with_reads_in_flight_leaves_nothing(io: Io) {
    let rig = Rig::new(io, 64);
    rig.disk.slow_down();
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, (0..64).step_by(2), eager());
    expect(&mut stream, [0]);
    assert!(owner.pins_held() > 0);
    drop(stream);
    assert_eq!(rig.pool.frames_in_use(), 0);
    rig.scan(&owner, 0..64, eager());
    rig.close(owner);
}

fn a_stream_forgotten_with_reads_in_flight_is_cleaned_up_by_its_owner(io: Io) {
    let rig = Rig::new(io, 64);
    rig.disk.slow_down();
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, (0..64).step_by(2), eager());
    expect(&mut stream, [0]);
    mem::forget(stream);
    let pins = owner.pins_held();
    assert!(pins > 0);
    assert_eq!(owner.close().len(), pins);
    assert_eq!(rig.pool.frames_in_use(), 0);
    rig.scan(&rig.owner(), 0..64, eager());
}

fn leaked_handles_are_named_when_their_owner_closes(io: Io) {
    let rig = Rig::new(io, 8);
    let owner = ResourceOwner::new(&rig.pool, "careless");
    mem::forget(rig.read(&owner, 5).unwrap());
    rig.read(&owner, 6).unwrap();
    mem::forget(start(&mut RunReader::new(&owner, &rig.file), 2..3));

    let leaks: Vec<_> = owner.close().iter().map(ToString::to_string).collect();
    let leak = |block| format!("careless leaked a pin on block {block} of {:?}", rig.path);
    assert_eq!(leaks, [leak(5), leak(2)]);
    assert_eq!(rig.pool.frames_in_use(), 0);
    assert_eq!(rig.pool.take_statistics().pins_leaked, 2);
}

/// PostgreSQL allows one undefined handle at a time. A read here is whole from its creation.
fn two_readers_may_hold_unsubmitted_reads_at_once(io: Io) {
    let rig = Rig::new(io, 8);
    let owner = rig.owner();
    let mut readers = [(); 2].map(|()| RunReader::new(&owner, &rig.file));
    let (first_pins, _first_read) = start(&mut readers[0], 0..4);
    let (second_pins, _second_read) = start(&mut readers[1], 4..8);
    expect_pins(second_pins, 4..8);
    expect_pins(first_pins, 0..4);
    assert_eq!(owner.statistics().reads, 2);
}

fn an_exhausted_pool_fails_one_block_and_leaves_the_stream_usable(io: Io) {
    let rig = Rig::with_pool(io, 32, 16);
    let (owner, hog) = (rig.owner(), rig.owner());
    let mut held: Vec<_> = (16..32)
        .map(|block| rig.read(&hog, block).unwrap())
        .collect();
    let mut stream = rig.stream(&owner, [0, 20, 1, 2, 3, 4], eager());
    assert!(matches!(
        stream.next_block(),
        Err(Error::PoolExhausted { pages: 16, .. })
    ));
    expect(&mut stream, [20]);

    held.pop();
    expect_rest(&mut stream, 1..5);
    drop((stream, held));
    rig.close(owner);
}

#[test]
fn a_nested_owner_shares_the_budget_and_releases_only_its_own_leaks() {
    let rig = Rig::new(Io::buffered(IoMethod::Sync), 2);
    let outer = ResourceOwner::with_budget(&rig.pool, "outer", 10);
    let kept = rig.read(&outer, 0).unwrap();
    let inner = outer.nested("inner");
    mem::forget(rig.read(&inner, 1).unwrap());
    assert_eq!((outer.spare_pins(), inner.spare_pins()), (8, 8));

    let leaks = inner.close();
    assert_eq!(
        (leaks.len(), leaks[0].owner, leaks[0].block.0),
        (1, "inner", 1)
    );
    assert_eq!((outer.spare_pins(), rig.pool.frames_in_use()), (9, 1));
    assert_eq!(outer.statistics().reads, 2);
    drop(kept);
    rig.close(outer);
}

#[test]
fn budgets_leave_a_quarter_of_the_pool_and_come_back() {
    let rig = Rig::with_pool(Io::buffered(IoMethod::Sync), 0, 64);
    for _ in 0..2 {
        let owners = [(); 4].map(|()| ResourceOwner::with_budget(&rig.pool, "greedy", usize::MAX));
        let budgets = owners.map(|owner| owner.pin_allowance(Strategy::Normal));
        assert_eq!(budgets, [32, 16, 0, 0]);
    }
}
