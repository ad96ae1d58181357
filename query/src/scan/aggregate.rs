//! Counts and sums, which work on the pages themselves instead of lending rows.

use access_common::Direction;
use access_heap::Cursor;
use storage_page::BlockRange;
use storage_readstream::ResourceOwner;
use types::Sum;

use super::part::Part;
use crate::{Error, Rows, Scan};

impl Scan<'_> {
    /// How many rows it has.
    pub fn count(&self) -> Result<u64, Error> {
        let mut count: u64 = 0;
        if self.limit.is_some() || self.rescue.is_on() {
            let owner: ResourceOwner = self.table.transaction.owner();
            let mut rows: Rows<'_> = self.rows(&owner);
            while rows.next_row()?.is_some() {
                count += 1;
            }
        } else {
            self.fold(
                |_, cursor: Cursor<'_>| cursor.count(),
                |more: u64| count += more,
            )?;
        }
        Ok(count)
    }

    /// The sum of the column at `column` in [`Self::columns`], as the server would print it; `None` if
    /// it has no values. It is exact for integers and `numeric`; floats are added in the rows' order.
    pub fn sum(&self, column: usize) -> Result<Option<String>, Error> {
        let output = &self.outputs[column];
        let refuse = |problem: String| {
            let name: String = self.table.version().quote_identifier(&output.name);
            self.table.refusal(format!("column {name}: {problem}"))
        };
        let new_sum = || {
            Sum::new(&output.value_type)
                .ok_or_else(|| refuse(format!("type {} cannot be summed", output.value_type)))
        };
        let mut total: Sum = new_sum()?;

        if self.limit.is_some() || self.rescue.is_on() || self.direction == Direction::Backward {
            let owner: ResourceOwner = self.table.transaction.owner();
            let mut rows: Rows<'_> = self.rows(&owner);
            while let Some(row) = rows.next_row()? {
                row.datum(column)
                    .map_or(Ok(()), |datum| total.add(datum))
                    .map_err(|error| row.malformed(error))?;
            }
        } else if total.is_exact() {
            let empty: Sum = new_sum()?;
            let sum_cursor = |part: &Part<'_>, cursor: Cursor<'_>| {
                let mut sum: Sum = empty.clone();
                cursor.sum(part.positions[column], &mut sum)?;
                Ok(sum)
            };
            self.fold(sum_cursor, |sum: Sum| total.merge(sum))?;
        } else {
            let owner: ResourceOwner = self.table.transaction.owner();
            for part in &self.parts {
                (part.open(&owner, Direction::Forward)?)
                    .sum(part.positions[column], &mut total)
                    .map_err(|cause| part.failure(cause))?;
                part.require_snapshot()?;
            }
        }
        total
            .to_text()
            .map_err(|overflow| refuse(overflow.to_string()))
    }

    /// Runs `work` on cursors that together cover all rows, in parallel where the plan allows.
    fn fold<T: Send>(
        &self,
        work: impl Fn(&Part<'_>, Cursor<'_>) -> Result<T, access_common::Error> + Sync,
        mut merge: impl FnMut(T),
    ) -> Result<(), Error> {
        for part in &self.parts {
            let result: Result<(), access_common::Error> = if part.is_sequential() {
                let work_on_range = |owner: &ResourceOwner, range: BlockRange| {
                    work(part, part.open_range(owner, range))
                };
                part.main()
                    .collect_ranges(part.blocks(), work_on_range)
                    .map(|results: Vec<T>| results.into_iter().for_each(&mut merge))
            } else {
                let owner: ResourceOwner = self.table.transaction.owner();
                work(part, part.open(&owner, Direction::Forward)?).map(&mut merge)
            };
            result.map_err(|cause| part.failure(cause))?;
            part.require_snapshot()?;
        }
        Ok(())
    }
}
