//! Finds the live rows that have the same key, by sorting the keys of all. That trusts nothing in the index, and is
//! needed only where the index leaves a doubt.

use std::cmp::Ordering;

use access_common::Error;
use access_common::check::{CheckedKey, Fingerprint, ForkFindings, KeyOrder};
use access_common::write::{IndexValues, SortEntry, Sorter};
use access_heap::check::LiveRow;
use storage_page::{BlockNumber, TupleId};
use storage_readstream::StorageSettings;
use types::Type;

use super::entries::DUPLICATE;
use super::keys::{Keyed, Keys};
use super::table::Table;

/// A longer value is cut to this length, and its fingerprint added. The 32 values of a key then fit a sort's entry.
const VALUE_BYTES_MAX: usize = 2000;
const NULL_LENGTH: u16 = u16::MAX;

const SHOWN_ROWS_MAX: usize = 5;
const SHOWN_CHARACTERS_MAX: usize = 100;

/// One finding for each key that several rows have.
pub(super) fn find(
    table: &Table<'_>,
    keys: &Keys<'_>,
    memory_bytes: usize,
) -> Result<ForkFindings, Error> {
    let orders: Vec<_> = keys.proper().iter().map(equality_of).collect();
    let compare = |left: &[u8], right: &[u8]| {
        let mut by_column =
            unpack(left)
                .zip(unpack(right))
                .zip(&orders)
                .map(|((left, right), order)| match (left, right, order) {
                    (Some(left), Some(right), Some(order))
                        if left.len().max(right.len()) <= VALUE_BYTES_MAX =>
                    {
                        order
                            .compare(left, right)
                            .unwrap_or_else(|_| left.cmp(right))
                    }
                    _ => (left.map(<[u8]>::len), left).cmp(&(right.map(<[u8]>::len), right)),
                });
        by_column.find(|it| it.is_ne()).unwrap_or(Ordering::Equal)
    };
    let (files, folder) = (StorageSettings::default().file_system, std::env::temp_dir());
    let (mut sorter, mut pushed) = (
        Sorter::in_folder(files.writer(), &folder, memory_bytes, compare),
        Ok(()),
    );
    let key_of = |block, row: LiveRow<'_>| match keys
        .of_row(row.fields, |values| pack(keys.proper(), values))
    {
        Keyed::Known(packed) => Some((
            packed?,
            TupleId {
                block,
                item: row.item,
            },
        )),
        _ => None,
    };
    table.for_each_page(table.heap.file().blocks_from(0), key_of, |rows| {
        if pushed.is_ok() {
            pushed = rows.iter().try_for_each(|&((prefix, ref payload), row)| {
                sorter.push(SortEntry {
                    prefix,
                    payload,
                    row,
                })
            });
        }
    });
    pushed?;

    let mut findings = ForkFindings::default();
    let mut close = |group: &Group| {
        if group.count > 1 {
            findings.add(DUPLICATE, BlockNumber::INVALID, || {
                group.describe(table, keys)
            });
        }
    };
    let mut group = Group::default();
    sorter.finish(|entry| {
        if group.count == 0
            || entry.prefix != group.prefix
            || compare(entry.payload, &group.key).is_ne()
        {
            close(&group);
            (group.prefix, group.count) = (entry.prefix, 0);
            entry.payload.clone_into(&mut group.key);
            group.rows.clear();
        }
        group
            .rows
            .extend((group.count < SHOWN_ROWS_MAX).then_some(entry.row));
        group.count += 1;
        Ok(())
    })?;
    close(&group);
    Ok(findings)
}

/// The type whose equal values are one key, if equal bytes are not all that we know.
fn equality_of(key: &CheckedKey) -> Option<&Type> {
    match &key.order {
        // Under a deterministic collation, the bytes decide as well and much faster.
        Some(KeyOrder::Of(order)) => key
            .value_type
            .as_ref()
            .filter(|_| key.column.is_deterministic)
            .or(Some(order)),
        _ => None,
    }
}

/// A key's hash and its values, each after its length. `None` if a NULL makes it differ from every other.
fn pack(keys: &[CheckedKey], values: &IndexValues<'_>) -> Option<(u64, Vec<u8>)> {
    let (mut print, mut packed) = (Fingerprint::default(), Vec::new());
    for (key, value) in keys.iter().zip(values) {
        let Some(datum) = *value else {
            packed.extend(key.has_equal_nulls.then_some(NULL_LENGTH)?.to_le_bytes());
            continue;
        };
        let hash = key.hashed_as().and_then(|it| it.hash(datum).ok()?);
        print = print.with(hash.unwrap_or(0).into());
        let (kept, rest) = datum.split_at(datum.len().min(VALUE_BYTES_MAX));
        let rest =
            (!rest.is_empty()).then(|| Fingerprint::default().with_bytes(rest).0.to_le_bytes());
        packed.extend(((kept.len() + rest.map_or(0, |it| it.len())) as u16).to_le_bytes());
        packed.extend(kept.iter().chain(rest.iter().flatten()));
    }
    Some((print.0, packed))
}

fn unpack(mut packed: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(
        move || match u16::from_le_bytes(packed.split_off(..2)?.try_into().ok()?) {
            NULL_LENGTH => Some(None),
            length => Some(packed.split_off(..length.into())),
        },
    )
}

/// The rows that have one key.
#[derive(Default)]
struct Group {
    prefix: u64,
    key: Vec<u8>,
    /// The first few.
    rows: Vec<TupleId>,
    count: usize,
}

impl Group {
    fn describe(&self, table: &Table<'_>, keys: &Keys<'_>) -> String {
        let column = |position: Option<usize>| table.columns.get(position?);
        let names: Vec<_> = keys
            .definition
            .keys
            .iter()
            .map(|key| column(key.table_column).map_or("expression", |it| &it.name))
            .collect();
        let encoding = &table.relation.transaction().catalog().database().encoding;
        let spell = |(key, value): (&CheckedKey, Option<&[u8]>)| {
            let (Some(datum), mut text) = (value, Vec::new()) else {
                return "null".to_owned();
            };
            if key
                .value_type
                .as_ref()
                .is_none_or(|it| it.write_text(datum, &mut text).is_err())
            {
                text = datum.escape_ascii().collect();
            }
            let text = encoding.decode_name(&text);
            text.char_indices()
                .nth(SHOWN_CHARACTERS_MAX)
                .map_or_else(|| text.clone(), |(end, _)| format!("{}...", &text[..end]))
        };
        let values: Vec<_> = keys
            .proper()
            .iter()
            .zip(unpack(&self.key))
            .map(spell)
            .collect();
        let mut rows: Vec<_> = self.rows.iter().map(ToString::to_string).collect();
        rows.extend((self.count > rows.len()).then(|| "...".to_owned()));
        let (names, values, rows) = (names.join(", "), values.join(", "), rows.join(", "));
        format!(
            "{} live rows of {} have the key ({names})=({values}): {rows}",
            self.count,
            table.relation.name()
        )
    }
}
