//! Collations, and how far their order is known without their library.

use std::sync::Arc;

use catalog::{Collation, Error, Oid, Provider, TextOrder};
use hashbrown::HashMap;

use super::named_rows::{Cell, NamedRows};
use crate::system::{CatalogId, PG_DATABASE};

const PG_COLLATION: CatalogId = CatalogId(Oid(3456), "pg_collation");

/// The first glibc whose `C.UTF-8` sorts by code point throughout.
const RECENT_GLIBC: (u32, u32) = (2, 35);

pub(super) struct Collations(HashMap<Oid, Arc<Collation>>);

impl Collations {
    /// OID 0 stands for none.
    pub fn get(&self, oid: Oid) -> Result<Option<Arc<Collation>>, Error> {
        let find = || {
            self.0
                .get(&oid)
                .cloned()
                .ok_or_else(|| Error::missing("collation", oid))
        };
        (oid != Oid(0)).then(find).transpose()
    }
}

pub(super) fn read_all(rows: &NamedRows<'_>) -> Result<Collations, Error> {
    let mut default = describe(rows, [Cell(None); 7]);
    let names = [
        "oid",
        "datlocprovider",
        "datcollversion",
        "datctype",
        "daticurules",
        "datlocale",
        "daticulocale",
        "datcollate",
    ];
    rows.read(PG_DATABASE, names, &[], |[oid, rest @ ..]| {
        if oid.oid()? == rows.catalog.database().oid {
            default = describe(rows, rest);
        }
        Ok(())
    })?;

    let mut collations = Vec::new();
    let names = [
        "oid",
        "collname",
        "collisdeterministic",
        "collprovider",
        "collversion",
        "collctype",
        "collicurules",
        "colllocale",
        "colliculocale",
        "collcollate",
    ];
    rows.read(
        PG_COLLATION,
        names,
        &[],
        |[oid, name, is_deterministic, rest @ ..]| {
            let mut collation = match rest[0].byte()? {
                b'd' => default.clone(),
                _ => describe(rows, rest),
            };
            collation.name = rows.decode_name(name);
            if !is_deterministic.bool()? {
                collation.order = TextOrder::Nondeterministic;
            }
            collations.push((oid.oid()?, collation));
            Ok(())
        },
    )?;

    // initdb records the C library's version with each locale that it finds.
    let oldest = (collations.iter())
        .filter(|(oid, collation)| oid.is_builtin() && collation.provider == Provider::Libc)
        .filter_map(|(_, collation)| glibc_version(collation.version.as_ref()?))
        .min();
    let share = |(oid, mut collation): (Oid, Collation)| {
        if let TextOrder::PresumedBytewise { has_recent_library } = &mut collation.order {
            *has_recent_library = oldest >= Some(RECENT_GLIBC);
        }
        (oid, Arc::new(collation))
    };
    Ok(Collations(collations.into_iter().map(share).collect()))
}

/// Takes a provider, a version, a character type, rules, and the columns that have held the locale in different major versions.
fn describe(
    rows: &NamedRows<'_>,
    [provider, version, characters, rules, locales @ ..]: [Cell<'_>; 7],
) -> Collation {
    let provider = match provider.byte() {
        Ok(b'i') => Provider::Icu,
        Ok(b'b') => Provider::Builtin,
        // Before version 15 a database had no other.
        _ => Provider::Libc,
    };
    let [others @ .., of_libc] = locales;
    let locale = match provider {
        Provider::Libc => Some(of_libc),
        _ => (others.into_iter().chain([of_libc])).find(|cell| cell.0.is_some()),
    };
    let locale = locale
        .map(|cell| rows.decode_name(cell))
        .unwrap_or_default();
    let text = |cell: Cell<'_>| cell.0.map(|_| rows.decode_name(cell));
    let mut collation = Collation::new(provider, locale, rows.catalog.database().encoding.clone());
    (collation.version, collation.rules) = (text(version), text(rules));
    collation.characters = rows.decode_name(characters);
    collation
}

/// glibc's versions start with 2. Other systems' count something else.
fn glibc_version(version: &str) -> Option<(u32, u32)> {
    Some((
        2,
        version
            .strip_prefix("2.")?
            .split('.')
            .next()?
            .parse()
            .ok()?,
    ))
}
