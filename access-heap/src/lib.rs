//! Reads and writes tables in PostgreSQL's heap format, and says of them what `pgstattuple` does.
//!
//! A [`Heap`] knows only tuples. A [`Scan`] of it chooses which to visit: all of them, those of a
//! bitmap, or those that an index names. A [`Table`] adds the columns, and its [`Cursor`] turns a
//! scan's tuples into rows.
//!
//! ```
//! use std::sync::Arc;
//!
//! use access_heap::common::value::{Type, Varlena};
//! use access_heap::common::{write::*, *};
//! use access_heap::{Heap, HeapWriter, Insertion, Selection, TableWriter, Tuples};
//!
//! /// Believes every transaction. `pgdata` knows what really became of a server's.
//! #[derive(Debug)]
//! struct AllCommitted;
//!
//! impl TransactionStatus for AllCommitted {
//!     fn outcome(&self, transaction: TransactionId) -> Result<Outcome, Error> {
//!         Ok(transaction.reserved_outcome().unwrap_or(Outcome::Committed))
//!     }
//!
//!     fn updater_outcome(&self, _: MultiXactId) -> Result<Outcome, Error> {
//!         Ok(Outcome::Committed)
//!     }
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! let mut settings = PoolSettings::default();
//! settings.storage.writable = true;
//! let store = Store::create(folder.path(), BufferPool::new(settings)?, StoreSettings::default())?;
//! let writer = store.writer();
//! let heap = Heap::new(RelationFile::create(&writer, FileNumber(1))?, Arc::new(AllCommitted));
//! let [visibility, free_space] = [Fork::Visibility, Fork::FreeSpace].map(|fork| store.file(FileNumber(1), fork));
//! let layouts = [Type::Int4, Type::Text].map(|column| column.layout());
//! let orders = TableWriter::new(HeapWriter::new(heap, visibility, free_space, 100), None, layouts.into());
//!
//! let mut tuples = Tuples::default();
//! for id in 0..1000_i32 {
//!     let (id, item) = (id.to_le_bytes(), format!("item {id}"));
//!     tuples.push(&layouts, [&id, item.as_bytes()].into_iter().map(|datum| Some(Varlena::Plain(datum))));
//! }
//! orders.insert(WriteContext::new(&writer), &tuples, Insertion::Frozen, &mut Vec::new())?;
//!
//! let table = orders.table();
//! assert_eq!(table.heap.tuple_statistics(FreeSpaceRule::Exact)?.tuple_count, 1000);
//! let owner = ResourceOwner::new(store.pool(), "example");
//! let scan = table.heap.sequential_scan(&owner, table.heap.file().blocks_from(0), Direction::Backward);
//! let items = Selection::new(Vec::new(), &[1]);
//! let mut cursor = table.cursor(&owner, scan, &items);
//! let last = cursor.next_row()?.ok_or("the table is empty")?;
//! assert_eq!(last.datum(0), Some(b"item 999".as_slice()));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Reading changes nothing. PostgreSQL writes hint bits and prunes as it reads; here the outcomes
//! of transactions are cached instead.
//!
//! [`common`] has the rest of what these calls take, so this crate can be the only dependency. `pgdata`
//! finds the heaps of a PostgreSQL directory, and their columns.

mod alike;
mod approximate;
pub mod check;
mod heap;
mod maps;
mod page;
mod rebuild;
pub mod redo;
mod row;
mod scan;
mod split;
mod statistics;
mod tuple;
mod visibility;
mod write;

pub use access_common as common;
pub use approximate::{ApproximateStatistics, Estimate, HeapMaps};
pub use heap::Heap;
pub use rebuild::{Causes, HeapForecast, HeapShape, MovedValue, RangeForecast};
pub use row::{
    Cursor, Datums, Fetched, Loss, Lost, Projection, Rescue, Row, Selection, SystemColumn, Table,
    Toast, is_missing_chunks,
};
pub use scan::Scan;
pub use tuple::HeapTuple;
pub use types::Attribute;
pub use write::{
    Activity, COLUMNS_MAX, HeapVacuum, HeapWriter, Insertion, Privacy, TableWriter, ToastWriter,
    Tuples, Updated,
};
