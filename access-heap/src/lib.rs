//! Reads tables in PostgreSQL's heap format: their rows, and what `pgstattuple` says of them.
//!
//! A [`Heap`] knows only tuples. A [`Scan`] of it chooses which to visit: all of them, those of a
//! bitmap, or those that an index names. A [`Table`] adds the columns, and its [`Cursor`] turns a
//! scan's tuples into rows.
//!
//! ```
//! use std::sync::Arc;
//!
//! use access_heap::common::{value::Type, *};
//! use access_heap::{Attribute, Heap, Selection, Table};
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
//! # let database = engine::Database::create(folder.path(), engine::Options::default())?;
//! # let transaction = database.begin_write()?;
//! # let orders = transaction.create_table("orders", "id int4, item text")?;
//! # (0..1000).try_for_each(|id: i32| orders.insert(&[&id, &format!("item {id}")]))?;
//! # transaction.commit()?;
//! # let path = folder.path().join(database.begin_read().relation("orders")?.path().unwrap());
//! # database.close()?;
//! // The table at `path` has 1,000 rows of (id int4, item text).
//! let pool = BufferPool::new(PoolSettings::default())?;
//! let file = RelationFile::open(&pool, path, ReadOptions::default())?;
//! let blocks = file.blocks_from(0);
//! let heap = Heap::new(file, Arc::new(AllCommitted));
//! assert_eq!(heap.tuple_statistics(FreeSpaceRule::Exact)?.tuple_count, 1000);
//!
//! let attributes = [Type::Int4, Type::Text].map(|column| Attribute::new(column.layout()));
//! let table = Table::new(heap, attributes.into(), None);
//! let owner = ResourceOwner::new(&pool, "example");
//! let scan = table.heap.sequential_scan(&owner, blocks, Direction::Backward);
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
//! finds the heaps of a PostgreSQL directory. `engine` looks up their columns too, and changes tables.

mod approximate;
pub mod check;
mod heap;
mod maps;
mod page;
mod rebuild;
mod row;
mod scan;
mod statistics;
mod tuple;
mod visibility;
mod write;

pub use access_common as common;
pub use approximate::ApproximateStatistics;
pub use heap::Heap;
pub use rebuild::Causes;
pub use row::{Cursor, Row, Selection, Table, Toast};
pub use scan::Scan;
pub use types::Attribute;
pub use {
    approximate::{Estimate, HeapMaps},
    rebuild::{HeapForecast, HeapShape, MovedValue, RangeForecast},
    row::Projection,
    tuple::HeapTuple,
    write::{
        COLUMNS_MAX, HeapVacuum, HeapWriter, Insertion, TableWriter, ToastWriter, Tuples, Updated,
    },
};
