//! Reads the pages of PostgreSQL's BRIN indexes, and checks their layout. Millrace cannot search or build them.
//!
//! ```
//! use access_brin::PageKind;
//! use access_brin::common::*;
//!
//! # let mut page = Page::empty();
//! # page.format([0_u16, 0, 0, 0xF093]);
//! # page.set_checksum(BlockNumber(0));
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("16384");
//! # std::fs::write(&path, page.bytes())?;
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! let mut kinds = Vec::new();
//! file.visit_pages(&ResourceOwner::new(&pool, "example"), file.blocks_from(0), |_, page| {
//!     Ok(kinds.push(PageKind::of(page)?))
//! })?;
//! assert_eq!(kinds, [PageKind::Summaries]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod method;
mod page;
mod rebuild;
mod redo;

pub use access_common as common;
pub use method::Brin;
pub use page::PageKind;
