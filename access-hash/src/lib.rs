//! Hash indexes in PostgreSQL's format.

mod page;
mod statistics;

pub use statistics::{HashStatistics, index_statistics, tuple_statistics};
