//! What the forecasts of all families share, and those of one.

use std::num::NonZeroUsize;

use access_common::TransactionId;
use catalog::DatabaseEntry;
use query::Relation;

use super::horizons::Horizons;
use crate::definitions::Definitions;

/// What is the same for every family.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    /// Without them, relations are only measured.
    pub definitions: Option<&'a Definitions>,
    pub database: &'a DatabaseEntry,
    pub horizons: &'a Horizons,
    pub min_gain_bytes: u64,
    pub is_postgres: bool,
    pub is_consistent: bool,
    /// Whether a server may change pages while they are read.
    pub is_running: bool,
    pub work_memory: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Forecaster<'a> {
    pub context: Context<'a>,
    pub definitions: &'a Definitions,
    pub jobs: NonZeroUsize,
    /// The head of the family.
    pub table: Relation<'a>,
    pub horizons: &'a [TransactionId],
    /// Whether it predicts `REINDEX CONCURRENTLY` alone.
    pub is_concurrent: bool,
}
