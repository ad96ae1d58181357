//! A stream delivers exactly what its source names, however its runs split, stop and start again.

use storage_page::PageError;
use storage_readstream::{
    BlockNumber, BlockRange, Error, Next, ReadMode, ReadStream, StreamSettings, prewarm,
};

use crate::rig::{Io, Rig, eager, expect, expect_rest, list};

under_each_method!(and direct:
    a_run_splits_repeatedly_then_a_jump_arrives,
    repeated_blocks_are_read_once,
    blocks_ascend_then_descend,
    reads_stop_at_segment_boundaries,
    reset_with_forwarded_pins_pushback_or_outstanding_reads,
);
under_each_method!(
    forwarded_pins_then_the_fast_path_in_rescans_of_a_tiny_pool,
    a_paused_source_is_not_asked_until_resumed,
    a_source_error_arrives_after_the_blocks_before_it,
    impossible_block_numbers_fail_one_by_one,
    prewarm_loads_its_range,
);

fn a_run_splits_repeatedly_then_a_jump_arrives(io: Io) {
    for reads_max in [1, 2, 16] {
        let rig = Rig::new(io, 64);
        rig.warm([2, 5, 6, 9]);
        let owner = rig.owner();
        let mut settings = eager();
        settings.concurrency = reads_max;
        rig.scan(&owner, (0..12).chain(40..44).chain([20]), settings);
        let statistics = owner.statistics();
        assert_eq!((statistics.blocks_read, statistics.hits), (13, 4));
        rig.close(owner);
    }
}

fn repeated_blocks_are_read_once(io: Io) {
    for settings in [StreamSettings::default(), eager()] {
        let rig = Rig::new(io, 5);
        let owner = rig.owner();
        rig.scan(&owner, [0, 2, 2, 4, 4], settings);
        let statistics = owner.statistics();
        assert_eq!((statistics.blocks_read, statistics.hits), (3, 2));
        rig.close(owner);
    }
}

fn blocks_ascend_then_descend(io: Io) {
    let rig = Rig::new(io, 7);
    let owner = rig.owner();
    rig.scan(&owner, (0..=6).chain((0..6).rev()), eager());
    let statistics = owner.statistics();
    assert_eq!((statistics.reads, statistics.blocks_read), (1, 7));
    rig.close(owner);
}

fn reads_stop_at_segment_boundaries(io: Io) {
    let rig = Rig::with_settings(io, 16, |settings| {
        settings.storage.segment_blocks = 6.try_into().unwrap();
    });
    let owner = rig.owner();
    rig.scan(&owner, 0..16, eager());
    let transfers = rig.disk.log().transfers.clone();
    let mut reads: Vec<_> = transfers.into_iter().map(|read| read.blocks).collect();
    reads.sort_by_key(|blocks| blocks.start);
    assert_eq!(reads, [0..6, 6..12, 12..16]);
    rig.close(owner);
}

fn reset_with_forwarded_pins_pushback_or_outstanding_reads(io: Io) {
    for reads_max in [1, 16] {
        let rig = Rig::new(io, 64);
        rig.warm([3, 6]);
        let owner = rig.owner();
        let mut settings = eager();
        settings.concurrency = reads_max;
        // With one read at a time, this leaves blocks 4 and 5 being read, the pin on 6 forwarded
        // and 20 in pushback.
        let mut stream = rig.stream(&owner, (0..9).chain([20, 22, 24, 26]), settings);
        expect(&mut stream, [0]);
        assert!(owner.pins_held() >= 3);

        stream.reset();
        assert_eq!((owner.pins_held(), rig.pool.frames_in_use()), (0, 0));
        assert_eq!(stream.statistics().read_ahead_distance, 1);
        *stream.source_mut() = list([4, 3, 22, 50]);
        expect_rest(&mut stream, [4, 3, 22, 50]);
        drop(stream);
        rig.close(owner);
    }
}

fn forwarded_pins_then_the_fast_path_in_rescans_of_a_tiny_pool(io: Io) {
    let rig = Rig::with_pool(io, 40, 16);
    let owner = rig.owner();
    let mut stream = rig.stream(&owner, [], eager());
    for round in 0..100 {
        let first = round * 7 % 30;
        let cached = first + 1 + round % 5;
        rig.warm([cached]);
        let blocks = (first..first + 8).chain([cached; 20]);
        stream.reset();
        *stream.source_mut() = list(blocks.clone().chain([0]));
        expect(&mut stream, blocks);
        assert_eq!(
            owner.pins_held(),
            0,
            "not on the fast path in round {round}"
        );
    }
    drop(stream);
    rig.close(owner);
}

fn a_paused_source_is_not_asked_until_resumed(io: Io) {
    let rig = Rig::new(io, 64);
    let owner = rig.owner();
    let run = |blocks: BlockRange| blocks.map(|block| Next::Block(block, ()));
    let mut answers = run(BlockRange::new(0, 40))
        .chain([Next::Pause])
        .chain(run(BlockRange::new(40, 56)))
        .chain([Next::End]);
    let source = || Ok(answers.next().expect("asked after the end"));
    let mut stream = ReadStream::new(&owner, &rig.file, source, StreamSettings::default());

    expect_rest(&mut stream, 0..40);
    expect_rest(&mut stream, []);
    assert!(stream.is_paused());
    let reads = owner.statistics().reads;

    stream.resume();
    expect_rest(&mut stream, 40..56);
    assert_eq!(owner.statistics().reads, reads + 1, "the distance was lost");
    assert!(!stream.is_paused());
    stream.resume();
    expect_rest(&mut stream, []);
}

fn a_source_error_arrives_after_the_blocks_before_it(io: Io) {
    let rig = Rig::new(io, 8);
    let owner = rig.owner();
    let mut blocks = BlockRange::new(0, 5);
    let source = || match blocks.next() {
        Some(block) => Ok(Next::Block(block, ())),
        None => Err(rig.file.damage(BlockNumber(7), PageError::Content("a map"))),
    };
    let mut stream = ReadStream::new(&owner, &rig.file, source, eager());
    expect(&mut stream, 0..5);
    assert!(matches!(stream.next_block(), Err(Error::Damaged(_))));
    expect_rest(&mut stream, []);
}

fn impossible_block_numbers_fail_one_by_one(io: Io) {
    let rig = Rig::new(io, 2);
    let owner = rig.owner();
    let blocks = [1, 2, u32::MAX - 1, u32::MAX, 0];
    let mut stream = rig.stream(&owner, blocks, eager());
    expect(&mut stream, [1]);
    assert!(matches!(stream.next_block(), Err(Error::Read { .. })));
    assert!(matches!(stream.next_block(), Err(Error::File(_))));
    assert!(matches!(stream.next_block(), Err(Error::File(_))));
    expect_rest(&mut stream, [0]);
    drop(stream);
    rig.close(owner);
}

fn prewarm_loads_its_range(io: Io) {
    for mode in [ReadMode::Stream, ReadMode::Block] {
        let rig = Rig::with_pool(io, 200, 256);
        let owner = rig.owner();
        let settings = StreamSettings::default().full_scan();
        prewarm(mode, &owner, &rig.file, BlockRange::new(10, 190), settings).unwrap();
        assert_eq!(rig.cached(0..200), Vec::from_iter(10..190));
        rig.close(owner);
    }
}
