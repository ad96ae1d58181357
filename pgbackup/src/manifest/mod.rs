//! Manifests: the length and checksum that each file of a backup was written with.
//!
//! `backup_manifest` is JSON, and its last line has the SHA-256 of all the lines before it.

mod checksum;
mod files;
mod verify;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use sha2::{Digest, Sha256};
use storage_page::LogPosition;

pub(crate) use checksum::{Algorithm, Checksum};
pub(crate) use files::Verified;
pub use verify::{Coverage, Verification};

use crate::Error;
use crate::error::invalid;
use crate::files::{Folder, relative_path};

/// Enough for five million files.
pub(crate) const MANIFEST_BYTES_MAX: u64 = 1 << 30;

/// What may be added to a backup or changed in it, as for `pg_verifybackup`. The WAL has checksums of its own.
const UNLISTED: [&str; 5] = [
    Manifest::FILE,
    "pg_wal",
    "postgresql.auto.conf",
    "recovery.signal",
    "standby.signal",
];

#[derive(Debug, Default)]
pub(crate) struct Manifest {
    /// By their paths in the data directory.
    pub files: BTreeMap<PathBuf, Listed>,
    /// Where the backup's WAL starts, and on which timeline.
    pub start: Option<(LogPosition, u32)>,
    /// Whether a file is decoded whole in order to be read, so that its checksum costs little more.
    pub is_encoded: bool,
    /// What is wrong with a file that describes the backup, and whose twin was read in its place.
    pub bad_copies: Vec<(PathBuf, String)>,
}

#[derive(Debug)]
pub(crate) struct Listed {
    pub length: u64,
    pub checksum: Option<Checksum>,
}

#[derive(Deserialize)]
struct Json {
    #[serde(rename = "PostgreSQL-Backup-Manifest-Version")]
    version: u32,
    #[serde(rename = "Files")]
    files: Vec<JsonFile>,
    #[serde(rename = "WAL-Ranges")]
    ranges: Vec<JsonRange>,
    #[serde(rename = "Manifest-Checksum")]
    checksum: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct JsonFile {
    path: Option<String>,
    #[serde(rename = "Encoded-Path")]
    encoded_path: Option<String>,
    size: u64,
    #[serde(rename = "Checksum-Algorithm")]
    algorithm: Option<Algorithm>,
    checksum: Option<String>,
}

#[derive(Deserialize)]
struct JsonRange {
    #[serde(rename = "Timeline")]
    timeline: u32,
    #[serde(rename = "Start-LSN")]
    start: String,
}

impl Manifest {
    pub const FILE: &str = "backup_manifest";

    /// The one in `folder`, if there is one.
    pub fn read(folder: &Folder) -> Result<Option<Self>, Error> {
        let path = folder.join(Self::FILE);
        require_small(folder, Self::FILE)?;
        let bytes = folder.read(Self::FILE, MANIFEST_BYTES_MAX)?;
        bytes
            .map(|bytes| Self::parse(&bytes))
            .transpose()
            .map_err(Error::io(&path))
    }

    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let json: Json = serde_json::from_slice(bytes)
            .map_err(|cause| invalid(format_args!("it is no manifest ({cause})")))?;
        let last_line = bytes
            .trim_ascii_end()
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |end| end + 1);
        if !hex::encode(Sha256::digest(&bytes[..last_line])).eq_ignore_ascii_case(&json.checksum) {
            return Err(invalid("its checksum is wrong"));
        }
        if !matches!(json.version, 1 | 2) {
            return Err(io::Error::other(format!(
                "it is a manifest of version {}; only 1 and 2 are supported",
                json.version
            )));
        }
        let starts = json
            .ranges
            .iter()
            .filter_map(|it| Some((LogPosition::parse(&it.start)?, it.timeline)));
        let mut manifest = Self {
            start: starts.min(),
            ..Self::default()
        };
        for file in json.files {
            let name = match (file.path, file.encoded_path) {
                (Some(path), _) => path.into_bytes(),
                (_, encoded) => (encoded.and_then(|it| hex::decode(it).ok()))
                    .ok_or_else(|| invalid("a file in it has no path"))?,
            };
            let checksum = file
                .algorithm
                .zip(file.checksum)
                .map(|(algorithm, it)| Checksum::parse(algorithm, &it));
            let (path, listed) = (
                relative_path(&name)?,
                Listed {
                    length: file.size,
                    checksum: checksum.transpose()?,
                },
            );
            if !Self::passes_over(&path) {
                manifest.files.insert(path, listed);
            }
        }
        Ok(manifest)
    }

    pub fn passes_over(relative: &Path) -> bool {
        UNLISTED.iter().any(|name| relative.starts_with(name))
    }
}

/// Refuses a manifest that is past the limit, without reading it.
pub(crate) fn require_small(folder: &Folder, name: &str) -> Result<(), Error> {
    match folder.files.length(&folder.join(name)) {
        Ok(length) if length > MANIFEST_BYTES_MAX => Err(Error::refused(
            &folder.join(name),
            "it is larger than 1 GiB",
        )),
        _ => Ok(()),
    }
}
