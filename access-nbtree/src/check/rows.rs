//! What a B-tree holds for the rows of its table.

use std::sync::Arc;

use access_common::check::{CheckedKey, Fingerprint, RowEntry, RowKeys};
use access_common::write::IndexValues;

/// Each row has an entry with copies of these columns.
pub(crate) struct BtreeKeys(pub Arc<[CheckedKey]>);

impl RowKeys for BtreeKeys {
    fn of_row(&self, values: &IndexValues<'_>) -> RowEntry {
        let add = |print: Fingerprint, (key, &value)| print.with_datum(key, value);
        RowEntry::Key(self.0.iter().zip(values).fold(Fingerprint::default(), add))
    }

    fn of_rows(&self, columns: &[&IndexValues<'_>], prints: &mut [Fingerprint]) -> Option<()> {
        for (key, &values) in self.0.iter().zip(columns) {
            let is_whole = key.is_compared_whole();
            for (print, &value) in prints.iter_mut().zip(values) {
                *print = match value {
                    Some(datum) if is_whole => print.with_image(datum),
                    _ => print.with_datum(key, value),
                };
            }
        }
        Some(())
    }
}
