//! CSV as people save it, into a table.
//!
//! A file is read in one way or refused: nothing that could mean two things is guessed at. The
//! stages are [`input`] (bytes to text), [`record`] (text to fields), [`header`] (fields to
//! columns) and [`spelling`] (a field to its type's usual text), which [`rows`] joins.
//!
//! One thread parses rows into batches while the caller's stores them, in file order. More would
//! not help, as storing is the slower of the two. A few batches go round between them, so memory
//! follows the longest row and not the file.

mod dates;
mod error;
mod header;
mod input;
mod numbers;
mod options;
mod record;
mod rows;
mod spelling;

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use engine::{Loader, RowBatch, Table};

pub use error::{HeaderProblem, LoadError, SyntaxProblem, ValueProblem};
pub use options::{CsvOptions, DateOrder, DecimalMark, EmptyRows, parse_delimiter};
pub use rows::CsvReader;

/// Small enough to be stored while it is still in the processor's cache.
const BATCH_BYTES: usize = 256 << 10;
const BATCH_ROWS_MAX: usize = 8192;
/// Enough for either thread to ride out a pause of the other.
const BATCHES: usize = 8;

/// Rows on their way to the table, with the line on which each starts.
#[derive(Clone)]
struct Batch {
    rows: RowBatch,
    lines: Vec<u64>,
}

impl Batch {
    /// A batch with a huge row is stored before another is filled, and its memory is not kept.
    fn is_huge(&self) -> bool {
        self.rows.size_bytes() > 16 * BATCH_BYTES
    }
}

/// Appends the reader's rows to `table`, whose columns it must have been opened with, and returns how many there
/// were. With more than one job, another thread parses them.
pub fn load(table: &Table<'_>, rows: &mut CsvReader, jobs: NonZeroUsize) -> Result<u64, LoadError> {
    let mut batch: Batch = Batch {
        rows: table.batch(),
        lines: Vec::new(),
    };
    batch.rows.omit(&rows.absent_columns());

    let mut loader: Loader<'_> = table.loader()?;
    // Each row that does not start on the line after the row before, by its number.
    let (mut jumps, mut count) = (Vec::<(u64, u64)>::new(), 0);
    let mut store = |batch: &Batch| {
        for &line in &batch.lines {
            if jumps
                .last()
                .is_none_or(|(row, start)| start + (count - row) != line)
            {
                jumps.push((count, line));
            }
            count += 1;
        }
        loader.append(&batch.rows).map_err(|source: engine::Error| {
            match source.row().and_then(|row| batch.lines.get(row)) {
                Some(&line) => LoadError::Row { line, source },
                None => source.into(),
            }
        })
    };
    if jobs.get() == 1 {
        while fill(&mut batch, rows)? {
            store(&batch)?;
        }
    } else {
        parse_ahead(rows, &batch, store)?;
    }
    loader.finish().map_err(|source| {
        let line_of = |row: u64| {
            jumps
                .iter()
                .rfind(|it| it.0 <= row)
                .map(|(first, line)| line + (row - first))
        };
        match source.row().and_then(|row| line_of(row as u64)) {
            Some(line) => LoadError::Row { line, source },
            None => source.into(),
        }
    })
}

/// Replaces the batch's rows with the next ones, and says whether there were any.
fn fill(batch: &mut Batch, rows: &mut CsvReader) -> Result<bool, LoadError> {
    batch.rows.clear();
    batch.lines.clear();
    while batch.rows.size_bytes() < BATCH_BYTES
        && batch.lines.len() < BATCH_ROWS_MAX
        && rows.advance()?
    {
        while let Err(error) = batch.rows.push(rows.values()) {
            rows.reconsider(error.column, error.to_string())?;
        }
        batch.lines.push(rows.line());
    }
    Ok(!batch.lines.is_empty())
}

/// Fills copies of `empty` on another thread, and stores them on this one.
fn parse_ahead(
    rows: &mut CsvReader,
    empty: &Batch,
    mut store: impl FnMut(&Batch) -> Result<(), LoadError>,
) -> Result<(), LoadError> {
    thread::scope(|scope| {
        // Whichever side stops drops its ends of these, which stops the other.
        let (send_full, full): (Sender<Batch>, Receiver<Batch>) = mpsc::channel();
        let (send_spare, spare): (Sender<Batch>, Receiver<Batch>) = mpsc::channel();
        let mut idle: Vec<Batch> = vec![empty.clone(); BATCHES];
        let parser = scope.spawn(move || {
            while let Some(mut batch) = idle.pop().or_else(|| spare.recv().ok())
                && fill(&mut batch, rows)?
            {
                let is_huge: bool = batch.is_huge();
                if send_full.send(batch).is_err() {
                    break;
                }
                if is_huge {
                    idle.extend(spare.iter().take(BATCHES - idle.len()));
                }
            }
            Ok(())
        });
        for batch in full {
            store(&batch)?;
            let _ = send_spare.send(if batch.is_huge() {
                empty.clone()
            } else {
                batch
            });
        }
        parser
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
