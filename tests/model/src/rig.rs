//! A pool of a few frames over the disk in memory, and ways to read and check its pages.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use storage_bufmgr::{InFlight, PendingPin, RunReader};
use storage_readstream::{
    BlockNumber, BlockRange, BufferPool, Error, Fork, IoMethod, Pin, PoolFile, PoolSettings,
    ResourceOwner, Strategy,
};

use crate::disk::Disk;

pub struct Rig {
    pub pool: BufferPool,
    pub file: PoolFile,
    pub disk: Disk,
}

impl Rig {
    pub fn new(method: IoMethod, pages: usize) -> Self {
        let disk = Disk::new();
        let mut settings = PoolSettings::default();
        settings.pages = pages;
        settings.verify_checksums = false;
        settings.io.method = method;
        settings.io.workers = NonZeroUsize::MIN;
        settings.storage.file_system = Arc::new(disk.clone());
        settings.storage.writable = true;
        let pool = BufferPool::new(settings).unwrap();
        let file = pool.open(Path::new("base/1"), Fork::Main);
        Self { pool, file, disk }
    }

    /// A pool that is full of `blocks`.
    pub fn holding(blocks: &[u32]) -> Self {
        let rig = Self::new(IoMethod::Sync, blocks.len());
        let [owner] = rig.owners();
        blocks.iter().for_each(|&block| rig.visit(&owner, block));
        rig.disk.state().transfers = 0;
        rig
    }

    /// The first gets half of the pool to look ahead with.
    pub fn owners<const N: usize>(&self) -> [ResourceOwner; N] {
        [(); N].map(|()| ResourceOwner::with_budget(&self.pool, "model", usize::MAX))
    }

    /// Reads one block, and checks its contents.
    pub fn read<'a>(&'a self, owner: &'a ResourceOwner, block: u32) -> Result<Pin<'a>, Error> {
        let pin = owner.read(&self.file, BlockNumber(block), Strategy::Normal)?;
        self.version_in(&pin, block);
        Ok(pin)
    }

    #[track_caller]
    pub fn visit(&self, owner: &ResourceOwner, block: u32) {
        self.read(owner, block).unwrap();
    }

    /// Checks that `pin` holds `block`, and says which version of it.
    #[track_caller]
    pub fn version_in(&self, pin: &Pin<'_>, block: u32) -> u8 {
        let guard = pin.lock_shared();
        // This is also a step at which the other thread can run, with the lock held.
        assert_eq!(pin.block().0, block);
        let (found, version) = self.disk.look_at(&guard);
        assert_eq!(u32::from(found), block);
        version
    }

    /// Waits for `pins`, and checks that they hold the blocks that they are for.
    pub fn expect(&self, pins: Vec<PendingPin<'_>>, first_block: u32) {
        for (pin, block) in pins.into_iter().zip(first_block..) {
            self.version_in(&pin.wait().unwrap(), block);
        }
    }

    pub fn transfers(&self) -> usize {
        self.disk.state().transfers
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        assert_eq!(self.pool.frames_in_use(), 0, "a frame is left in use");
    }
}

/// Claims the front of `blocks` and stages its read, which runs once submitted or waited for.
pub fn start<'a>(
    reader: &mut RunReader<'a>,
    blocks: Range<u32>,
) -> (Vec<PendingPin<'a>>, Option<InFlight<'a>>) {
    let run = BlockRange::new(blocks.start, blocks.end);
    let started = reader.start(run, Strategy::Normal).unwrap();
    (started.pins.collect(), started.read)
}
