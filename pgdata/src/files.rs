//! Reading the small files that describe a cluster.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use crate::Error;

/// The first `limit` bytes of a file, or `None` if there is no such file.
pub(crate) fn read_start(path: &Path, limit: u64) -> Result<Option<Vec<u8>>, Error> {
    let read = || -> io::Result<Vec<u8>> {
        // Opening a named pipe would hang.
        if !fs::metadata(path)?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let mut bytes: Vec<u8> = Vec::new();
        fs::File::open(path)?.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    unless_absent(path, read())
}

/// The names in a directory, or none if there is no such directory.
pub(crate) fn list(path: &Path) -> Result<Vec<String>, Error> {
    let name_of =
        |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names: io::Result<Vec<String>> =
        fs::read_dir(path).and_then(|entries| entries.map(name_of).collect());
    Ok(unless_absent(path, names)?.unwrap_or_default())
}

/// Turns "not found" into `None`, and names `path` in any other error.
pub(crate) fn unless_absent<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, Error> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(failed(path, cause)),
    }
}

pub(crate) fn failed(path: &Path, cause: io::Error) -> Error {
    let path = path.to_owned();
    Error::Io { path, cause }
}

pub(crate) fn damaged(path: &Path, problem: &'static str) -> Error {
    Error::DamagedFile {
        path: path.to_owned(),
        problem,
    }
}

pub(crate) fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(crate) fn u16_at(bytes: &[u8], offset: usize) -> Option<u16> {
    Some(u16::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// Whether the CRC-32C at `offset` is that of all the bytes before it.
pub(crate) fn has_crc_at(bytes: &[u8], offset: usize) -> bool {
    u32_at(bytes, offset).is_some_and(|stored: u32| stored == crc32c::crc32c(&bytes[..offset]))
}
