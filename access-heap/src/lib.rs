//! Tables in PostgreSQL's heap format: tuples, their visibility, TOAST, scans, changes, vacuum
//! and statistics.
//!
//! Reading changes nothing. PostgreSQL writes hint bits and prunes as it reads; here the outcomes
//! of transactions are cached instead.
//!
//! A [`Heap`] knows only tuples. A [`Scan`] of it chooses which to visit: all of them, those of a
//! bitmap, or those that an index names. A [`Table`] adds the columns, and its [`Cursor`] turns a
//! scan's tuples into rows. A [`TableWriter`] changes them.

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

pub use approximate::{ApproximateStatistics, Estimate, HeapMaps};
pub use heap::Heap;
pub use rebuild::{Causes, HeapForecast, HeapShape, MovedValue, RangeForecast};
pub use row::{Attribute, Cursor, Projection, Row, Selection, Table, Toast};
pub use scan::{Direction, Scan};
pub use tuple::HeapTuple;
pub use write::{
    COLUMNS_MAX, HeapVacuum, HeapWriter, Insertion, TableWriter, ToastWriter, Tuples, Updated,
};
