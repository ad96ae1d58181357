//! Whether the OIDs in a PostgreSQL database's catalogs are those of rows that exist.

use access_common::check::Code;
use catalog::{Catalog, CatalogRow, Error, Oid, Server};
use hashbrown::{HashMap, HashSet};

use super::Finding;

/// On each line a catalog, and then its columns that hold OIDs, each with the catalog that has those. `[]` marks an
/// array. These are what `pg_get_catalog_foreign_keys` lists, less the ones that a healthy server leaves dangling.
const REFERENCES: &str = include_str!("references.txt");

/// The columns that hold an OID of any catalog, each after the column that says which.
const OBJECTS: [(&str, &str, &str); 6] = [
    ("pg_depend", "classid", "objid"),
    ("pg_depend", "refclassid", "refobjid"),
    ("pg_description", "classoid", "objoid"),
    ("pg_shdepend", "classid", "objid"),
    ("pg_shdepend", "refclassid", "refobjid"),
    ("pg_shdescription", "classoid", "objoid"),
];

/// One finding for each column that has dangling OIDs. `is_wanted` chooses among the catalogs by name.
pub(super) fn check(
    catalog: &dyn Catalog,
    server: &dyn Server,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<Vec<Finding>, Error> {
    let sources: Vec<_> = REFERENCES
        .lines()
        .filter_map(|line| line.split_once(' '))
        .collect();
    let columns_in = |list: &'static str| list.split(' ').filter_map(|pair| pair.split_once(':'));
    let mut oids = HashMap::new();
    for (source, list) in &sources {
        for name in columns_in(list).map(|(_, target)| target).chain([*source]) {
            oids.entry(name).or_insert(None);
        }
    }
    let mut findings = Vec::new();
    for (source, list) in sources
        .into_iter()
        .filter(|(source, _)| is_wanted(source) || *source == "pg_shdepend")
    {
        let objects = || OBJECTS.iter().filter(|it| it.0 == source);
        let mut names: Vec<_> = columns_in(list)
            .map(|(column, _)| column.trim_end_matches("[]"))
            .collect();
        names.extend(objects().map(|it| it.2).chain(["attisdropped", "dbid"]));
        // By column and target, so that each target is read only if something points into it.
        let mut used: HashMap<(&str, &str), HashSet<Oid>> = HashMap::new();
        let mut note = |column, target, oid| {
            _ = (oid != Oid(0)).then(|| used.entry((column, target)).or_default().insert(oid))
        };
        let pairs: Vec<_> = columns_in(list).collect();
        server.read_catalog(source, &names, &mut |row: &CatalogRow| {
            let database = row.oid("dbid");
            if row.is("attisdropped") {
                return;
            }
            for &(column, target) in pairs.iter().filter(|_| is_wanted(source)) {
                match column.strip_suffix("[]") {
                    Some(column) => row
                        .oids(column)
                        .into_iter()
                        .for_each(|oid| note(column, target, oid)),
                    None => note(column, target, row.oid(column)),
                }
            }
            for &(_, class, column) in objects().filter(|_| {
                database == catalog.database().oid || (database == Oid(0) && is_wanted(source))
            }) {
                let target = catalog
                    .relation(row.oid(class))
                    .and_then(|entry| oids.get_key_value(entry.name.as_str()));
                target
                    .into_iter()
                    .for_each(|(&target, _)| note(column, target, row.oid(column)));
            }
        })?;
        for ((column, target), used) in used {
            let known = match oids.entry(target).or_default() {
                Some(known) => known,
                unread => unread.insert(read_oids(server, target)?),
            };
            let dangling = || used.iter().filter(|&oid| !known.contains(oid));
            // A catalog without OIDs reads as zeros.
            if let Some(first) = dangling().min().filter(|_| !known.contains(&Oid(0))) {
                let more = Some(dangling().count() - 1)
                    .filter(|&it| it > 0)
                    .map(|more| format!(", nor for {more} more"));
                let problem = format!(
                    "its column {column} has the OID {first}, but {target} has no row for that{}",
                    more.unwrap_or_default()
                );
                findings.push(Finding {
                    relation: Some(format!("pg_catalog.{source}")),
                    ..Finding::new(Code::CatalogReference, problem)
                });
            }
        }
    }
    findings.sort_by_cached_key(ToString::to_string);
    Ok(findings)
}

fn read_oids(server: &dyn Server, name: &'static str) -> Result<HashSet<Oid>, Error> {
    let mut oids = HashSet::new();
    server.read_catalog(name, &["oid"], &mut |row| _ = oids.insert(row.oid("oid")))?;
    Ok(oids)
}
