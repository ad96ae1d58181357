//! Whether the values of live rows decompress, and their text is valid. Nobody reads those of a dropped column.

use access_common::check::{Code, ForkFindings};
use access_heap::check::PlainRows;
use catalog::{Column, Encoding};
use query::Relation;
use storage_page::TupleId;
use types::{Compressed, Length, ToastPointer, Type, Varlena};

use super::keys::Fields;

/// What is wrong with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BadValue {
    Compression,
    Contents,
    Encoding,
}

/// An out-of-line value, and where a live row points to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub pointer: ToastPointer,
    pub row: TupleId,
    pub column: u16,
}

/// What the values of one table must be like.
pub(super) struct ValueRules<'a> {
    columns: &'a [Column],
    /// The columns that have values of variable length, or text.
    checked: Vec<usize>,
    /// For each column, its type if that has text which must be valid.
    text: Vec<Option<&'a Type>>,
    encoding: &'a Encoding,
    toast: Option<u32>,
}

impl<'a> ValueRules<'a> {
    pub fn new(table: Relation<'a>, columns: &'a [Column]) -> Self {
        // The databases that share a catalog each write to it in their own encoding.
        let is_shared = table.path().is_some_and(|path| path.starts_with("global"));
        let text: Vec<_> = columns
            .iter()
            .map(|column| {
                column
                    .decoded_as()
                    .filter(|it| it.holds_text() && !is_shared)
            })
            .collect();
        let is_checked = |&position: &usize| {
            let column = &columns[position];
            text[position].is_some()
                || (column.column_type.is_some()
                    && column.attribute.layout.length == Length::Varlena)
        };
        Self {
            columns,
            checked: (0..columns.len()).filter(is_checked).collect(),
            text,
            encoding: &table.transaction().catalog().database().encoding,
            toast: table.entry().toast.map(|toast| toast.0),
        }
    }

    /// Checks the values that lie in a row, and appends the others to `external`.
    #[inline]
    pub fn check_row(
        &self,
        (row, fields): (TupleId, &Fields<'_>),
        scratch: &mut Vec<u8>,
        external: &mut Vec<Value>,
        findings: &mut ForkFindings,
    ) -> Result<(), &'static str> {
        for &column in &self.checked {
            let verdict = match fields[column] {
                None => continue,
                Some(Varlena::Plain(datum)) => self.check_datum(column, datum),
                Some(Varlena::Compressed(compressed)) => {
                    self.check_compressed(column, compressed, scratch)
                }
                Some(Varlena::External(pointer)) if Some(pointer.toast_relation) == self.toast => {
                    external.push(Value {
                        pointer,
                        row,
                        column: column as u16,
                    });
                    continue;
                }
                Some(Varlena::External(_)) => {
                    return Err("it points into a TOAST table that is not its table's");
                }
            };
            if let Err(problem) = verdict {
                self.note(problem, row, column, findings);
            }
        }
        Ok(())
    }

    /// Whether nothing is wrong with the values of a page's rows.
    pub fn accept_all(&self, rows: &PlainRows<'_>) -> bool {
        let is_sound = |&column: &usize| {
            rows.column(column).is_some_and(|datums| {
                datums
                    .iter()
                    .flatten()
                    .all(|it| self.check_datum(column, it).is_ok())
            })
        };
        self.checked
            .iter()
            .filter(|&&column| self.text[column].is_some())
            .all(is_sound)
    }

    /// Whether there is more to check in a value than that its chunks exist.
    pub fn looks_into(&self, value: Value) -> bool {
        value.pointer.is_compressed() || self.text[usize::from(value.column)].is_some()
    }

    /// Checks an out-of-line value's chunks, put together.
    pub fn check_chunks(
        &self,
        value: Value,
        chunks: &[u8],
        scratch: &mut Vec<u8>,
    ) -> Result<(), BadValue> {
        if !value.pointer.is_compressed() {
            return self.check_datum(value.column.into(), chunks);
        }
        let compressed = Compressed::parse(chunks).map_err(|_| BadValue::Compression)?;
        self.check_compressed(value.column.into(), compressed, scratch)
    }

    fn check_compressed(
        &self,
        column: usize,
        compressed: Compressed<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<(), BadValue> {
        scratch.clear();
        compressed
            .decompress_into(scratch)
            .map_err(|_| BadValue::Compression)?;
        self.check_datum(column, scratch)
    }

    #[inline]
    fn check_datum(&self, column: usize, datum: &[u8]) -> Result<(), BadValue> {
        match self.text[column].map(|it| it.all_text(datum, &|text| self.encoding.accepts(text))) {
            None | Some(Ok(true)) => Ok(()),
            Some(Ok(false)) => Err(BadValue::Encoding),
            Some(Err(_)) => Err(BadValue::Contents),
        }
    }

    #[cold]
    pub fn note(
        &self,
        problem: BadValue,
        row: TupleId,
        column: usize,
        findings: &mut ForkFindings,
    ) {
        let kind = match problem {
            BadValue::Compression => (Code::InvalidValue, "a value that does not decompress"),
            BadValue::Contents => (Code::InvalidValue, "a malformed value"),
            BadValue::Encoding => (
                Code::InvalidEncoding,
                "text that is invalid in the database's encoding",
            ),
        };
        findings.add(kind, row.block, || {
            format!(
                "the live row {row} has {} in column {:?}",
                kind.1, self.columns[column].name
            )
        });
    }
}
