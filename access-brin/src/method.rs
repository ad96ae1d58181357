//! BRIN indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::RelationFile;
use access_common::check::{CheckedKey, IndexChecker, Summaries};
use access_common::method::{Forecaster, IndexMethod, Properties};
use access_common::wal::{Manager, Redo};

use crate::check::{BrinCheck, BrinSummaries};

/// All that can be done with a BRIN index.
#[derive(Clone, Copy, Debug)]
pub struct Brin;

impl IndexMethod for Brin {
    fn name(&self) -> &'static str {
        "brin"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::BRIN, crate::redo::change))
    }

    fn properties(&self) -> Properties {
        Properties {
            forecast_error_percent: 10,
            ..Properties::default()
        }
    }

    fn checker<'a>(
        &self,
        _: &'a RelationFile,
        keys: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(BrinCheck(keys)))
    }

    fn summaries(
        &self,
        file: &RelationFile,
        keys: Arc<[CheckedKey]>,
    ) -> Option<Box<dyn Summaries>> {
        Some(Box::new(BrinSummaries::open(file, keys)?))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(crate::rebuild::forecast)
    }
}
