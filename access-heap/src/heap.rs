//! A table's main fork, and what is needed to tell its live tuples from the dead.

use std::sync::Arc;

use access_common::{Error, Fault, RelationFile, TransactionStatus, inspect};
use storage_page::{BlockRange, Page};
use storage_readstream::{BlockReader, ResourceOwner, StreamSettings};

use crate::HeapTuple;
use crate::page::HeapPage;
use crate::visibility::{Fate, Judge};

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
        let mut judge: Judge<'_> = self.judge();
        let mut reader: BlockReader<'_, BlockRange> =
            (self.main).reader(owner, self.main.blocks_from(0), StreamSettings::full_scan);
        while let Some((pin, ())) = reader.next_block()? {
            inspect(&pin, |page: &Page| {
                HeapPage::parse(page)?.for_each_tuple(|_, tuple: HeapTuple<'_>| {
                    match judge.fate(tuple)? {
                        Fate::Live => visit(tuple),
                        _ => Ok(()),
                    }
                })
            })?;
        }
        Ok(())
    }
}
