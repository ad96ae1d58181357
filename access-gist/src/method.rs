//! GiST indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::RelationFile;
use access_common::check::{CheckedKey, IndexChecker, RowKeys, Unkeyed};
use access_common::method::{Counter, Forecaster, IndexMethod, Properties};
use access_common::wal::Redo;

use crate::check::GistCheck;
use crate::tuple_statistics;

/// All that can be done with a GiST index.
#[derive(Clone, Copy, Debug)]
pub struct Gist;

impl IndexMethod for Gist {
    fn name(&self) -> &'static str {
        "gist"
    }

    fn redo(&self) -> Option<Redo> {
        Some(crate::redo::REDO)
    }

    fn properties(&self) -> Properties {
        Properties {
            has_derived_keys: true,
            forecast_error_percent: 25,
            ..Properties::default()
        }
    }

    fn checker<'a>(
        &self,
        _: &'a RelationFile,
        _: &'a [CheckedKey],
        _: bool,
    ) -> Option<Box<dyn IndexChecker + 'a>> {
        Some(Box::new(GistCheck))
    }

    fn row_keys(&self, _: &RelationFile, _: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(Box::new(Unkeyed))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(crate::rebuild::forecast)
    }

    fn counter(&self) -> Option<Counter> {
        Some(tuple_statistics)
    }
}
