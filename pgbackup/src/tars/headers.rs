//! Walking a tar from header to header. Each is one block, and its member's bytes follow, padded to whole blocks.

use std::io;
use std::path::PathBuf;

use tar::{EntryType, Header, PaxExtensions};

use crate::error::invalid;
use crate::files::relative_path;

const BLOCK_BYTES: u64 = 512;

/// Of a long name, or of extended attributes.
const EXTENSION_BYTES_MAX: u64 = 16 << 10;
const NAME_BYTES_MAX: usize = 1 << 10;

/// Bounds the memory that a small compressed file can ask for.
const MEMBERS_MAX: usize = 5_000_000;

/// A tar's bytes, which are asked for in order.
pub(super) trait Source {
    /// The `length` bytes at `offset`, or as many as there are.
    fn bytes(&mut self, offset: u64, length: u64) -> io::Result<Vec<u8>>;
}

/// A file or folder, as its header claims it to be. The next header shows that the bytes are there.
pub(super) struct Entry {
    pub path: PathBuf,
    pub is_folder: bool,
    pub start: u64,
    pub length: u64,
}

#[derive(Default)]
pub(super) struct Headers {
    next: u64,
    count: usize,
    last: Option<PathBuf>,
}

impl Headers {
    /// The next file or folder, or `None` at the end. Symbolic links are passed over, and so never followed.
    pub fn next(&mut self, source: &mut impl Source) -> io::Result<Option<Entry>> {
        let mut long_name = None;
        loop {
            let block = self.read(source, self.next, BLOCK_BYTES)?;
            if block.iter().all(|&byte| byte == 0) {
                // Two blocks of zeros end a tar. One is a lost header.
                let second = self.read(source, self.next + BLOCK_BYTES, BLOCK_BYTES)?;
                return (second == block)
                    .then_some(None)
                    .ok_or_else(|| self.malformed());
            }
            self.count += 1;
            if self.count > MEMBERS_MAX {
                return Err(io::Error::other(format!(
                    "it has more than {MEMBERS_MAX} members"
                )));
            }
            let (header, start) = (Header::from_byte_slice(&block), self.next + BLOCK_BYTES);
            let length = (header.entry_size().ok().filter(|_| has_right_sum(header)))
                .filter(|length| *length < 1 << 62 && start < 1 << 62)
                .ok_or_else(|| self.malformed())?;
            let kind = header.entry_type();
            if kind.is_gnu_longname() || kind.is_pax_local_extensions() {
                if length > EXTENSION_BYTES_MAX {
                    return Err(self.malformed());
                }
                long_name = name_in(kind, &self.read(source, start, length)?).or(long_name);
                self.next = start + length.next_multiple_of(BLOCK_BYTES);
                continue;
            }
            let name = long_name
                .take()
                .unwrap_or_else(|| header.path_bytes().into());
            if name.len() > NAME_BYTES_MAX {
                return Err(self.malformed());
            }
            self.next = start + length.next_multiple_of(BLOCK_BYTES);
            match kind {
                EntryType::Regular | EntryType::Directory => {
                    let path = relative_path(&name)?;
                    self.last = Some(path.clone());
                    return Ok(Some(Entry {
                        path,
                        is_folder: kind.is_dir(),
                        start,
                        length,
                    }));
                }
                EntryType::Link | EntryType::GNUSparse => {
                    let name = String::from_utf8_lossy(&name);
                    return Err(io::Error::other(format!(
                        "its member {name:?} is a hard link or a sparse file, which pg_basebackup never writes; unpack it"
                    )));
                }
                _ => {}
            }
        }
    }

    fn read(&self, source: &mut impl Source, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let bytes = source.bytes(offset, length)?;
        match &self.last {
            _ if bytes.len() as u64 == length => Ok(bytes),
            Some(last) => Err(invalid(format_args!(
                "it is cut short, in or after its member {last:?}"
            ))),
            None => Err(invalid("it is cut short")),
        }
    }

    fn malformed(&self) -> io::Error {
        invalid(format_args!(
            "it has no valid tar header at byte {}",
            self.next
        ))
    }
}

fn has_right_sum(header: &Header) -> bool {
    let mut summed = header.clone();
    summed.set_cksum();
    header
        .cksum()
        .is_ok_and(|stored| summed.cksum().is_ok_and(|right| stored == right))
}

/// The name that an extension gives to the next member.
fn name_in(kind: EntryType, bytes: &[u8]) -> Option<Vec<u8>> {
    if kind.is_gnu_longname() {
        return bytes.split(|&byte| byte == 0).next().map(Vec::from);
    }
    let mut pairs = PaxExtensions::new(bytes).map_while(Result::ok);
    Some(
        pairs
            .find(|pair| pair.key_bytes() == b"path")?
            .value_bytes()
            .into(),
    )
}
