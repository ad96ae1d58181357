//! Which pages stay in the pool: the clock sweep, and the rings that keep scans away from it.

use storage_readstream::{IoMethod, Strategy, StreamSettings};

use crate::rig::{Io, Rig, assert_holds, eager, expect, expect_rest};

under_each_method!(
    a_ring_leaves_other_pages_cached,
    a_page_that_others_use_leaves_the_ring,
    the_failsafe_makes_a_stream_abandon_its_ring,
);

fn bulk_read() -> StreamSettings {
    let mut settings = eager();
    settings.strategy = Strategy::BulkRead;
    settings
}

/// The consumer keeps each page until it has the next, so the ring is as full as it gets.
fn a_ring_leaves_other_pages_cached(io: Io) {
    let rig = Rig::with_pool(io, 1100, 64);
    rig.warm(1000..1040);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, (0..1000).rev(), bulk_read());
    let mut _previous = None;
    for block in (0..1000).rev() {
        let (pin, ()) = stream.next_block().unwrap().unwrap();
        assert_holds(&pin, block);
        _previous = Some(pin);
    }
    assert_eq!(rig.cached(1000..1040), Vec::from_iter(1000..1040));
    assert!(rig.cached(0..1000).len() <= 64 / 8 + 2);
}

fn a_page_that_others_use_leaves_the_ring(io: Io) {
    let rig = Rig::with_pool(io, 300, 256);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..300, bulk_read());
    expect(&mut stream, 0..4);
    rig.warm([3]);
    expect_rest(&mut stream, 4..300);
    assert_eq!(rig.cached(0..200), [3]);
}

fn the_failsafe_makes_a_stream_abandon_its_ring(io: Io) {
    let rig = Rig::with_pool(io, 400, 512);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..400, bulk_read());
    expect(&mut stream, 0..200);
    stream.set_strategy(Strategy::Normal);
    expect_rest(&mut stream, 200..400);
    assert_eq!(rig.cached(0..100), []);
    assert_eq!(rig.cached(200..400), Vec::from_iter(200..400));
}

#[test]
fn the_clock_sweep_keeps_a_page_while_it_is_used_or_pinned() {
    let rig = Rig::with_pool(Io::buffered(IoMethod::Sync), 400, 16);
    let owner = rig.owner();
    let pinned = rig.read(&owner, 0).unwrap();
    rig.warm([1, 1, 1, 2]);
    for first in (10..200).step_by(10) {
        rig.warm(first..first + 10);
        assert_eq!(rig.cached([1]), [1]);
        rig.warm([1; 3]);
    }
    assert_eq!(rig.cached(0..3), [0, 1]);

    rig.warm(200..400);
    assert_eq!(rig.cached(0..3), [0]);
    assert_holds(&pinned, 0);
}
