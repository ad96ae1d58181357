//! Reads the write-ahead log of PostgreSQL 14 to 18: its segments, timelines and records.
//!
//! An [`Archive`] is the segments in some folders, plain or compressed. A [`Reader`] goes through them along one
//! [`History`], and lends each [`Record`]. What a record does to a page is known to the page's access method, which
//! offers a [`Redo`]; what it does beside pages is an [`Event`].
//!
//! ```no_run
//! use std::sync::Arc;
//!
//! use pgwal::{Archive, Event, History, Layout, LogPosition, OsFileSystem, Reader, Timeline};
//!
//! // These come from `pg_controldata`, or from the crate `pgdata`.
//! let layout = Layout { major: 18, system_identifier: 7589, page_bytes: 8192, segment_bytes: 16 << 20 };
//! let archive = Arc::new(Archive::list(Arc::new(OsFileSystem), &["archive".into()], layout)?);
//! let history = History::read(&archive, Timeline(1))?;
//! let mut reader = Reader::new(archive, history, LogPosition(0x300_0028));
//! while let Some(record) = reader.next_record()? {
//!     if let Some(Event::TransactionEnd(end)) = record.event()? {
//!         println!("{} ended at {}", end.transaction.0, end.time);
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To redo pages on demand, note each record's blocks in a [`PageIndex`], and later fetch a page's records from
//! the reader's [`Log`].

mod archive;
mod assemble;
mod data;
mod ending;
mod error;
mod event;
mod image;
mod layout;
mod log;
mod page_index;
mod reader;
mod record;
mod redo;
mod segments;
mod spool;
mod target;
mod timeline;

pub use archive::Archive;
pub use data::{Data, Field};
pub use ending::Ending;
pub use error::Error;
pub use event::{Checkpoint, Event, Folder, MultiXact, TransactionEnd};
pub use layout::{Layout, Timeline};
pub use log::Log;
pub use page_index::{Entry, ListId, PageIndex};
pub use reader::Reader;
pub use record::{Block, Locator, Manager, Record};
pub use redo::{GENERIC, Redo, UNKNOWN_RECORD};
pub use spool::Spool;
pub use target::Target;
pub use timeline::History;

#[doc(no_inline)]
pub use storage_page::LogPosition;
#[doc(no_inline)]
pub use storage_smgr::OsFileSystem;
