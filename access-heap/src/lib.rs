//! Tables in PostgreSQL's heap format: tuples, their visibility, and statistics.
//!
//! Reading changes nothing. PostgreSQL writes hint bits and prunes as it reads; here the outcomes
//! of transactions are cached instead.

mod approximate;
mod heap;
mod maps;
mod page;
mod statistics;
mod tuple;
mod visibility;

pub use approximate::{ApproximateStatistics, Estimate, HeapMaps};
pub use heap::Heap;
pub use maps::free_space_page_of;
pub use tuple::HeapTuple;
