//! Changing a Millrace database.
//!
//! A [`WriteTransaction`] is a run of consecutive transaction IDs, which commit together. It takes a new
//! one for each *statement* that can fail halfway, and after each snapshot of its own. That is all it
//! needs for two guarantees: a failed statement aborts just its own ID, and a scan does not see what is
//! changed after it began.
//!
//! | Module        | Its job                                                     |
//! |---------------|-------------------------------------------------------------|
//! | `state`       | What outlasts a transaction: counters, and files to remove  |
//! | `transaction` | Commit and rollback                                         |
//! | `statement`   | All or nothing within a transaction; changes to the catalog |
//! | `open_table`  | A table with its indexes, kept in step                      |
//! | `one_row`     | A change to one row, which needs no statement               |
//! | `merges`      | The index entries of a change to many                       |
//! | `autovacuum`  | Vacuum in steps, between transactions                       |
//! | the others    | What users call                                             |

mod alter;
mod autovacuum;
mod backup;
mod batch;
mod definitions;
mod load;
mod merges;
mod new_row;
mod one_row;
mod open_index;
mod open_table;
mod rebuild;
mod savepoint;
mod schema;
mod state;
mod statement;
mod table;
mod transaction;
mod vacuum;
#[cfg(test)]
mod wraparound_tests;

pub use batch::RowBatch;
pub use definitions::{NewIndex, NewTable};
pub use load::Loader;
pub use new_row::{NewRow, ToRow};
pub use savepoint::Savepoint;
pub(crate) use schema::create_built_in;
pub(crate) use state::WriterState;
pub use table::Table;
pub use transaction::WriteTransaction;
pub use vacuum::{Vacuum, Vacuumed};
