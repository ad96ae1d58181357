//! A table's main fork, and what is needed to tell its live tuples from the dead.

use std::sync::Arc;

use access_common::{Error, Fault, RelationFile, TransactionStatus};
use storage_readstream::ResourceOwner;

use crate::visibility::Judge;
use crate::{Direction, HeapTuple, Scan};

/// A table, TOAST table, materialized view or sequence.
#[derive(Clone, Debug)]
pub struct Heap {
    pub(crate) main: RelationFile,
    status: Arc<dyn TransactionStatus>,
}

impl Heap {
    /// The heap in `main`, whose transactions `status` knows.
    pub fn new(main: RelationFile, status: Arc<dyn TransactionStatus>) -> Self {
        Self { main, status }
    }

    /// The main fork.
    pub fn file(&self) -> &RelationFile {
        &self.main
    }

    pub(crate) fn judge(&self) -> Judge<'_> {
        Judge::new(&*self.status)
    }

    /// Shows every tuple that a query would see to `visit`, in file order, under its page's lock.
    pub fn for_each_visible(
        &self,
        owner: &ResourceOwner,
        mut visit: impl FnMut(HeapTuple<'_>) -> Result<(), Fault>,
    ) -> Result<(), Error> {
        let mut scan: Scan<'_> =
            self.sequential_scan(owner, self.main.blocks_from(0), Direction::Forward);
        while scan.next_page(|_, tuple: HeapTuple<'_>, _| visit(tuple))? {}
        Ok(())
    }
}
