//! The manifest: a description of the state that a log's records apply to. Its bytes are the caller's.
//!
//! ```text
//! file:  | start (u64) | flushed (u64) | CRC-32C (u64) | zeros up to 4,096 | ... | manifest | ... |
//! ```
//!
//! A new manifest is written beside the one in force, and replaces it when the log's header names its
//! [place](ManifestPlace). So the manifest and the log's start change in one step. Each manifest starts a
//! file block, so that writing one cannot tear another.
//!
//! The file also notes where the log starts and how far it has been flushed, which exposes an older copy of
//! the log. No sync waits for that note: whichever version survives a crash is true.

use std::path::Path;
use std::sync::Arc;

use storage_page::LogPosition;
use storage_smgr::{Caching, ReadFiles, WriteFile};

use crate::ManifestPlace;
use crate::error::Named;
use crate::format::FILE_BLOCK_BYTES;
use crate::{Error, Log, LogStatus};

const NAME: &str = "manifest";

/// What a manifest's file holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct StoredManifest {
    /// The manifest itself.
    pub bytes: Vec<u8>,
    /// The log has been durable up to here.
    pub flushed: LogPosition,
    named: Named,
}

impl StoredManifest {
    /// Reads from the file at `path` the manifest that `log` names, if it names one.
    pub fn read(
        file_system: &dyn ReadFiles,
        path: &Path,
        log: LogStatus,
    ) -> Result<Option<Self>, Error> {
        let Some(place) = log.manifest else {
            return Ok(None);
        };
        let named = Named::new(NAME, path);
        let length = file_system.length(path).map_err(named.failure("read"))?;
        let file = (file_system.open(path, Caching::Buffered)).map_err(named.failure("read"))?;
        let mut note = [0; 3];
        (file.read_fully(bytemuck::bytes_of_mut(&mut note), 0)).map_err(named.failure("read"))?;
        let [start, flushed, _] = note.map(LogPosition);
        if note != note_of([start, flushed]) {
            return Err(named.damage("its header fails its checksum"));
        }
        if start > log.start {
            return Err(named.damage("it is from a later moment than the log"));
        }
        let mut bytes = vec![0; place.length.min(length.saturating_sub(place.offset)) as usize];
        if !bytes.is_empty() {
            (file.read_fully(&mut bytes, place.offset)).map_err(named.failure("read"))?;
        }
        if bytes.len() as u64 != place.length || checksum(&bytes) != place.checksum {
            return Err(named.damage("it has changed, or is from another moment than the log"));
        }
        Ok(Some(Self {
            bytes,
            flushed,
            named,
        }))
    }

    /// An error that says that it passes its checksum, but makes no sense.
    pub fn damage(&self, problem: &'static str) -> Error {
        self.named.damage(problem)
    }
}

/// A manifest's file, open for writing.
#[derive(Debug)]
pub struct ManifestFile {
    file: Arc<dyn WriteFile>,
    named: Named,
    length: u64,
    noted: [LogPosition; 2],
}

impl ManifestFile {
    /// Opens the file, and makes it if it is absent.
    pub fn open(file_system: &dyn ReadFiles, path: &Path) -> Result<Self, Error> {
        let named = Named::new(NAME, path);
        let file = (file_system
            .writer()
            .open_writable(path, Caching::Buffered, true))
        .map_err(named.failure("write"))?;
        Ok(Self {
            length: file_system.length(path).map_err(named.failure("read"))?,
            noted: Default::default(),
            file,
            named,
        })
    }

    /// Takes the disk space for manifests of up to `bytes`, so that a full disk cannot stop a checkpoint.
    #[inline]
    pub fn reserve(&mut self, bytes: u64) -> Result<(), Error> {
        // At worst, a little less than one manifest is free before the one in force.
        let needed = FILE_BLOCK_BYTES + 3 * bytes.next_multiple_of(FILE_BLOCK_BYTES);
        if needed > self.length {
            (self.file.allocate(self.length, needed)).map_err(self.named.failure("write"))?;
            self.length = needed;
        }
        Ok(())
    }

    /// Notes where `log` starts and how far it has been flushed, if that has changed.
    #[inline]
    pub fn note_flushed(&mut self, log: &Log) {
        if [log.start(), log.flushed()] != self.noted {
            // A failure leaves an older note, which is still true.
            let _ = self.write_note(log);
        }
    }

    fn write_note(&mut self, log: &Log) -> Result<(), Error> {
        self.noted = [log.start(), log.flushed()];
        (self
            .file
            .write_fully(bytemuck::bytes_of(&note_of(self.noted)), 0))
        .map_err(self.named.failure("write"))
    }

    /// Stores `bytes` durably, as the manifest that `log` will name from its next restart on.
    pub fn store(&mut self, bytes: &[u8], log: &mut Log) -> Result<(), Error> {
        log.require_running()?;
        let length = bytes.len() as u64;
        self.reserve(length)?;
        let offset = match log.status().manifest {
            Some(old) if FILE_BLOCK_BYTES + length > old.offset => {
                (old.offset + old.length).next_multiple_of(FILE_BLOCK_BYTES)
            }
            _ => FILE_BLOCK_BYTES,
        };
        self.write_note(log)?;
        (self.file.write_fully(bytes, offset)).map_err(self.named.failure("write"))?;
        (self.file.sync().map_err(self.named.failure("sync")))
            .inspect_err(|error| log.stop(error))?;
        log.set_manifest(ManifestPlace {
            offset,
            length,
            checksum: checksum(bytes),
        });
        Ok(())
    }
}

fn checksum(bytes: &[u8]) -> u64 {
    storage_page::crc32c(bytes).into()
}

fn note_of(positions: [LogPosition; 2]) -> [u64; 3] {
    let words = positions.map(|position| position.0);
    [words[0], words[1], checksum(bytemuck::bytes_of(&words))]
}
