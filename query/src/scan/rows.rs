//! Rows, lent one at a time.

use access_common::{Direction, VisitError};
use access_heap::{Cursor, Datums};
use catalog::Encoding;
use storage_page::TupleId;
use storage_readstream::ResourceOwner;
use types::{FromValue, MalformedValue, Type, Value};

use super::columns::Output;
use super::part::Part;
use crate::Relation;
use crate::{Error, Remedy, Scan, ValueError, names};

/// A position in a [`Scan`]'s rows. No lock is held between calls, and nothing is allocated per row
/// except to fetch out-of-line values.
pub struct Rows<'a> {
    scan: &'a Scan<'a>,
    owner: &'a ResourceOwner,
    direction: Direction,
    /// The part being read, and its cursor. The last stays here when it ends, to be able to turn round.
    current: Option<(usize, Cursor<'a>)>,
    /// Whether other parts may follow: not for one job's range, nor after an error.
    continues: bool,
    rows_left: u64,
}

impl<'a> Rows<'a> {
    pub(super) fn new(scan: &'a Scan<'a>, owner: &'a ResourceOwner) -> Self {
        Self {
            scan,
            owner,
            direction: scan.direction,
            current: None,
            continues: true,
            rows_left: scan.limit.unwrap_or(u64::MAX),
        }
    }

    /// The rows of one cursor on the part at `position`, and no others.
    pub(super) fn of_cursor(
        scan: &'a Scan<'a>,
        owner: &'a ResourceOwner,
        position: usize,
        cursor: Cursor<'a>,
    ) -> Self {
        Self {
            current: Some((position, cursor)),
            continues: false,
            ..Self::new(scan, owner)
        }
    }

    /// The next row, or `None` at the end. An error is the end too.
    #[inline(always)]
    pub fn next_row(&mut self) -> Result<Option<Row<'_>>, Error> {
        if self.rows_left == 0 {
            return Ok(None);
        }
        let has_row = self
            .current
            .as_mut()
            .is_some_and(|(_, cursor)| cursor.advance_within_page());
        if !has_row && !self.advance().inspect_err(|_| self.rows_left = 0)? {
            return Ok(None);
        }
        self.rows_left -= 1;
        Ok(self.current.as_ref().map(|(position, cursor)| Row {
            outputs: &self.scan.outputs,
            encoding: self.scan.encoding,
            origin: &self.scan.parts[*position],
            row: cursor.row().datums(),
        }))
    }

    /// The next rows, which are one at least and mostly those of a page. A loop over them is quicker than [`Self::next_row`].
    #[inline(always)]
    pub fn next_rows(&mut self) -> Result<Option<impl Iterator<Item = Row<'_>>>, Error> {
        if self.next_row()?.is_none() {
            return Ok(None);
        }
        let (position, cursor) = self.current.as_mut().expect("it has a row");
        let rows = cursor.take_within_page(self.rows_left.try_into().unwrap_or(usize::MAX));
        self.rows_left -= rows.len() as u64 - 1;
        let (outputs, encoding, origin) = (
            &*self.scan.outputs,
            self.scan.encoding,
            &self.scan.parts[*position],
        );
        Ok(Some(rows.map(move |row| Row {
            outputs,
            encoding,
            origin,
            row,
        })))
    }

    #[inline(never)]
    fn advance(&mut self) -> Result<bool, Error> {
        loop {
            if let Some((position, cursor)) = &mut self.current {
                let part = &self.scan.parts[*position];
                let has_row = cursor.advance().map_err(|cause| part.failure(cause))?;
                part.require_snapshot()?;
                if self.scan.rescue.is_on() {
                    self.scan.report_losses(part, cursor, has_row)?;
                }
                if has_row {
                    return Ok(true);
                }
            }
            let Some(next) = self.next_part() else {
                return Ok(false);
            };
            // The old cursor's pins go back to the budget first.
            self.current = None;
            self.current = Some((
                next,
                self.scan.parts[next].open(self.owner, self.direction)?,
            ));
        }
    }

    fn next_part(&self) -> Option<usize> {
        let count: usize = self.scan.parts.len();
        let current: Option<usize> = self.current.as_ref().map(|(position, _)| *position);
        let next: usize = match self.direction {
            Direction::Forward => current.map_or(0, |position| position + 1),
            Direction::Backward => current.unwrap_or(count).checked_sub(1)?,
        };
        (self.continues && next < count).then_some(next)
    }

    /// Turns a sequential scan round, like SQL's `FETCH BACKWARD`: the next row is the one before the
    /// row last returned, or the last one if the end was reached.
    pub fn reverse(&mut self) -> Result<(), Error> {
        if self.scan.rescue.is_on() || !self.scan.parts.iter().all(Part::is_sequential) {
            return Err(self
                .scan
                .table
                .refusal("only a sequential scan can change direction".to_owned()));
        }
        if self.current.is_none()
            && let Some(first) = self.next_part()
        {
            self.current = Some((
                first,
                self.scan.parts[first].open(self.owner, self.direction)?,
            ));
        }
        if let Some((_, cursor)) = &mut self.current {
            cursor.reverse();
        }
        self.direction = self.direction.reversed();
        Ok(())
    }

    /// Starts over, from the end at which the present direction begins.
    pub fn rewind(&mut self) {
        self.rows_left = self.scan.limit.unwrap_or(u64::MAX);
        let is_only_cursor: bool = !self.continues || self.scan.parts.len() == 1;
        if !(is_only_cursor
            && self
                .current
                .as_mut()
                .is_some_and(|(_, cursor)| cursor.rewind()))
        {
            self.current = None;
        }
    }
}

/// One row of a [`Scan`]. Its columns are numbered as in [`Scan::columns`]; asking for one past the last
/// panics.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub(super) outputs: &'a [Output],
    pub(super) encoding: &'a Encoding,
    pub(super) origin: &'a dyn Origin,
    pub(super) row: Datums<'a>,
}

/// Where a row is from, for its errors.
pub(super) trait Origin: Sync {
    fn relation(&self) -> Relation<'_>;
    fn damage(&self, id: TupleId, error: VisitError) -> Error;
}

/// A column of a [`Row`]: its number, or its name as SQL writes it.
pub trait ColumnIndex {
    /// Its number.
    fn position_in(self, row: &Row<'_>) -> Result<usize, Error>;
}

impl ColumnIndex for usize {
    #[inline]
    fn position_in(self, _: &Row<'_>) -> Result<usize, Error> {
        Ok(self)
    }
}

impl ColumnIndex for &str {
    #[inline]
    fn position_in(self, row: &Row<'_>) -> Result<usize, Error> {
        let (name, known) = (
            names::one_column(self)?,
            row.outputs.iter().map(|it| it.name.as_str()),
        );
        known
            .clone()
            .position(|it| names::matches(&name, it))
            .ok_or_else(|| {
                let table = row.origin.relation();
                names::unknown_column(
                    table.version(),
                    &format!("this row of {}", table.name()),
                    &name,
                    known,
                )
            })
    }
}

impl<'a> Row<'a> {
    /// A column as a Rust value, converted as [`FromValue`] describes. For one that may be NULL, ask for
    /// an `Option`. Text is not converted from the database's encoding: [`Self::text`] does that.
    #[inline]
    pub fn get<T: FromValue<'a>>(&self, column: impl ColumnIndex) -> Result<T, Error> {
        let column = column.position_in(self)?;
        // The commonest types each have a call of their own, in which the conversion comes down to nothing.
        let converted = match (&self.outputs[column].value_type, self.datum(column)) {
            (Type::Int4, Some(datum)) if let Ok(bytes) = datum.try_into() => {
                T::from_value(Some(Value::Int4(i32::from_le_bytes(bytes))))
            }
            (Type::Int8, Some(datum)) if let Ok(bytes) = datum.try_into() => {
                T::from_value(Some(Value::Int8(i64::from_le_bytes(bytes))))
            }
            (Type::Text, Some(datum)) => T::from_value(Some(Value::Text(datum))),
            _ => T::from_value(self.value(column)?),
        };
        converted
            .map_err(|problem| ValueError::new(column, &self.outputs[column].name, problem).into())
    }

    #[inline]
    fn value(&self, column: usize) -> Result<Option<Value<'a>>, Error> {
        let decode = |datum: &'a [u8]| self.outputs[column].value_type.decode(datum);
        self.datum(column)
            .map(decode)
            .transpose()
            .map_err(|error| self.malformed(error))
    }

    /// Appends a column as the server would print it, in UTF-8, UTC and ISO style. Returns false,
    /// appending nothing, if it is NULL.
    #[inline(always)]
    pub fn write_text(&self, column: usize, out: &mut Vec<u8>) -> Result<bool, Error> {
        let Some(datum) = self.datum(column) else {
            return Ok(false);
        };
        let start: usize = out.len();
        let written: Result<(), MalformedValue> =
            self.outputs[column].value_type.write_text(datum, out);
        if written.is_ok() && self.encoding.convert_to_utf8(out, start) {
            return Ok(true);
        }
        out.truncate(start);
        Err(written.map_or_else(
            |error| self.malformed(error),
            |()| self.unconvertible(column),
        ))
    }

    /// The same text as a string, or `None` if the column is NULL. Unlike [`Self::write_text`], which
    /// passes a UTF-8 database's bytes on as the server does, this refuses text that is not valid.
    pub fn text(&self, column: usize) -> Result<Option<String>, Error> {
        let mut text: Vec<u8> = Vec::new();
        let is_present: bool = self.write_text(column, &mut text)?;
        is_present
            .then(|| String::from_utf8(text).map_err(|_| self.unconvertible(column)))
            .transpose()
    }

    /// Its address in its table.
    pub fn id(&self) -> TupleId {
        self.row.id
    }

    pub(super) fn require_columns(&self, count: usize) -> Result<(), ValueError> {
        match self.outputs.len() {
            columns if columns == count => Ok(()),
            columns => Err(ValueError::wrong_count(columns, count)),
        }
    }

    /// A column's stored form, or `None` if it is NULL.
    #[inline]
    pub fn datum(&self, column: usize) -> Option<&'a [u8]> {
        self.row.get(column)
    }

    /// An error that says that the row is damaged in this way.
    #[cold]
    pub fn malformed(&self, error: impl Into<VisitError>) -> Error {
        self.origin.damage(self.row.id, error.into())
    }

    /// An error that says that a column's text has no form in UTF-8.
    #[cold]
    pub fn unconvertible(&self, column: usize) -> Error {
        self.origin.relation().refusal(format!(
            "column {} of the row at {} has bytes that cannot be converted from the encoding {} to UTF-8; leave it out of the columns",
            self.origin.relation().version().quote_identifier(&self.outputs[column].name),
            self.row.id,
            self.encoding,
        )).with_remedy(Remedy::LeaveOutColumn)
    }
}
