//! B-tree indexes in PostgreSQL's format.

mod page;
mod statistics;

pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
