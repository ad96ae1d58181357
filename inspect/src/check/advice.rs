//! What to do about each kind of damage.

use access_common::check::Code;

/// For a finding in a table, or in no relation.
pub(super) fn general(code: Code) -> &'static str {
    match code {
        Code::MissingFolder => "Create the folder, empty and owned like its neighbours.",
        Code::LostWal => {
            "Put the missing WAL back from an archive, or restore from a backup. pg_resetwal would only hide the loss."
        }
        Code::FuturePage => {
            "Do not start a server: the control file and WAL are older than the data. Find the right ones, or restore from a backup."
        }
        Code::BackupMismatch => "Do not rely on this backup. Use another, and take a new one.",
        Code::DuplicateKey => {
            "With index scans turned off, delete or change all but one of the rows by their ctid. Then REINDEX."
        }
        Code::MissingEntry | Code::StrayEntry | Code::WrongSummary => {
            "Either the index or its table may be the stale one. REINDEX believes the table, and would erase the only trace of \
             rows that it has lost, so first keep a copy of both and compare the table with a backup."
        }
        Code::UnfrozenRow => {
            "VACUUM will fail on it. Restore from a backup, or freeze the rows with heap_force_freeze from pg_surgery."
        }
        Code::TransactionStatus => {
            "Which rows are live cannot be trusted. Restore the cluster from a backup."
        }
        Code::VisibilityMap => {
            "Scans may return deleted rows. Run pg_truncate_visibility_map from pg_visibility on the table, and then VACUUM."
        }
        Code::ToastValue | Code::InvalidValue => {
            "Restore the value from a backup, or replace it with an UPDATE by the row's ctid."
        }
        Code::InvalidEncoding => {
            "A dump of it would not restore. Replace the text with an UPDATE by the row's ctid."
        }
        Code::CatalogReference => {
            "Restore from a backup, or copy what can be read into a new database."
        }
        _ => "Keep a copy of the directory as it is, and restore from a backup.",
    }
}

/// For a finding in an index, which can be built again.
pub(super) fn for_index(code: Code) -> &'static str {
    match code {
        Code::KeyOrder => {
            "REINDEX it, once any duplicates are gone. Until then, searches can miss rows. A changed collation library is the usual cause."
        }
        Code::WrongChecksum
        | Code::InvalidPage
        | Code::LostPage
        | Code::MissingFile
        | Code::DamagedFile => "REINDEX it, once its table is sound.",
        _ => general(code),
    }
}
