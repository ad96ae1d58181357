//! Naming the kinds of object that a dump never has.

use catalog::{CatalogRow, NameKind, Oid, RelationKind};

use super::catalogs::*;
use super::planner::Planner;

impl Planner<'_, '_> {
    /// Those of its tables, and if it `is_whole` those of the database.
    pub fn name_what_is_left_out(&mut self, is_whole: bool) {
        let (catalogs, mut all) = (self.catalogs, Vec::new());
        for &table in &self.tables {
            let name = self.shown(NameKind::Relation, table);
            for (kind, catalog, column) in [
                ("trigger", "pg_trigger", "tgname"),
                ("rule", "pg_rewrite", "rulename"),
                ("policy", "pg_policy", "polname"),
                ("statistics", "pg_statistic_ext", "stxname"),
            ] {
                let rows = catalogs
                    .all(catalog, table)
                    .iter()
                    .filter(|it| kind != "trigger" || !it.is("tgisinternal"));
                all.extend(
                    rows.map(|row| format!("{kind} {} on {name}", self.quoted(row, column))),
                );
            }
            let class = catalogs.all("pg_class", table);
            let has_privileges = class.iter().any(|it| it.datum("relacl").is_some())
                || catalogs
                    .columns(table)
                    .iter()
                    .any(|it| it.datum("attacl").is_some());
            all.extend(has_privileges.then(|| format!("the privileges on {name}")));
            all.extend(
                class
                    .iter()
                    .filter(|it| it.is("reltablespace"))
                    .map(|_| format!("the tablespace of {name}")),
            );
        }
        if is_whole {
            let is_users = |class: Oid, oid: Oid| {
                !oid.is_builtin() && catalogs.extension_of(class, oid).is_none()
            };
            // A range type brings its own constructors.
            let is_own = |oid: &Oid| {
                catalogs
                    .dependencies(FUNCTION, *oid)
                    .all(|it| it.letter("deptype") != 'i')
            };
            let oids_in = |catalog, class| {
                catalogs
                    .every(catalog)
                    .map(|row: &CatalogRow| row.oid("oid"))
                    .filter(move |&it| is_users(class, it))
            };
            all.extend(
                oids_in("pg_proc", FUNCTION)
                    .filter(is_own)
                    .map(|it| format!("function {}", self.shown(NameKind::Signature, it))),
            );
            all.extend(
                oids_in("pg_operator", OPERATOR)
                    .map(|it| format!("operator {}", self.shown(NameKind::OperatorSignature, it))),
            );
            for relation in self.snapshot.relations().filter(|it| !it.is_temporary()) {
                let (oid, kind) = (relation.entry().oid, relation.kind());
                if matches!(
                    kind,
                    RelationKind::View
                        | RelationKind::MaterializedView
                        | RelationKind::ForeignTable
                ) && is_users(RELATION, oid)
                {
                    all.push(format!("{kind} {}", relation.name()));
                } else if kind == RelationKind::Table
                    && catalogs.extension_of(RELATION, oid).is_some()
                {
                    all.push(format!(
                        "any rows that were added to {}, which its extension creates",
                        relation.name()
                    ));
                }
            }
            all.extend(
                catalogs
                    .every("pg_largeobject_metadata")
                    .next()
                    .map(|_| "the large objects".to_owned()),
            );
        }
        all.into_iter()
            .for_each(|what| self.script.omit(what, false));
    }
}
