//! The checksums of whole files, and working one out from what is read anyway.

use std::collections::BTreeMap;
use std::io::{self, IoSliceMut};

use serde::Deserialize;
use sha2::Digest;

use crate::error::invalid;
use crate::files::Slice;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Algorithm {
    Crc32c,
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug)]
pub(crate) struct Checksum {
    pub algorithm: Algorithm,
    /// A CRC's bytes are little-endian.
    value: Vec<u8>,
}

impl Checksum {
    pub fn parse(algorithm: Algorithm, digits: &str) -> io::Result<Self> {
        let value =
            hex::decode(digits).map_err(|_| invalid("a checksum in it is not hexadecimal"))?;
        Ok(Self { algorithm, value })
    }

    /// Whether it is that of `file`. The parts that are `known` are not read again.
    pub fn matches(&self, file: &Slice, known: &Pieces) -> io::Result<bool> {
        let found = match self.algorithm {
            Algorithm::Crc32c => known.complete(file)?.to_le_bytes().to_vec(),
            Algorithm::Sha1 => digest::<sha1::Sha1>(file)?,
            Algorithm::Sha224 => digest::<sha2::Sha224>(file)?,
            Algorithm::Sha256 => digest::<sha2::Sha256>(file)?,
            Algorithm::Sha384 => digest::<sha2::Sha384>(file)?,
            Algorithm::Sha512 => digest::<sha2::Sha512>(file)?,
        };
        Ok(found == self.value)
    }
}

fn digest<Hasher: Digest>(file: &Slice) -> io::Result<Vec<u8>> {
    let mut hasher = Hasher::new();
    file.clone().in_order().pass(file.length, |bytes| {
        hasher.update(bytes);
        Ok(())
    })?;
    Ok(hasher.finalize().to_vec())
}

/// The CRCs of some disjoint ranges of a file, by their starts. Unlike hashes, they can be joined.
#[derive(Debug, Default)]
pub(crate) struct Pieces(BTreeMap<u64, Piece>);

#[derive(Debug)]
struct Piece {
    end: u64,
    crc: u32,
}

impl Pieces {
    /// Takes in the first `count` bytes of `buffers`, which were read at `offset`, unless some are known.
    pub fn add(&mut self, offset: u64, buffers: &[IoSliceMut<'_>], count: usize) {
        let end = offset + count as u64;
        let piece = match self.0.range_mut(..end).next_back() {
            Some((_, before)) if before.end > offset => return,
            Some((_, before)) if before.end == offset => before,
            _ if count == 0 => return,
            _ => self.0.entry(offset).or_insert(Piece {
                end: offset,
                crc: 0,
            }),
        };
        for buffer in buffers {
            let bytes = &buffer[..buffer.len().min((end - piece.end) as usize)];
            piece.crc = storage_page::crc32c_append(piece.crc, bytes);
            piece.end += bytes.len() as u64;
        }
    }

    /// The CRC of all of `file`, from which it reads the gaps.
    fn complete(&self, file: &Slice) -> io::Result<u32> {
        let last = Piece {
            end: file.length,
            crc: 0,
        };
        let (mut crc, mut done) = (0, 0);
        for (&start, piece) in self.0.iter().chain([(&file.length, &last)]) {
            let gap = file.part(done, start.saturating_sub(done));
            gap.in_order().pass(u64::MAX, |bytes| {
                crc = storage_page::crc32c_append(crc, bytes);
                Ok(())
            })?;
            crc = match start {
                0 => piece.crc,
                _ => storage_page::crc32c_combine(crc, piece.crc, piece.end - start),
            };
            done = piece.end;
        }
        Ok(crc)
    }
}

#[cfg(test)]
mod tests {
    use storage_smgr::MemoryFiles;

    use super::*;

    #[test]
    fn pieces_in_any_order_give_the_crc_of_the_whole() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let bytes: Vec<u8> = (0..random.usize(..200)).map(|_| random.u8(..)).collect();
            let mut pieces = Pieces::default();
            for _ in 0..random.usize(..20) {
                let start = random.usize(..=bytes.len()) / 8 * 8;
                let count = (random.usize(..5) * 8).min(bytes.len() - start);
                let mut read = [&bytes[start..start + count], &[7; 9]].concat();
                let (first, second) = read.split_at_mut(5);
                pieces.add(
                    start as u64,
                    &[IoSliceMut::new(first), IoSliceMut::new(second)],
                    count,
                );
            }
            let file = Slice::new(MemoryFiles::single(bytes.clone()), 0, bytes.len() as u64);
            assert_eq!(pieces.complete(&file).unwrap(), crc32c::crc32c(&bytes));
        }
    }
}
