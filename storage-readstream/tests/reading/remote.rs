//! A file with no descriptor, such as an object in a store, still has many reads in flight.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use storage_readstream::{
    BlockRange, BufferPool, Caching, Fork, IoMethod, PoolSettings, ReadFile, ReadFiles, ReadStream,
    ResourceOwner, StreamSettings,
};

const BLOCKS: u32 = 4096;

/// More than the `worker` method has threads.
const TOGETHER: usize = 8;

/// Zeros. Until enough reads have been under way at once, each is slow.
#[derive(Clone, Debug, Default)]
struct Distant(Arc<(Mutex<Reads>, Condvar)>);

#[derive(Debug, Default)]
struct Reads {
    now: usize,
    most: usize,
}

impl ReadFiles for Distant {
    fn open(&self, _: &Path, _: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(Arc::new(self.clone()))
    }

    fn length(&self, _: &Path) -> io::Result<u64> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<OsString>> {
        Ok(Vec::new())
    }
}

impl ReadFile for Distant {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], _: u64) -> io::Result<usize> {
        let (reads, changed) = &*self.0;
        let mut reads = reads.lock().unwrap();
        reads.now += 1;
        reads.most = reads.most.max(reads.now);
        changed.notify_all();
        let delay = Duration::from_millis(50);
        let (mut reads, _) =
            (changed.wait_timeout_while(reads, delay, |reads| reads.most < TOGETHER)).unwrap();
        reads.now -= 1;
        buffers.iter_mut().for_each(|buffer| buffer.fill(0));
        Ok(buffers.iter().map(|buffer| buffer.len()).sum())
    }
}

#[test]
fn under_every_method() {
    for &method in IoMethod::ALL {
        let (distant, mut settings) = (Distant::default(), PoolSettings::default());
        settings.io.method = method;
        settings.storage.file_system = Arc::new(distant.clone());
        let pool = BufferPool::new(settings).unwrap();
        let file = pool.open(Path::new("object"), Fork::Main);
        let owner = ResourceOwner::new(&pool, "test");
        let (blocks, hints) = (
            BlockRange::new(0, BLOCKS),
            StreamSettings::default().full_scan(),
        );
        let mut stream = ReadStream::new(&owner, &file, blocks, hints);
        while stream.next_block().unwrap().is_some() {}
        let most = distant.0.0.lock().unwrap().most;
        assert!(most >= TOGETHER, "{method}: {most}");
    }
}
