//! Measures PostgreSQL's GiST indexes: [`tuple_statistics`] is the server's `pgstattuple`. Millrace cannot
//! search or build them.
//!
//! ```
//! use access_gist::common::{BufferPool, FreeSpaceRule, PoolSettings, ReadOptions, RelationFile};
//!
//! # // A leaf with one entry: its header, a line pointer, and the special space.
//! # let mut leaf = [0_u8; 8192];
//! # let header = [(12, 28), (14, 8160), (16, 8176), (18, 0x2004), (24, 0x8000 | 8160), (26, 16 << 1)];
//! # for (offset, word) in header.into_iter().chain([(8188, 1), (8190, 0xFF81)]) {
//! #     leaf[offset..offset + 2].copy_from_slice(&u16::to_le_bytes(word));
//! # }
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("16384");
//! # std::fs::write(&path, leaf.repeat(3))?;
//! // The index at `path` has two leaves of one entry, from a cluster without checksums.
//! let mut settings = PoolSettings::default();
//! settings.verify_checksums = false;
//! let pool = BufferPool::new(settings)?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//!
//! let statistics = access_gist::tuple_statistics(&file, FreeSpaceRule::Exact)?;
//! assert_eq!((statistics.tuple_count, statistics.free_percent()), (2, 66.18));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the files of a PostgreSQL directory, and knows the settings that they need.

mod check;
mod method;
mod page;
mod rebuild;
mod redo;
mod statistics;

pub use access_common as common;
pub use method::Gist;
pub use statistics::tuple_statistics;
