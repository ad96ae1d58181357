//! Bloom indexes in the format of PostgreSQL's `bloom` extension.

mod page;
mod statistics;

pub use statistics::{BloomStatistics, index_statistics};
