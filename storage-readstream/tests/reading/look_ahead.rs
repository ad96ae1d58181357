//! How far a stream looks ahead, how large its reads grow, and the limits on both.

use std::cell::Cell;
use std::sync::{Mutex, mpsc};

use storage_bufmgr::RunReader;
use storage_readstream::{
    BlockNumber, BlockRange, BlockReader, COMBINE_LIMIT_MAX, Next, ReadMode, ReadStream,
    ResourceOwner, Strategy,
};

use crate::rig::{Io, Rig, assert_holds, eager, expect, expect_rest, sixteen, start};

under_each_method!(
    one_miss_per_64_blocks_overlaps_several_reads,
    reads_that_always_finish_early_grow_but_look_no_further,
    a_cached_scan_matches_a_plain_loop,
    the_fast_path_serves_a_stream_with_data,
    the_fast_path_returns_once_the_misses_stop,
    a_least_distance_is_kept_through_hits_and_misses,
    a_window_of_hits_keeps_its_order_and_data_however_it_is_disturbed,
    a_window_of_hits_gives_way_to_a_consumer_that_keeps_its_pins,
    nested_readers_progress_at_high_concurrency,
    look_ahead_never_exceeds_the_budget,
    look_ahead_of_many_owners_leaves_room_for_their_needs,
);
under_each_method!(and direct:
    extreme_concurrency_still_combines,
    a_combine_limit_changed_mid_stream_affects_only_new_streams,
);

fn one_miss_per_64_blocks_overlaps_several_reads(io: Io) {
    let rig = Rig::with_pool(io, 2048, 4096);
    rig.warm((0..2048).filter(|block| block % 64 != 0));
    rig.disk.slow_down();
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, 0..2048, sixteen());
    // Checking contents would make the consumer as slow as the disk.
    while stream.next_block().unwrap().is_some() {}
    let statistics = stream.statistics();
    assert_eq!(statistics.reads, 32);
    assert!(statistics.reads_in_flight_max >= 3, "{statistics:?}");
}

fn a_least_distance_is_kept_through_hits_and_misses(io: Io) {
    let rig = Rig::with_pool(io, 2048, 4096);
    rig.warm((0..2048).filter(|&block| block != 100));
    let (owner, mut settings) = (rig.owner(), sixteen());
    settings.distance_min = 24;
    let mut stream = rig.stream(&owner, 0..2048, settings);
    for block in 0..2000 {
        let (pin, _) = stream.next_block().unwrap().unwrap();
        assert_holds(&pin, block);
        if !(70..900).contains(&block) {
            assert_eq!(owner.pins_held(), 25, "at block {block}");
        }
    }
    assert_eq!(stream.statistics().reads, 1);
}

fn a_window_of_hits_keeps_its_order_and_data_however_it_is_disturbed(io: Io) {
    for stop in 40..50 {
        let rig = Rig::new(io, 300);
        rig.warm((0..300).filter(|&block| block != stop + 100));
        let (owner, mut settings) = (rig.owner(), sixteen());
        (settings.distance_min, settings.combine_limit) = (7, 2);
        let next = Cell::new(0);
        let source = || {
            let block = next.replace(next.get() + 1);
            Ok(match block < 300 {
                true => Next::Block(BlockNumber(block), block),
                false => Next::End,
            })
        };
        let mut stream = ReadStream::new(&owner, &rig.file, source, settings);
        for block in (0..stop).chain(60..300) {
            if block == 60 {
                next.set(block);
                stream.reset();
                assert_eq!(owner.pins_held(), 0);
            } else if block == stop + 40 {
                stream.set_strategy(Strategy::BulkRead);
            }
            let (pin, data) = stream.next_block().unwrap().unwrap();
            assert_holds(&pin, block);
            assert_eq!(data, block);
        }
        assert!(stream.next_block().unwrap().is_none());
    }
}

fn a_window_of_hits_gives_way_to_a_consumer_that_keeps_its_pins(io: Io) {
    let rig = Rig::new(io, 100);
    rig.warm(0..100);
    let owner = ResourceOwner::with_budget(&rig.pool, "test", 20);
    let mut settings = sixteen();
    settings.distance_min = 10;
    let mut stream = rig.stream(&owner, 0..100, settings);
    let kept: Vec<_> = (0..40).map(|_| stream.next_block().unwrap()).collect();
    assert_eq!(owner.pins_held(), kept.len());
}

fn reads_that_always_finish_early_grow_but_look_no_further(io: Io) {
    let rig = Rig::with_settings(io, 300, |settings| {
        settings.io.workers = 1.try_into().unwrap();
    });
    let (owner, helper) = (rig.owner(), rig.owner());

    // A worker could be a moment short of ending a read whose pages are already usable. So the
    // only one is kept busy, and the helper finishes every read before the stream gets to it.
    let mut decoy = RunReader::new(&helper, &rig.file);
    let _decoy_run = start(&mut decoy, 299..300);
    let (release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    rig.disk.inject(move |blocks| {
        if blocks.start == 299 {
            released.lock().unwrap().recv().unwrap_err();
        }
        None
    });
    decoy.submit();

    let mut stream = rig.stream(&owner, 0..256, sixteen());
    for block in 0..256 {
        expect(&mut stream, [block]);
        rig.read(&helper, block + 1).unwrap();
    }
    drop(release);
    let statistics = stream.statistics();
    assert!(statistics.read_ahead_distance <= 2, "{statistics:?}");
    assert_eq!(statistics.combine_distance, 16);
}

/// Time is for the benchmarks. Here the two must do the same work.
fn a_cached_scan_matches_a_plain_loop(io: Io) {
    let rig = Rig::new(io, 100);
    rig.warm(0..100);
    let [stream, plain] = [ReadMode::Stream, ReadMode::Block].map(|mode| {
        let owner = rig.owner();
        let blocks = BlockRange::new(0, 100);
        let mut reader = BlockReader::new(mode, &owner, &rig.file, blocks, Default::default());
        while reader.next_block().unwrap().is_some() {}
        owner.statistics()
    });
    assert_eq!(stream, plain);
    assert_eq!((stream.hits, stream.reads, stream.pins_max), (100, 0, 1));
}

fn the_fast_path_serves_a_stream_with_data(io: Io) {
    let rig = Rig::new(io, 50);
    rig.warm(0..50);
    let owner = rig.owner();
    let asked = Cell::new(0);
    let source = || {
        let block = asked.replace(asked.get() + 1);
        Ok(Next::Block(BlockNumber(block), block.to_string()))
    };
    let mut stream = ReadStream::new(&owner, &rig.file, source, sixteen());
    for block in 0..50 {
        let (pin, data) = stream.next_block().unwrap().unwrap();
        assert_holds(&pin, block);
        assert_eq!(data, block.to_string());
        assert_eq!((asked.get(), owner.pins_held()), (block + 1, 1));
    }
    assert_eq!(stream.statistics().pins_max, 0, "the queue was used");
}

fn the_fast_path_returns_once_the_misses_stop(io: Io) {
    let rig = Rig::new(io, 100);
    let owner = rig.owner();
    let blocks = (0..100).cycle();
    let mut stream = rig.stream(&owner, blocks.clone().take(2000), eager());
    expect(&mut stream, blocks.take(1500));
    let statistics = stream.statistics();
    assert_eq!(statistics.read_ahead_distance, 1);
    assert_eq!(statistics.combine_distance, 1);
    assert_eq!(owner.pins_held(), 0);
}

/// A table scan whose source reads a map and whose consumer reads TOAST chunks.
fn nested_readers_progress_at_high_concurrency(io: Io) {
    let rig = Rig::with_pool(io, 300, 16);
    let owner = rig.owner();
    let mut settings = eager();
    settings.concurrency = 64;
    let mut blocks = BlockRange::new(0, 100);
    let source = || match blocks.next() {
        Some(block) => rig
            .read(&owner, 100 + block.0)
            .map(|_| Next::Block(block, ())),
        None => Ok(Next::End),
    };
    let mut table = ReadStream::new(&owner, &rig.file, source, settings);
    for block in 0..100 {
        let (pin, ()) = table.next_block().unwrap().unwrap();
        let toast = owner.nested("toast");
        rig.scan(&toast, 200 + block % 80..220 + block % 80, settings);
        assert_holds(&pin, block);
    }
    drop(table);
    rig.close(owner);
}

fn look_ahead_never_exceeds_the_budget(io: Io) {
    let rig = Rig::with_pool(io, 32, 16);
    let owner = ResourceOwner::with_budget(&rig.pool, "test", 4);
    let mut stream = rig.stream(&owner, 0..32, eager());
    let mut held = Vec::new();
    for count in 1..16 {
        held.push(stream.next_block().unwrap().unwrap());
        assert!(owner.pins_held() <= count.max(4), "holding {count}");
    }
    assert_eq!(rig.read(&owner, 31).unwrap().block(), BlockNumber(31));
}

fn look_ahead_of_many_owners_leaves_room_for_their_needs(io: Io) {
    let rig = Rig::with_pool(io, 256, 32);
    let owners: Vec<_> = (0..8).map(|_| rig.owner()).collect();
    let mut scans = Vec::new();
    for (owner, first) in owners.iter().zip((0..).step_by(32)) {
        let mut stream = rig.stream(owner, first..first + 32, eager());
        let (pin, ()) = stream.next_block().unwrap().unwrap();
        scans.push((stream, pin, first));
    }
    for (mut stream, _pin, first) in scans {
        expect_rest(&mut stream, first + 1..first + 32);
    }
}

fn extreme_concurrency_still_combines(io: Io) {
    let limits = [(16, 16), (0, 1), (u32::MAX, COMBINE_LIMIT_MAX)];
    for concurrency in [0, 1000, u32::MAX] {
        for (combine_limit, blocks_per_read) in limits {
            let rig = Rig::new(io, 256);
            let owner = rig.owner();
            let mut settings = eager();
            (settings.concurrency, settings.combine_limit) = (concurrency, combine_limit);
            rig.scan(&owner, 0..256, settings);
            let reads = u64::from(256 / blocks_per_read);
            assert_eq!(owner.statistics().reads, reads, "{settings:?}");
            rig.close(owner);
        }
    }
}

/// A stream copies its settings, so a change can only reach it as a neighbour with other limits.
fn a_combine_limit_changed_mid_stream_affects_only_new_streams(io: Io) {
    let rig = Rig::new(io, 256);
    let owner = rig.owner();
    let mut settings = eager();
    settings.combine_limit = 4;
    let mut stream = rig.stream(&owner, 0..128, settings);
    expect(&mut stream, 0..10);
    settings.combine_limit = 64;
    rig.scan(&owner, 128..256, settings);
    expect_rest(&mut stream, 10..128);
    assert_eq!(stream.statistics().reads, 32);
    assert_eq!(owner.statistics().reads, 34);
}
