//! SP-GiST indexes as an [`IndexMethod`].

use std::sync::Arc;

use access_common::RelationFile;
use access_common::check::{CheckedKey, IndexChecker, RowKeys, Unkeyed};
use access_common::method::{Forecaster, IndexMethod, Properties};
use access_common::wal::{Manager, Redo};

use crate::check::SpgistCheck;

/// All that can be done with an SP-GiST index.
#[derive(Clone, Copy, Debug)]
pub struct Spgist;

impl IndexMethod for Spgist {
    fn name(&self) -> &'static str {
        "spgist"
    }

    fn redo(&self) -> Option<Redo> {
        Some(Redo::new(Manager::SPGIST, crate::redo::change))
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
        Some(Box::new(SpgistCheck))
    }

    fn row_keys(&self, _: &RelationFile, _: Arc<[CheckedKey]>) -> Option<Box<dyn RowKeys>> {
        Some(Box::new(Unkeyed))
    }

    fn forecaster(&self) -> Option<Forecaster> {
        Some(crate::rebuild::forecast)
    }
}
