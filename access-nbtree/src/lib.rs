//! B-tree indexes in PostgreSQL's format: search, statistics, building, insertion and vacuum.

mod ahead;
mod bounds;
mod check;
mod fill;
mod page;
mod rebuild;
mod search;
mod statistics;
mod tuple;
mod write;

pub use check::{BtreeCheck, Plan};
pub use rebuild::{BtreeForecast, BtreeShape, ChunkIndexForecast, forecast};
pub use search::{Btree, Order, Search};
pub use statistics::{BtreeStatistics, index_statistics, tuple_statistics};
pub use write::BtreeWriter;
