//! One B-tree that is being checked.

use std::sync::atomic::AtomicBool;

use access_common::RelationFile;
use access_common::check::CheckedKey;

use super::plain::PlainEntries;
use crate::page::Metadata;

/// No tree that fits a file is as high.
pub(super) const LEVEL_MAX: u32 = 64;

/// The check of one B-tree.
#[derive(Debug)]
pub(crate) struct BtreeCheck<'a> {
    pub(super) file: &'a RelationFile,
    pub(super) keys: &'a [CheckedKey],
    pub(super) included: &'a [CheckedKey],
    /// `None` if the metapage is bad, which shows when its turn comes.
    pub(super) metadata: Option<Metadata>,
    pub(super) plain: Option<PlainEntries<'a>>,
    pub(super) has_unknown_order: AtomicBool,
}
