//! Full-page images. One leaves out the page's free space, its *hole*, and may be compressed.

use std::io::Read;

use storage_page::{PAGE_SIZE, Page, PageError};

use crate::data::TOO_SHORT;
use crate::{Block, Data};

const HAS_HOLE: u8 = 1;

#[derive(Clone, Copy, Debug)]
enum Compression {
    None,
    Pglz,
    Lz4,
    Zstd,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Image<'a> {
    pub bytes: &'a [u8],
    /// False if it is there only for `wal_consistency_checking` to compare with.
    pub is_applied: bool,
    compression: Compression,
    hole_offset: u16,
    hole_bytes: u16,
}

impl<'a> Image<'a> {
    /// Reads its header. Its bytes are for now the start of `body`.
    pub fn parse(data: &mut Data<'_>, major: u32, body: &'a [u8]) -> Result<Self, PageError> {
        let ([length, hole_offset], flags) = (data.packed::<[u16; 2]>()?, data.packed::<u8>()?);
        let has = |flag: u8| flags & flag != 0;
        let (is_applied, compression) = match major {
            ..15 if has(2) => (has(4), Compression::Pglz),
            ..15 => (has(4), Compression::None),
            _ if has(4) => (has(2), Compression::Pglz),
            _ if has(8) => (has(2), Compression::Lz4),
            _ if has(16) => (has(2), Compression::Zstd),
            _ => (has(2), Compression::None),
        };
        Ok(Self {
            bytes: body.get(..length.into()).ok_or(TOO_SHORT)?,
            is_applied,
            compression,
            hole_offset,
            hole_bytes: match compression {
                Compression::None => (PAGE_SIZE as u16).checked_sub(length).ok_or(TOO_SHORT)?,
                _ if has(HAS_HOLE) => data.packed()?,
                _ => 0,
            },
        })
    }

    fn restore(&self, page: &mut Page) -> Option<()> {
        let (offset, hole) = (usize::from(self.hole_offset), usize::from(self.hole_bytes));
        let length = (PAGE_SIZE.checked_sub(hole)).filter(|&length| offset <= length)?;
        let out = &mut page.bytes_mut()[..length];
        let filled = match self.compression {
            Compression::None => (&mut &*self.bytes).read(out).ok()?,
            Compression::Pglz => types::decompress_pglz(self.bytes, out)?,
            Compression::Lz4 => lz4_flex::block::decompress_into(self.bytes, out).ok()?,
            Compression::Zstd => {
                (ruzstd::decoding::FrameDecoder::new().decode_all(self.bytes, out)).ok()?
            }
        };
        page.bytes_mut().copy_within(offset..length, offset + hole);
        page.bytes_mut()[offset..offset + hole].fill(0);
        (filled == length).then_some(())
    }
}

impl Block<'_> {
    /// Makes `page` what the record left, if it has an image. Its LSN and checksum are stale.
    pub fn copy_image(&self, page: &mut Page) -> Result<bool, PageError> {
        let Some(image) = &self.image else {
            return Ok(false);
        };
        (image.restore(page)).ok_or(PageError::Content("its image in the WAL does not decode"))?;
        page.verify_header().map(|()| true)
    }
}
