//! Collations, as far as they decide what can be done with text without them.

use hashbrown::HashMap;

use super::{Cell, NamedRows};
use crate::catalog::{CatalogId, PG_DATABASE};
use crate::{Error, Oid};

const PG_COLLATION: CatalogId = CatalogId(Oid(3456), "pg_collation");

/// How a column's or an index's text compares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Collation {
    /// Byte by byte; also for everything that is not text.
    Bytewise,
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
                if is_bytewise(provider, locale) {
                    default = Collation::Bytewise;
                } else if provider == b'c' {
                    default = Collation::Linguistic(rows.decode_name(locale));
                }
            }
            Ok(())
        },
    )?;

    let mut collations: HashMap<Oid, Collation> = HashMap::from([(Oid(0), Collation::Bytewise)]);
    let names: [&str; 5] = [
        "oid",
        "collname",
        "collprovider",
        "collisdeterministic",
        "collcollate",
    ];
    rows.read(
        PG_COLLATION,
        names,
        &[],
        |[oid, name, provider, is_deterministic, locale]| {
            let collation: Collation = match provider.byte()? {
                b'd' => default.clone(),
                _ if !is_deterministic.bool()? => {
                    Collation::Nondeterministic(rows.decode_name(name))
                }
                provider if is_bytewise(provider, locale) => Collation::Bytewise,
                _ => Collation::Linguistic(rows.decode_name(name)),
            };
            collations.insert(oid.oid()?, collation);
            Ok(())
        },
    )?;
    Ok(collations)
}

/// The built-in provider and `C.UTF-8` sort by code point, which for UTF-8 is the order of the bytes.
fn is_bytewise(provider: u8, locale: Cell<'_>) -> bool {
    let is_locale = |name: &&str| locale.text().eq_ignore_ascii_case(name.as_bytes());
    provider == b'b'
        || (provider == b'c' && ["C", "POSIX", "C.UTF-8", "C.utf8"].iter().any(is_locale))
}
