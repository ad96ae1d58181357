//! GIN indexes in PostgreSQL's format: search on arrays, statistics, and building, inserting
//! and vacuuming.
//!
//! GIN is an inverted index. A B-tree of *keys*, here the arrays' elements, leads to the rows that have
//! each key: a compressed *posting list* if they are few, a *posting tree* of such lists if not. New
//! rows may first wait, unsorted, in the *pending list*.

mod check;
mod entry;
mod page;
mod pending;
mod posting;
mod search;
mod statistics;
mod varint;
mod write;

pub use check::check_page;
pub use search::{ArrayMatch, GinIndex};
pub use statistics::{GinStatistics, index_statistics};
pub use write::GinWriter;
