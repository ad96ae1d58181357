//! Backups that the real programs have made, against the clusters that are restored from them.

#![allow(clippy::unwrap_used)]

mod incremental;
mod manifest;
mod object_store;
mod pgbackrest;
mod support;
mod tars;
