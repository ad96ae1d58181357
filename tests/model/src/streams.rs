//! Whole streams: beside each other, and ended early with reads in flight.

use std::mem;

use storage_readstream::{
    BlockNumber, BlockSource, Blocks, IoMethod, ReadStream, ResourceOwner, StreamSettings,
};

use crate::rig::Rig;
use crate::search::race;

explore!(under each method:
    two_streams_overlap: 2,
    a_stream_is_dropped_with_reads_in_flight: 2,
    a_stream_is_forgotten_with_reads_in_flight: 2,
);

fn stream<'a>(
    rig: &'a Rig,
    owner: &'a ResourceOwner,
    blocks: &'static [u32],
) -> ReadStream<'a, impl BlockSource + use<>> {
    let mut settings = StreamSettings::default();
    settings.full = true;
    let source = Blocks(blocks.iter().copied().map(BlockNumber));
    ReadStream::new(owner, &rig.file, source, settings)
}

fn expect(rig: &Rig, stream: &mut ReadStream<'_, impl BlockSource>, blocks: &[u32]) {
    for &block in blocks {
        let (pin, _) = stream.next_block().unwrap().unwrap();
        rig.version_in(&pin, block);
    }
}

/// A stream that has delivered block 0, and whose reads of blocks 2 and 4 are outstanding.
fn in_flight<'a>(
    rig: &'a Rig,
    owner: &'a ResourceOwner,
) -> ReadStream<'a, impl BlockSource + use<>> {
    let mut stream = stream(rig, owner, &[0, 2, 4]);
    expect(rig, &mut stream, &[0]);
    // Only a worker can have got there already, in some schedules.
    assert!(rig.transfers() == 1 || rig.pool.io_method() == IoMethod::Worker);
    stream
}

fn two_streams_overlap(method: IoMethod) {
    let rig = Rig::new(method, 8);
    let owners = rig.owners::<2>();
    let scan = |owner, blocks| expect(&rig, &mut stream(&rig, owner, blocks), blocks);
    race(
        || scan(&owners[0], &[0, 1, 2]),
        || scan(&owners[1], &[1, 2]),
    );
    let blocks_read = owners.iter().map(|owner| owner.statistics().blocks_read);
    assert_eq!(blocks_read.sum::<u64>(), 3);
}

fn a_stream_is_dropped_with_reads_in_flight(method: IoMethod) {
    let rig = Rig::new(method, 8);
    let [scanner, waiter] = rig.owners();
    let stream = in_flight(&rig, &scanner);
    race(|| drop(stream), || rig.visit(&waiter, 2));
    assert_eq!(scanner.pins_held(), 0);
}

fn a_stream_is_forgotten_with_reads_in_flight(method: IoMethod) {
    let rig = Rig::new(method, 8);
    let [scanner, waiter] = rig.owners();
    let stream = in_flight(&rig, &scanner);
    mem::forget(stream);
    race(
        || assert_eq!(scanner.close().len(), 2),
        || rig.visit(&waiter, 2),
    );
    crossbeam_channel::hang_up();
}
