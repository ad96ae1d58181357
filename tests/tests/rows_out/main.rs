//! Getting tables out: every type, `dump`, deleted and damaged rows, Arrow and Parquet.

#![allow(clippy::unwrap_used)]

mod dump;
mod encodings;
mod parquet;
mod rescue;
mod schemas;
mod support;
mod types;
