//! A range of a file, as a file of its own.

use std::io::{self, IoSliceMut};
use std::sync::Arc;

use storage_smgr::ReadFile;

#[derive(Clone, Debug)]
pub(crate) struct Slice {
    file: Arc<dyn ReadFile>,
    start: u64,
    pub length: u64,
    pub is_remote: bool,
}

impl Slice {
    pub fn new(file: Arc<dyn ReadFile>, start: u64, length: u64) -> Self {
        Self {
            is_remote: file.is_remote(),
            file,
            start,
            length,
        }
    }

    /// As much of this range as it has.
    pub fn part(&self, start: u64, length: u64) -> Self {
        let start = start.min(self.length);
        Self {
            start: self.start + start,
            length: length.min(self.length - start),
            ..self.clone()
        }
    }

    /// All its bytes, or fewer if the file has shrunk.
    pub fn to_vec(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length as usize];
        let count = self.read_fully(&mut bytes, 0)?;
        bytes.truncate(count);
        Ok(bytes)
    }
}

/// The first `bytes` of `buffers`.
pub(crate) fn limited<'a>(
    buffers: &'a mut [IoSliceMut<'_>],
    mut bytes: u64,
) -> Vec<IoSliceMut<'a>> {
    let take = |buffer: &'a mut IoSliceMut<'_>| {
        let count = bytes.min(buffer.len() as u64);
        bytes -= count;
        (count > 0).then(|| IoSliceMut::new(&mut buffer[..count as usize]))
    };
    buffers.iter_mut().filter_map(take).collect()
}

impl ReadFile for Slice {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let rest = self.part(offset, u64::MAX);
        self.file
            .read_at(&mut limited(buffers, rest.length), rest.start)
    }

    fn read_cached(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let rest = self.part(offset, u64::MAX);
        self.file
            .read_cached(&mut limited(buffers, rest.length), rest.start)
    }

    fn advise(&self, offset: u64, length: u64) {
        let part = self.part(offset, length);
        if part.length > 0 {
            self.file.advise(part.start, part.length);
        }
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }
}
