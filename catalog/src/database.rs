//! A database, and the state of the directory that it is in.

use std::path::PathBuf;

use crate::{Encoding, Oid, Version};

/// One database.
#[derive(Clone, Debug)]
pub struct DatabaseEntry {
    /// Its OID.
    pub oid: Oid,
    /// Its name.
    pub name: String,
    /// The same, as the bytes that a client has to send.
    pub stored_name: Vec<u8>,
    /// How it stores text.
    pub encoding: Encoding,
    /// Whether it is marked as a template.
    pub is_template: bool,
    /// Whether a server lets anyone connect to it.
    pub allows_connections: bool,
    /// Its default tablespace.
    pub tablespace: Oid,
    /// The server whose keywords and reports apply.
    pub version: Version,
    /// The directory that its relations' paths start from.
    pub directory: PathBuf,
}

/// How far a directory's files can be trusted to hold everything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DirectoryState {
    /// The server shut down cleanly, so the files hold everything.
    Consistent,
    /// A server is running on these very files. Its latest changes may be only in memory and WAL.
    Running,
    /// A crashed cluster, a snapshot, a base backup or a stopped standby. Changes may be only in
    /// WAL, and pages may be torn.
    Unrecovered,
    /// It has a `postmaster.pid` whose server cannot be seen. That has crashed, or runs in another
    /// container or on another host.
    NotShutDown,
}
