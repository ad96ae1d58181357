//! Collations, as far as they decide what can be done with text without them.

use hashbrown::HashMap;

use super::{Cell, NamedRows};
use crate::catalog::{CatalogId, PG_DATABASE};
use crate::{Error, Oid};

const PG_COLLATION: CatalogId = CatalogId(Oid(3456), "pg_collation");

/// The first glibc whose `C.UTF-8` sorts by code point throughout.
const RECENT_GLIBC: (u32, u32) = (2, 35);

/// How a column's or an index's text compares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Collation {
    /// Byte by byte; also for everything that is not text.
    Bytewise,
    /// The C library's `C.UTF-8`: byte by byte since glibc 2.35, and before that only within ASCII. A
    /// directory records no version for it.
    PresumedBytewise {
        /// Whether other collations show that the cluster was made under glibc 2.35 or later.
        has_recent_library: bool,
    },
    /// In a language's order, which only its library knows. Equal text is still equal bytes.
    Linguistic(String),
    /// So that even equality needs the library, as when case is ignored.
    Nondeterministic(String),
}

/// Every collation by its OID, and 0 for none.
pub(super) fn read_all(rows: &NamedRows<'_>) -> Result<HashMap<Oid, Collation>, Error> {
    let mut default: Collation = Collation::Linguistic("default".to_owned());
    rows.read(
        PG_DATABASE,
        ["oid", "datlocprovider", "datcollate"],
        &[],
        |[oid, provider, locale]| {
            // Before version 15 the C library was the only provider.
            let provider: u8 = provider.byte().unwrap_or(b'c');
            if oid.oid()? == rows.catalog.database.oid {
                if let Some(collation) = by_bytes(provider, locale) {
                    default = collation;
                } else if provider == b'c' {
                    default = Collation::Linguistic(rows.decode_name(locale));
                }
            }
            Ok(())
        },
    )?;

    let mut collations: HashMap<Oid, Collation> = HashMap::from([(Oid(0), Collation::Bytewise)]);
    let names: [&str; 6] = [
        "oid",
        "collname",
        "collprovider",
        "collisdeterministic",
        "collcollate",
        "collversion",
    ];
    let mut library_versions = Vec::new();
    rows.read(
        PG_COLLATION,
        names,
        &[],
        |[oid, name, provider, is_deterministic, locale, version]| {
            if oid.oid()?.is_builtin() && provider.byte()? == b'c' {
                library_versions.extend(parse_version(version));
            }
            let collation: Collation = match provider.byte()? {
                b'd' => default.clone(),
                _ if !is_deterministic.bool()? => {
                    Collation::Nondeterministic(rows.decode_name(name))
                }
                provider => by_bytes(provider, locale)
                    .unwrap_or_else(|| Collation::Linguistic(rows.decode_name(name))),
            };
            collations.insert(oid.oid()?, collation);
            Ok(())
        },
    )?;
    let is_recent = (library_versions.iter().min()).is_some_and(|oldest| *oldest >= RECENT_GLIBC);
    for collation in collations.values_mut() {
        if let Collation::PresumedBytewise { has_recent_library } = collation {
            *has_recent_library = is_recent;
        }
    }
    Ok(collations)
}

/// The built-in provider sorts by code point, which for UTF-8 is the order of the bytes.
fn by_bytes(provider: u8, locale: Cell<'_>) -> Option<Collation> {
    match (provider, locale.text().to_ascii_lowercase().as_slice()) {
        (b'b', _) | (b'c', b"c" | b"posix") => Some(Collation::Bytewise),
        (b'c', b"c.utf-8" | b"c.utf8") => Some(Collation::PresumedBytewise {
            has_recent_library: false,
        }),
        _ => None,
    }
}

/// glibc's versions start with 2. Other systems' count something else.
fn parse_version(version: Cell<'_>) -> Option<(u32, u32)> {
    let minor = str::from_utf8(version.text()).ok()?.strip_prefix("2.")?;
    Some((2, minor.split('.').next()?.parse().ok()?))
}
