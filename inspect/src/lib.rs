//! Two questions about a whole database, PostgreSQL's or Millrace's: what would a rebuild give back, and
//! are its files whole?
//!
//! ```
//! use engine::{Comparison, Condition, Database, Options, Query};
//! use inspect::Scope;
//!
//! # let folder = tempfile::tempdir()?;
//! let database = Database::create(folder.path(), Options::default())?;
//! let transaction = database.begin_write()?;
//! let orders = transaction.create_table("orders", "id int4")?;
//! (0..10_000).try_for_each(|id: i32| orders.insert(&[&id]).map(drop))?;
//! orders.delete(&Query::new().filter(Condition::compare("id", Comparison::Less, 9000)))?;
//! transaction.commit()?;
//!
//! let report = inspect::report(&database.begin_read(), Scope::Database);
//! assert_eq!(report.tables[0].name, "public.orders");
//! assert_eq!(report.tables[0].reclaimable_bytes(), 40 * 8192);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod definitions;
mod report;
mod scope;
mod workers;

pub use catalog::OrphanFile;
pub use check::{
    BackupCheck, ChangedCollation, Check, Code, Finding, Gap, GapKind, Omission, check,
    check_backup, check_unopened, check_unopened_backup,
};
pub use report::quoting::is_unprintable;
pub use report::{
    Advice, AdviceKind, Ages, Causes, Holder, Obstacle, RelationReport, Report, ReportOptions,
    Stretch, TableReport, Warning, Wraparound, report, report_with,
};
pub use scope::Scope;
