//! Finding one row by its key, and changing it in two steps: whatever could refuse the change, and then the change.

use access_common::FullTransactionId;
use access_common::write::{IndexValues, WriteContext};
use access_heap::Privacy;
use query::ValueError;
use smallvec::SmallVec;
use storage_page::TupleId;
use types::ToValue;

use super::NewRow;
use super::open_index::OpenIndex;
use super::open_table::OpenTable;
use crate::Error;

/// A column's position, and its new datum.
pub(super) type Change<'a> = (usize, Option<&'a [u8]>);
pub(super) type Changes<'a> = [Change<'a>];

impl OpenTable {
    fn primary_key(&self) -> Result<&OpenIndex, Error> {
        (self
            .indexes
            .iter()
            .find(|it| it.definition.is_primary_key()))
        .ok_or_else(|| self.definition.refusal("it has no primary key"))
    }

    /// The live row with this key.
    pub fn find_key(
        &self,
        context: WriteContext<'_>,
        key: &[&dyn ToValue],
    ) -> Result<Option<TupleId>, Error> {
        let index = self.primary_key()?;
        if key.len() != index.columns.len() {
            return Err(ValueError::wrong_count(index.columns.len(), key.len()).into());
        }
        // An index's columns have no identity, which a mere search must not move.
        let mut row = NewRow::new(&index.definition);
        index
            .definition
            .columns
            .iter()
            .zip(key)
            .try_for_each(|(column, value)| row.push(column, value))?;
        self.find(context, &row)
    }

    /// The live row with the primary key of `row`, if that has a whole one.
    pub fn find(
        &self,
        context: WriteContext<'_>,
        row: &NewRow<'_>,
    ) -> Result<Option<TupleId>, Error> {
        let index = self.primary_key()?;
        let datum_of = |&position: &usize| {
            row.datum(position).or_else(|| {
                self.definition.columns[position]
                    .default
                    .as_deref()
                    .map(Some)
            })
        };
        let values: Option<SmallVec<[_; 4]>> = index.columns.iter().map(datum_of).collect();
        values.map_or(Ok(None), |values| index.find_live(context, self, &values))
    }

    /// Fails, changing nothing, if an index would refuse the row's new version.
    pub fn check_changes(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        changes: &Changes<'_>,
        has_same_key: bool,
    ) -> Result<(), Error> {
        let is_affected = |index: &&OpenIndex| {
            index.is_on_any(changes) && !(has_same_key && index.definition.is_primary_key())
        };
        for index in self.indexes.iter().filter(is_affected) {
            self.with_key(context, old, index, |old_values| {
                let new_value = |(&position, &old)| {
                    changes
                        .iter()
                        .find(|it| it.0 == position)
                        .map_or(old, |it| it.1)
                };
                let values: SmallVec<[_; 4]> = index
                    .columns
                    .iter()
                    .zip(old_values)
                    .map(new_value)
                    .collect();
                index
                    .entries
                    .check_size(&values)
                    .map_err(|cause| index.definition.failure(cause))?;
                match index.find_live(context, self, &values)? {
                    Some(other) if other != old => Err(index.duplicate(&values)),
                    _ => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    /// A version that nobody else can see leaves nothing behind, so a row can change any number of times at one cost.
    pub fn update_checked(
        &self,
        context: WriteContext<'_>,
        old: TupleId,
        changes: &Changes<'_>,
        private_from: FullTransactionId,
    ) -> Result<(), Error> {
        let privacy = self.privacy(context, old, private_from)?;
        let old_keys = self.private_keys(context, old, privacy, changes)?;
        let Some(row) = self.replace(context, old, changes, privacy)? else {
            return Ok(());
        };
        for (position, index) in self.indexes.iter().enumerate() {
            match old_keys.get(position) {
                Some(Some(key)) => index.remove(
                    context,
                    &Vec::from_iter(key.iter().map(Option::as_deref)),
                    old,
                )?,
                Some(None) => self.with_key(context, row, index, |values| {
                    index.remove(context, values, old)
                })?,
                None => {}
            }
            self.with_key(context, row, index, |values| {
                index.add(context, values, row)
            })?;
        }
        Ok(())
    }

    /// For a row whose entries are its own: its key in each index, or `None` where `changes` leave that as it is.
    fn private_keys(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        privacy: Privacy,
        changes: &Changes<'_>,
    ) -> Result<Vec<Option<OwnedKey>>, Error> {
        let copy =
            |values: &IndexValues<'_>| Ok(values.iter().map(|it| it.map(<[u8]>::to_vec)).collect());
        (self.indexes.iter().filter(|_| privacy == Privacy::Whole))
            .map(|index| {
                index
                    .is_on_any(changes)
                    .then(|| self.with_key(context, row, index, copy))
                    .transpose()
            })
            .collect()
    }

    pub fn delete_one(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        private_from: FullTransactionId,
    ) -> Result<(), Error> {
        if !self.indexes.is_empty() && self.privacy(context, row, private_from)? == Privacy::Whole {
            (self.indexes.iter()).try_for_each(|index| {
                self.with_key(context, row, index, |values| {
                    index.remove(context, values, row)
                })
            })?;
        }
        self.delete(context, &[row])
    }

    fn privacy(
        &self,
        context: WriteContext<'_>,
        row: TupleId,
        private_from: FullTransactionId,
    ) -> Result<Privacy, Error> {
        self.rows
            .heap()
            .privacy(context, row, private_from)
            .map_err(|cause| self.failure(cause))
    }
}

type OwnedKey = Vec<Option<Vec<u8>>>;
