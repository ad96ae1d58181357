//! What is left to do of one read, and how to do it with plain system calls.

use std::io::{self, IoSliceMut};
use std::sync::Arc;

use smallvec::SmallVec;
use storage_smgr::ReadFile;

/// Interruptions in a row, with no byte read, after which a read is given up.
const INTERRUPTIONS_MAX: u32 = 100;

/// The pieces of memory that one read fills, in file order. Collect an iterator into it.
#[derive(Debug)]
pub struct Buffers<'a>(pub(crate) Slices<'a>);

pub(crate) type Slices<'a> = SmallVec<[IoSliceMut<'a>; 16]>;

impl<'a> FromIterator<IoSliceMut<'a>> for Buffers<'a> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = IoSliceMut<'a>>>(slices: I) -> Self {
        Self(slices.into_iter().collect())
    }
}

/// Memory that a read fills, and what happens to it afterwards.
pub trait Destination: Send + 'static {
    /// The memory to fill. Every call must give buffers of the same lengths.
    fn buffers(&mut self) -> Buffers<'_>;

    /// Called exactly once, on whichever thread ends the read, before any waiter wakes. It must
    /// not wait for another read, which that thread may be holding up.
    ///
    /// The first `filled` bytes hold the file's data: all of them, unless `result` is an error.
    fn finish(self: Box<Self>, filled: usize, result: io::Result<()>);
}

/// A read that has not ended. Dropping it ends it as interrupted, so that its destination is
/// finished even when every handle is gone or a [`ReadFile`] panics.
pub(crate) struct Request {
    pub file: Arc<dyn ReadFile>,
    pub offset: u64,
    pub length: usize,
    /// Present until the request is finished.
    pub destination: Option<Box<dyn Destination>>,
}

impl Request {
    /// Reads whatever follows the first `filled` bytes on this thread, then ends the request.
    pub fn perform(mut self, mut filled: usize) {
        let result: io::Result<()> = self.fill(&mut filled);
        self.finish(filled, result);
    }

    /// Tells the destination the outcome, unless it has been told.
    pub fn finish(&mut self, filled: usize, result: io::Result<()>) {
        if let Some(destination) = self.destination.take() {
            destination.finish(filled, result);
        }
    }

    fn fill(&mut self, filled: &mut usize) -> io::Result<()> {
        if *filled >= self.length {
            return Ok(());
        }
        let mut buffers: Slices<'_> = buffers_of(&mut self.destination);
        let mut rest: &mut [IoSliceMut<'_>] = &mut buffers;
        IoSliceMut::advance_slices(&mut rest, *filled);

        let mut interruptions: u32 = 0;
        while *filled < self.length {
            match self.file.read_at(rest, self.offset + *filled as u64) {
                Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                Ok(bytes) => {
                    IoSliceMut::advance_slices(&mut rest, bytes);
                    *filled += bytes;
                    interruptions = 0;
                }
                Err(error) if is_interruption(&error) && interruptions < INTERRUPTIONS_MAX => {
                    interruptions += 1;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        self.finish(0, Err(io::ErrorKind::Interrupted.into()));
    }
}

/// The memory of a request's destination, borrowed apart from the rest of the request.
pub(crate) fn buffers_of(destination: &mut Option<Box<dyn Destination>>) -> Slices<'_> {
    destination.as_mut().expect("not finished").buffers().0
}

/// Whether the same call may simply be made again.
pub(crate) fn is_interruption(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock
    )
}
