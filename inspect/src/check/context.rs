//! What the checks of all relations share.

use storage_page::LogPosition;

use super::collector::Setting;
use crate::definitions::Definitions;

/// What the checks of all relations share.
pub(super) struct Context<'a> {
    pub setting: Setting<'a>,
    pub definitions: Option<&'a Definitions>,
    pub is_postgres: bool,
    /// No logged page may be newer.
    pub log_end: Option<LogPosition>,
    /// What one summary, or one plan of a B-tree, or one sort, may take. A table has up to four at once.
    pub memory_bytes: usize,
}
