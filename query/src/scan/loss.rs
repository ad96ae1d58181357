//! What a scan of deleted or damaged rows could not read.

use std::fmt;

use access_heap::{Cursor, Lost};
use storage_page::PageError;

use super::part::Part;
use crate::{Error, Scan};

/// A page, a row or a value that a scan has gone without. It displays as a sentence.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loss {
    /// What is lost.
    pub lost: Lost,
    /// Why. `None` for a deleted row's value whose chunks have been removed, which is no damage.
    pub cause: Option<Error>,
    table: String,
    column: String,
}

impl fmt::Display for Loss {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { table, column, .. } = self;
        match self.lost {
            Lost::Page(block) => write!(
                formatter,
                "the rows in block {} of {table} are lost",
                block.0
            ),
            Lost::Row(id) => write!(formatter, "the row at {id} of {table} is lost"),
            Lost::Value(id, _) => write!(
                formatter,
                "column {column} of the row at {id} of {table} is lost, and reads as NULL"
            ),
        }?;
        match &self.cause {
            Some(cause) => write!(formatter, ": {cause}"),
            None => formatter.write_str(": its chunks were removed after the row was deleted"),
        }
    }
}

/// Told of each [`Loss`], on the thread that meets it.
#[derive(Clone, Copy)]
pub struct OnLoss<'a>(pub &'a (dyn Fn(Loss) + Sync));

impl fmt::Debug for OnLoss<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("OnLoss")
    }
}

impl<'db> Scan<'db> {
    /// Has `on_loss` told of what a scan that [salvages](crate::Query::salvage) or reads
    /// [deleted](crate::Query::deleted) rows goes without. Otherwise the first loss is an error.
    #[must_use]
    pub fn reporting(self, on_loss: OnLoss<'db>) -> Self {
        Self {
            on_loss: Some(on_loss),
            ..self
        }
    }

    /// Reports what `cursor` has lost. In salvage that includes the values of its row, if it `has_row`, that do not print.
    #[inline(never)]
    pub(super) fn report_losses(
        &self,
        part: &Part<'_>,
        cursor: &mut Cursor<'_>,
        has_row: bool,
    ) -> Result<(), Error> {
        let (mut losses, mut text) = (cursor.take_losses(), Vec::new());
        for (place, output) in self
            .outputs
            .iter()
            .enumerate()
            .filter(|_| has_row && self.rescue.salvages)
        {
            let (id, Some(datum)) = (cursor.row().tuple_id(), cursor.row().datum(place)) else {
                continue;
            };
            text.clear();
            let problem = match output.value_type.write_text(datum, &mut text) {
                Err(error) => error.into(),
                Ok(())
                    if self.encoding.convert_to_utf8(&mut text, 0)
                        && !text.contains(&0)
                        && str::from_utf8(&text).is_ok() =>
                {
                    continue;
                }
                Ok(()) => PageError::Content("its text is invalid in the database's encoding"),
            };
            losses.push((Lost::Value(id, place), part.table.damage(id, problem)));
            cursor.forget(place);
        }
        for (lost, cause) in losses {
            let column = match lost {
                Lost::Value(_, place) => part
                    .relation
                    .version()
                    .quote_identifier(&self.outputs[place].name),
                _ => String::new(),
            };
            let is_expected = self.rescue.is_of_deleted && access_heap::is_missing_chunks(&cause);
            let cause = (!is_expected).then(|| part.failure(cause));
            let loss = Loss {
                lost,
                cause,
                table: part.relation.name(),
                column,
            };
            match (self.on_loss, loss) {
                (Some(on_loss), loss) if is_expected || self.rescue.salvages => on_loss.0(loss),
                (
                    _,
                    Loss {
                        cause: Some(cause), ..
                    },
                ) => return Err(cause),
                (_, loss) => return Err(part.relation.refusal(loss.to_string())),
            }
        }
        Ok(())
    }
}
