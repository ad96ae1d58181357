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
    /// How many transactions, and how many multixacts, have begun since those up to which it is frozen.
    pub ages: Option<(u32, u32)>,
    /// Its default tablespace.
    pub tablespace: Oid,
    /// The server whose keywords and reports apply.
    pub version: Version,
    /// The directory that its relations' paths start from.
    pub directory: PathBuf,
}

/// How far what is read from a directory can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DirectoryState {
    /// It is at rest, and reads as a server would find it after recovery.
    Consistent,
    /// A server is running on these very files. They read as of the moment when they were opened, apart from each
    /// relation's [`Drift`].
    Running,
    /// It needs WAL which it lacks. Changes may be missing, and pages torn.
    Unrecovered,
    /// A server has been started on it since it was opened.
    Disturbed,
}

impl DirectoryState {
    /// Whether answers are as good as a server's own.
    pub fn is_exact(self) -> bool {
        matches!(self, Self::Consistent | Self::Running)
    }
}

/// How far what has been read of a relation departs from the moment of a running server that is being read. A page
/// that the server has written over cannot always be had as it was.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Drift {
    /// Not at all.
    #[default]
    None,
    /// Some pages are later, but give that moment's rows.
    Pages,
    /// Some pages may give other rows.
    Rows,
    /// The relation has been dropped or rewritten.
    Gone,
}
