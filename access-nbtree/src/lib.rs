//! B-tree indexes in PostgreSQL's format: search and statistics.

mod bounds;
mod page;
mod search;
mod statistics;
mod tuple;

pub use search::{Btree, Order, Search};
pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
