//! A tar that is not compressed, whose members are read in place.

use std::io;
use std::path::Path;
use std::sync::Arc;

use super::headers::{Headers, Source};
use crate::files::{Slice, Tree};

const WINDOW_BYTES_MIN: u64 = 4 << 10;
const WINDOW_BYTES_MAX: u64 = 512 << 10;

/// Spares an object store a request for each header. It doubles among small members, and starts again after a large one.
struct Window<'a> {
    file: &'a Slice,
    start: u64,
    bytes: Vec<u8>,
}

impl Source for Window<'_> {
    fn bytes(&mut self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let end = self.start + self.bytes.len() as u64;
        if offset + length > end {
            let size = match self.file.is_remote && offset < end + WINDOW_BYTES_MAX {
                true => (2 * self.bytes.len() as u64).clamp(WINDOW_BYTES_MAX / 8, WINDOW_BYTES_MAX),
                false => WINDOW_BYTES_MIN,
            };
            (self.start, self.bytes) = (offset, self.file.part(offset, size.max(length)).to_vec()?);
        }
        let rest = &self.bytes[(offset - self.start) as usize..];
        Ok(rest[..rest.len().min(length as usize)].to_vec())
    }
}

/// Adds the members of `file` to `tree`, under `place`.
pub(super) fn add_members(file: &Slice, place: &Path, tree: &mut Tree) -> io::Result<()> {
    let (mut headers, mut window) = (
        Headers::default(),
        Window {
            file,
            start: 0,
            bytes: Vec::new(),
        },
    );
    while let Some(entry) = headers.next(&mut window)? {
        let member = Arc::new(file.part(entry.start, entry.length));
        tree.add(
            &place.join(entry.path),
            (!entry.is_folder).then_some(member),
        )?;
    }
    Ok(())
}
