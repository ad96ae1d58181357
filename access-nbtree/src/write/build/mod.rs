//! Building a tree from a table's rows: sort the entries, and fill pages from left to right.

mod levels;
mod sort_key;

use std::cmp::Ordering;

use access_common::Error;
use access_common::write::{IndexBuilder, IndexValues, SortEntry, Sorter};
use storage_page::TupleId;

use super::key::Columns;
use super::tree::Tree;
use crate::fill::POSTING_BYTES_MAX;
use crate::form::{Posting, view};
use levels::Levels;

pub(super) struct Builder<'a, Compare> {
    tree: Tree<'a>,
    is_unique: bool,
    sorter: Sorter<'a, Compare>,
    scratch: Vec<u8>,
}

impl<'a, Compare: Fn(&[u8], &[u8]) -> Ordering> Builder<'a, Compare> {
    /// `compare` is [`Columns::compare_payloads`], as a closure that the sort can inline.
    pub fn new(tree: Tree<'a>, is_unique: bool, compare: Compare) -> Self {
        Self {
            tree,
            is_unique,
            sorter: Sorter::new(tree.context, compare),
            scratch: Vec::new(),
        }
    }
}

impl<Compare: Fn(&[u8], &[u8]) -> Ordering> IndexBuilder for Builder<'_, Compare> {
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        let entry: SortEntry<'_> =
            (self.tree.columns).sort_entry(values, row, &mut self.scratch)?;
        self.sorter.push(entry)
    }

    fn finish(self: Box<Self>) -> Result<(), Error> {
        let columns: &Columns = self.tree.columns;
        let shares_keys: bool = columns.is_equal_image && !self.is_unique;
        let mut levels: Levels<'_> = Levels::new(self.tree);
        // The entry before, which is held back in case more rows share its key.
        let mut posting: Posting = Posting::default();
        let mut last: Option<(u64, TupleId)> = None;

        self.sorter.finish(|entry: SortEntry<'_>| {
            let mut unpacked: [u8; 16] = [0; 16];
            let key: &[u8] = columns.key_of(entry, &mut unpacked);
            let is_repeat: bool = last.is_some_and(|(prefix, _)| prefix == entry.prefix)
                && match columns.is_equal_image {
                    true => posting.has_key(key),
                    false => columns.compare_payloads(posting.key(), key).is_eq(),
                };
            if is_repeat && last == Some((entry.prefix, entry.row)) {
                return Ok(());
            }
            if is_repeat && self.is_unique && !view(key).0.has_nulls() {
                return Err(Error::DuplicateKey { row: entry.row });
            }
            if !(is_repeat && shares_keys && posting.has_room_for(1, POSTING_BYTES_MAX)) {
                levels.add_entry(&mut posting)?;
                posting.start(key);
            }
            posting.extend(&[entry.row.to_bytes()]);
            last = Some((entry.prefix, entry.row));
            Ok(())
        })?;
        levels.add_entry(&mut posting)?;
        levels.finish()
    }
}
