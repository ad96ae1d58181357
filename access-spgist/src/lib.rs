//! Reads the pages of PostgreSQL's SP-GiST indexes, and checks their layout. Millrace cannot search or build them.
//!
//! ```
//! use access_spgist::PageKind;
//! use access_spgist::common::*;
//!
//! # let mut page = Page::empty();
//! # page.format([4_u16, 0, 0, 0xFF82]);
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
//! assert_eq!(kinds, [PageKind::Leaf]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod edit;
mod method;
mod page;
mod rebuild;
mod redo;

pub use access_common as common;
pub use method::Spgist;
pub use page::PageKind;
