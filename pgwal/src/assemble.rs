//! Putting a record together from the pages that it spans, and verifying it.

use crate::layout::Continuation;
use crate::record::{HEADER_BYTES, has_its_crc};
use crate::{Error, Layout};

/// The server's own limit.
const RECORD_BYTES_MAX: usize = 1020 << 20;

/// Has the bytes of the log.
pub(crate) trait Source {
    /// Those from `position` on: at least `wanted`, which lie on one page, unless they are not all there.
    fn bytes(&mut self, position: u64, wanted: usize) -> Result<&[u8], Error>;
}

/// Where a record was found.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub start: u64,
    pub end: u64,
    /// Its length, if it lies on one page. Otherwise it has been copied.
    length_in_place: Option<usize>,
}

/// Why there is no record somewhere.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Absence {
    /// Where that showed, which can be on a later page.
    pub position: u64,
    pub problem: &'static str,
}

impl Extent {
    #[inline]
    pub fn bytes<'a>(
        &self,
        source: &'a mut impl Source,
        copy: &'a [u8],
    ) -> Result<&'a [u8], Error> {
        Ok(match self.length_in_place {
            Some(length) => &source.bytes(self.start, length)?[..length],
            None => copy,
        })
    }
}

/// Finds the record at `position`, or after the page header there. One that spans pages is put into `copy`, which
/// grows only as each page bears the length out.
#[inline]
pub(crate) fn assemble(
    source: &mut impl Source,
    layout: &Layout,
    mut position: u64,
    copy: &mut Vec<u8>,
) -> Result<Result<Extent, Absence>, Error> {
    const UNWRITTEN: &str = "a page is absent, or is not the one that belongs there";
    const BAD_CRC: &str = "a record fails its checksum";
    let absent = |position, problem| Ok(Err(Absence { position, problem }));
    'record: loop {
        if layout.offset_in_page(position) == 0 {
            match continuation(source, layout, position)? {
                None => return absent(position, UNWRITTEN),
                Some(Continuation::Bytes(_)) => {
                    return absent(position, "a page continues no record");
                }
                Some(_) => position += layout.header_bytes(position),
            }
        }
        let start = position;
        let room = (layout.page_bytes - layout.offset_in_page(start)) as usize;
        let length = source.bytes(start, 4)?.first_chunk().copied();
        let length = length.map_or(0, u32::from_le_bytes) as usize;
        if !(HEADER_BYTES..=RECORD_BYTES_MAX).contains(&length) {
            return absent(start, "a record is absent, or has an impossible length");
        }
        let extent = |end: u64, length_in_place| Extent {
            start,
            end: end.next_multiple_of(8),
            length_in_place,
        };
        if length <= room {
            return match source.bytes(start, length)?.get(..length) {
                Some(bytes) if has_its_crc(bytes) => {
                    Ok(Ok(extent(start + length as u64, Some(length))))
                }
                _ => absent(start, BAD_CRC),
            };
        }

        copy.clear();
        let mut count = room;
        loop {
            let Some(bytes) = source.bytes(position, count)?.get(..count) else {
                return absent(position, UNWRITTEN);
            };
            copy.extend_from_slice(bytes);
            position += count as u64;
            let remaining = length - copy.len();
            if remaining == 0 {
                return match has_its_crc(copy) {
                    true => Ok(Ok(extent(position, None))),
                    false => absent(position - 1, BAD_CRC),
                };
            }
            match continuation(source, layout, position)? {
                None => return absent(position, UNWRITTEN),
                Some(Continuation::Abandoned) => continue 'record,
                Some(Continuation::Bytes(bytes)) if bytes as usize == remaining => {}
                Some(_) => return absent(position, "a page does not continue its record"),
            }
            let header = layout.header_bytes(position);
            (position, count) = (
                position + header,
                remaining.min((layout.page_bytes - header) as usize),
            );
        }
    }
}

#[inline]
pub(crate) fn continuation(
    source: &mut impl Source,
    layout: &Layout,
    address: u64,
) -> Result<Option<Continuation>, Error> {
    Ok(layout.continuation(source.bytes(address, 24)?, address))
}

/// Some adjacent bytes of the log, in a buffer that is used again.
#[derive(Debug, Default)]
pub(crate) struct Window {
    start: u64,
    filled: usize,
    buffer: Vec<u8>,
}

impl Window {
    #[inline]
    pub fn has(&self, position: u64, wanted: usize) -> bool {
        position >= self.start && position - self.start + wanted as u64 <= self.filled as u64
    }

    #[inline]
    pub fn from(&self, position: u64) -> &[u8] {
        (self.buffer[..self.filled].get((position - self.start) as usize..)).unwrap_or_default()
    }

    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// Moves it to `start`, where `read` fills up to `length` bytes.
    pub fn load(
        &mut self,
        start: u64,
        length: usize,
        read: impl FnOnce(&mut [u8]) -> Result<usize, Error>,
    ) -> Result<(), Error> {
        self.buffer.resize(self.buffer.len().max(length), 0);
        (self.start, self.filled) = (start, 0);
        self.filled = read(&mut self.buffer[..length])?;
        Ok(())
    }
}
