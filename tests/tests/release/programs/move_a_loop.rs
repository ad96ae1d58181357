use std::error::Error;
use std::fs;
use std::io::Write;
use std::path::Path;

use storage_readstream::{
    BlockNumber, Blocks, BufferPool, Fork, Page, PoolFile, PoolSettings, ReadStream, ResourceOwner,
    Strategy, StreamSettings,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BLOCKS: u32 = 2_000;

/// The blocks that we want: stretches of 20, with gaps between them.
fn wanted() -> impl Iterator<Item = BlockNumber> {
    (0..BLOCKS).filter(|block| block % 50 < 20).map(BlockNumber)
}

/// Before: every block that is not in the pool is one read, and we wait for each.
fn sum_by_block(owner: &ResourceOwner, file: &PoolFile) -> Result<u64> {
    let mut sum = 0;
    for block in wanted() {
        let pin = owner.read(file, block, Strategy::Normal)?;
        sum += pin.lock_shared().special::<u64>()?;
    }
    Ok(sum)
}

/// After: the stream gets the list of blocks, and the body of the loop stays as it was.
fn sum_by_stream(owner: &ResourceOwner, file: &PoolFile) -> Result<u64> {
    let mut sum = 0;
    let mut stream = ReadStream::new(owner, file, Blocks(wanted()), StreamSettings::default());
    while let Some((pin, ())) = stream.next_block()? {
        sum += pin.lock_shared().special::<u64>()?;
    }
    Ok(sum)
}

/// Writes pages that each hold one number of ours, in their special space.
fn make_file(path: &Path) -> Result<()> {
    let mut file = fs::File::create(path)?;
    let mut page = Page::zeroed();
    for block in 0..BLOCKS {
        page.format(u64::from(block));
        page.set_checksum(BlockNumber(block));
        file.write_all(page.bytes())?;
    }
    Ok(())
}

/// Runs `routine` on an empty pool, and returns its sum and how many reads it made.
fn measure(
    path: &Path,
    routine: fn(&ResourceOwner, &PoolFile) -> Result<u64>,
) -> Result<(u64, u64)> {
    let pool = BufferPool::new(PoolSettings::default())?;
    let owner = ResourceOwner::new(&pool, "example");
    let sum = routine(&owner, &pool.open(path, Fork::Main))?;
    Ok((sum, owner.statistics().reads))
}

fn main() -> Result<()> {
    let path = std::env::temp_dir().join(format!("move-a-loop-{}", std::process::id()));
    make_file(&path)?;

    let (block_sum, block_reads) = measure(&path, sum_by_block)?;
    let (stream_sum, stream_reads) = measure(&path, sum_by_stream)?;
    fs::remove_file(&path)?;
    println!("block by block: sum {block_sum} in {block_reads} reads");
    println!("as a stream:    sum {stream_sum} in {stream_reads} reads");
    assert_eq!(stream_sum, block_sum);
    assert!(stream_reads * 10 < block_reads);
    Ok(())
}

#[test]
fn it_runs() -> Result<()> {
    main()
}
