//! PostgreSQL 18 accepts the files that we write.

mod heap;
mod indexes;
mod types;
