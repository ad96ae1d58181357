//! Adding many entries in key order, so that each leaf is read, changed and logged about once.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use access_common::write::{
    Draft, FreeSpaceMap, IndexMerger, IndexValues, IsLive, Sorter, WriteContext,
};
use access_common::{Error, RelationFile, revise};
use storage_page::{Page, PageError, TupleId};

use super::insert::add;
use super::key::{Columns, Key};
use super::tree::{Hints, Tree};
use crate::form::view;
use crate::page::Node;

pub(super) struct Merger<'a, Compare> {
    pub context: WriteContext<'a>,
    pub file: RelationFile,
    pub free_space: FreeSpaceMap,
    pub columns: Arc<Columns>,
    pub is_unique: bool,
    pub sorter: Sorter<'a, Compare>,
    pub scratch: Vec<u8>,
}

impl<Compare> fmt::Debug for Merger<'_, Compare> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Merger").finish_non_exhaustive()
    }
}

impl<Compare: Fn(&[u8], &[u8]) -> Ordering> IndexMerger for Merger<'_, Compare> {
    fn add(&mut self, values: &IndexValues<'_>, row: TupleId) -> Result<(), Error> {
        self.sorter
            .push(self.columns.sort_entry(values, row, &mut self.scratch)?)
    }

    fn finish(self: Box<Self>, is_live: Option<IsLive<'_>>) -> Result<(), Error> {
        let Self {
            context,
            file,
            free_space,
            columns,
            is_unique,
            sorter,
            scratch: mut entry,
        } = *self;
        let tree = Tree {
            file: &file,
            free_space: &free_space,
            columns: &columns,
            hints: &Hints::default(),
            context,
        };
        let (mut leaf, mut previous) = (
            OpenLeaf {
                tree,
                draft: None,
                is_changed: false,
            },
            Vec::new(),
        );
        sorter.finish(|sorted| {
            let (mut unpacked, row) = ([0; 16], sorted.row);
            let values = columns
                .values(view(columns.key_of(sorted, &mut unpacked)))
                .expect("it was formed here");
            columns.form_entry(&values, row, &mut entry)?;
            let must_differ = is_unique && !values.contains(&None);
            if must_differ
                && !previous.is_empty()
                && columns.compare_payloads(&previous, &entry).is_eq()
            {
                return Err(Error::DuplicateKey { row });
            }
            previous.clone_from(&entry);
            let is_live = is_live.filter(|_| must_differ);
            if leaf.try_add(&values, row, &mut entry, is_live.is_some())? {
                return Ok(());
            }
            leaf.close()?;
            if let Some(is_live) = is_live {
                let mut others = Vec::new();
                tree.find_rows(&values, &mut others)?;
                for other in others {
                    if is_live(other)? {
                        return Err(Error::DuplicateKey { row });
                    }
                }
            }
            tree.insert(&values, row)
        })?;
        leaf.close()
    }
}

/// The leaf that took the latest entry.
struct OpenLeaf<'a> {
    tree: Tree<'a>,
    draft: Option<Draft<'a>>,
    is_changed: bool,
}

impl OpenLeaf<'_> {
    /// Adds an entry that follows those before. Not if its leaf is full, nor if it `must_differ` from the others and may not.
    fn try_add(
        &mut self,
        values: &IndexValues<'_>,
        row: TupleId,
        entry: &mut [u8],
        must_differ: bool,
    ) -> Result<bool, Error> {
        let (tree, key) = (
            self.tree,
            Key {
                values,
                row: Some(row),
            },
        );
        let ends_before = |page: &Page| -> Result<bool, PageError> {
            Node::parse(page)?
                .high_key()?
                .map_or(Ok(false), |it| Ok(tree.columns.compare(it, key)?.is_lt()))
        };
        if let Some(draft) = &self.draft
            && ends_before(draft).map_err(|error| draft.damage(error))?
        {
            self.close()?;
        }
        if self.draft.is_none() {
            self.draft = tree
                .descend(key)?
                .map(|path| tree.edit(path.leaf))
                .transpose()?;
        }
        let Some(draft) = self
            .draft
            .as_mut()
            .filter(|it| it.has_room_for(entry.len()))
        else {
            return Ok(false);
        };
        let is_added = revise(draft, |page| {
            let Some(place) = tree.find_place(page, values, row)? else {
                return Ok(true);
            };
            let node = Node::parse(page)?;
            // What lies before a leaf's first entry is on another page. After its last comes its high key.
            let is_first = place.index == node.first_entry();
            let before = (!is_first)
                .then(|| node.tuple(place.index - 1))
                .transpose()?;
            let after = if place.index < node.entries().end {
                Some(node.tuple(place.index)?)
            } else {
                node.high_key()?
            };
            for neighbour in before.into_iter().chain(after).filter(|_| must_differ) {
                if tree.columns.compare_values(neighbour, values)?.is_eq() {
                    return Ok(false);
                }
            }
            if must_differ && is_first {
                return Ok(false);
            }
            add(page, place, entry, row)?;
            Ok(true)
        })?;
        self.is_changed |= is_added;
        Ok(is_added)
    }

    fn close(&mut self) -> Result<(), Error> {
        match self
            .draft
            .take()
            .filter(|_| std::mem::take(&mut self.is_changed))
        {
            Some(draft) => Ok(self.tree.context.writer.apply([draft])?),
            None => Ok(()),
        }
    }
}
