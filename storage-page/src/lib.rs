//! PostgreSQL's 8 KiB page, byte for byte: header, line pointers and checksum.
//!
//! This crate does no I/O. It looks at a [`Page`] that someone else has read, and trusts none of
//! it: whatever follows an offset found on the page checks that offset first.
//!
//! ```
//! use storage_page::{BlockNumber, Page, PageError};
//!
//! let mut page = Page::empty();
//! page.set_checksum(BlockNumber(7));
//! assert_eq!(page.verify_checksum(BlockNumber(7)), Ok(()));
//!
//! // The block number is part of the checksum, so a page in the wrong place is caught too.
//! let misplaced = page.verify_checksum(BlockNumber(8));
//! assert!(matches!(misplaced, Err(PageError::Checksum { .. })));
//! ```

#[cfg(target_endian = "big")]
compile_error!("pages are viewed in place, in little-endian byte order");

mod address;
mod checksum;
mod crc;
mod edit;
mod error;
mod line_pointer;
mod numbered;
mod page;
mod prefetch;

pub use address::{BlockNumber, BlockRange, ItemNumber, LogPosition, TupleId};
pub use checksum::PageHash;
pub use crc::{crc32c, crc32c_append, crc32c_combine};
pub use edit::item_space;
pub use error::PageError;
pub use line_pointer::{ItemState, LinePointer};
pub use page::{PAGE_HEADER_SIZE, PAGE_SIZE, Page, PageHeader};
pub use prefetch::{CACHE_LINE_BYTES, prefetch, prefetch_far};
