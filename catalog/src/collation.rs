//! Collations: how text compares.

/// One row of `pg_collation`. The one called `default` is described as what it stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Collation {
    /// Its name, unquoted.
    pub name: String,
    /// The library that implements it.
    pub provider: Provider,
    /// That library's name for it.
    pub locale: String,
    /// What the library gave as its version when the collation was made or last refreshed.
    pub version: Option<String>,
    /// What can be said of its order without the library.
    pub order: TextOrder,
}

/// A library that compares text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// The C library.
    Libc,
    /// International Components for Unicode.
    Icu,
    /// PostgreSQL itself.
    Builtin,
}

/// How text compares under a collation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextOrder {
    /// Byte by byte; also for everything that is not text.
    Bytewise,
    /// The C library's `C.UTF-8`: byte by byte since glibc 2.35, and before that only within ASCII. A
    /// directory records no version for it.
    PresumedBytewise {
        /// Whether other collations show that the cluster was made under glibc 2.35 or later.
        has_recent_library: bool,
    },
    /// In a language's order, which only its library knows. Equal text is still equal bytes.
    Linguistic,
    /// So that even equality needs the library, as when case is ignored.
    Nondeterministic,
}

impl TextOrder {
    /// That of a column or a key with this collation, or with none.
    pub fn of(collation: Option<&Collation>) -> Self {
        collation.map_or(Self::Bytewise, |collation| collation.order)
    }
}
