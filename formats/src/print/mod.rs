//! Printing a scan's rows as they come, in memory that does not grow with the table.

mod copy_text;
mod csv;
mod json;

use std::io;

use engine::{Emit, Row, Rows, Scan};
use parking_lot::Mutex;

pub use copy_text::print_copy_text;
pub use csv::print_csv;
pub use json::print_json;

/// Jobs hand over their text in pieces of about this size.
const CHUNK_BYTES: usize = 256 << 10;
const CHUNK_CAPACITY: usize = CHUNK_BYTES + CHUNK_BYTES / 8;

/// Why not all rows were printed.
#[derive(Debug, thiserror::Error)]
pub enum PrintError {
    /// A row could not be read.
    #[error(transparent)]
    Scan(#[from] engine::Error),
    /// The output could not be written.
    #[error(transparent)]
    Output(#[from] io::Error),
}

/// Runs `write_row` on every row, in parallel where possible, and gives the text to `print` in order.
fn stream(
    scan: &Scan<'_>,
    write_row: impl Fn(&Row<'_>, &mut Vec<u8>) -> Result<(), engine::Error> + Sync,
    mut print: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), PrintError> {
    // The allocator would give a printed chunk's memory back to the kernel, and get it again page by page.
    let printed = Mutex::new(Vec::new());
    let new_chunk = || {
        printed
            .lock()
            .pop()
            .unwrap_or_else(|| Vec::with_capacity(CHUNK_CAPACITY))
    };
    let work = |rows: &mut Rows<'_>, emit: Emit<'_, Vec<u8>>| {
        let mut chunk = new_chunk();
        // The rows before a bad one are still printed, whole.
        let mut whole_rows_end: usize = 0;
        let mut write_all = || {
            while let Some(some_rows) = rows.next_rows()? {
                for row in some_rows {
                    write_row(&row, &mut chunk)?;
                    if chunk.len() >= CHUNK_BYTES {
                        if !emit(std::mem::take(&mut chunk)) {
                            return Ok(());
                        }
                        chunk = new_chunk();
                    }
                    whole_rows_end = chunk.len();
                }
            }
            Ok(())
        };
        let result: Result<(), engine::Error> = write_all();
        chunk.truncate(whole_rows_end);
        if !chunk.is_empty() {
            emit(chunk);
        }
        result
    };
    scan.map_rows(work, |mut chunk: Vec<u8>| {
        print(&chunk)?;
        chunk.clear();
        if chunk.capacity() <= 2 * CHUNK_CAPACITY {
            printed.lock().push(chunk);
        }
        Ok(())
    })
}
