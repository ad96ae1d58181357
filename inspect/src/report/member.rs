//! The relations of a family, while they are being predicted.

use access_common::{RelationFile, SpaceMap};
use query::{Error, Relation};
use storage_page::PAGE_SIZE;

use super::{Ages, RelationReport};
use crate::scope::Family;

/// A smaller relation has no map.
const MAPPED_BYTES_MIN: u64 = 1 << 20;

/// A member of the family whose file is open.
pub(super) struct Member<'db> {
    pub relation: Relation<'db>,
    pub file: RelationFile,
    pub is_wanted: bool,
    pub report: RelationReport,
    /// How much larger than predicted a full vacuum may leave it.
    pub margin_bytes: u64,
    /// For an index, the most that it takes after a `REINDEX`.
    pub reindexed_bytes: Option<u64>,
    /// For a heap, what a vacuum that may truncate it would cut off.
    pub tail_bytes: u64,
    /// Whether its `vacuum_truncate` is off.
    pub forbids_truncation: bool,
    /// For a heap, the bytes of dead rows that each horizon holds.
    pub held_bytes: Vec<u64>,
    pub failure: Option<Error>,
}

impl<'db> Member<'db> {
    pub fn open(family: &Family<'db>, relation: Relation<'db>) -> Result<Self, Error> {
        let file: RelationFile = relation.open_main()?;
        // A bad metapage is the forecast's to report.
        let pending_blocks = relation
            .index_method()
            .and_then(|method| method.pending_blocks(&file).ok()?);
        let report: RelationReport = RelationReport {
            name: relation.name(),
            kind: relation.kind(),
            access_method: relation.access_method().cloned(),
            table: family.table.name(),
            size_bytes: file.size_bytes(),
            rebuilt_bytes: None,
            error_percent: None,
            pending_bytes: pending_blocks.map(|blocks| u64::from(blocks) * PAGE_SIZE as u64),
            ages: Ages::of(relation),
            age_holder: None,
            causes: None,
            map: Vec::new(),
            held_bytes: None,
            advice: None,
            rewrite: None,
            obstacle: None,
        };
        Ok(Self {
            relation,
            file,
            is_wanted: family.wants(relation),
            report,
            margin_bytes: 0,
            reindexed_bytes: None,
            tail_bytes: 0,
            forbids_truncation: false,
            held_bytes: Vec::new(),
            failure: None,
        })
    }

    pub fn set_rebuilt_blocks(&mut self, blocks: u64) {
        self.report.rebuilt_bytes = Some(blocks * PAGE_SIZE as u64);
    }

    pub fn set_map(&mut self, map: SpaceMap) {
        if self.report.size_bytes >= MAPPED_BYTES_MIN {
            self.report.map = map.into_stretches();
        }
    }
}

/// A heap and its indexes. A member whose file does not open is left out.
pub(super) struct Branch<'db> {
    pub heap: Option<Member<'db>>,
    pub indexes: Vec<Member<'db>>,
}

impl<'db> Branch<'db> {
    pub fn members(&mut self) -> impl Iterator<Item = &mut Member<'db>> {
        self.heap.iter_mut().chain(&mut self.indexes)
    }
}
