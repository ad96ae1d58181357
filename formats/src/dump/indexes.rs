//! Indexes and constraints.

use catalog::{CatalogRow, NameKind, Node, Oid};
use types::Type;

use super::catalogs::*;
use super::expressions::first_oid;
use super::planner::{Planner, Sql};
use super::script::{Step, clause, when};

impl Planner<'_, '_> {
    pub fn check(&mut self, constraint: &CatalogRow) -> Sql {
        let expression = self.expression(
            &constraint.node("conbin").unwrap_or_default(),
            constraint.oid("conrelid"),
        )?;
        Ok(format!(
            "CONSTRAINT {} CHECK ({expression}){}",
            self.quoted(constraint, "conname"),
            self.attributes(constraint)
        ))
    }

    /// The words that end a constraint's definition.
    pub fn attributes(&self, constraint: &CatalogRow) -> String {
        let is_enforced = self.version.major() < 18 || constraint.is("conenforced");
        [
            when(
                constraint.is("connoinherit") && "cn".contains(constraint.letter("contype")),
                " NO INHERIT",
            ),
            when(constraint.is("condeferrable"), " DEFERRABLE"),
            when(constraint.is("condeferred"), " INITIALLY DEFERRED"),
            when(!is_enforced, " NOT ENFORCED"),
            when(is_enforced && !constraint.is("convalidated"), " NOT VALID"),
        ]
        .concat()
    }

    pub fn comment_on_constraint(&mut self, constraint: &CatalogRow, table: &str) {
        let what = format!(
            "CONSTRAINT {} ON {table}",
            self.quoted(constraint, "conname")
        );
        if let Some(comment) = self.comment((CONSTRAINT, constraint.oid("oid"), 0), &what) {
            self.script.later(Step::Last, comment);
        }
    }

    pub fn define_indexes_and_keys(&mut self, table: Oid) {
        let (catalogs, name) = (self.catalogs, self.shown(NameKind::Relation, table));
        let has_parent = !self.parents_of(table).is_empty();
        for index in catalogs.all("pg_index", table) {
            let (defined, index_name) = (
                self.define_index(index, &name, has_parent),
                self.shown(NameKind::Relation, index.oid("indexrelid")),
            );
            self.or_omit(defined, || format!("index {index_name}"));
        }
        let constraints = catalogs.all("pg_constraint", table);
        for key in constraints.iter().filter(|it| it.letter("contype") == 'f') {
            // A server derives one for each partition, on either side.
            let is_derived = key.is("conparentid")
                && (has_parent
                    || constraints
                        .iter()
                        .any(|it| it.oid("oid") == key.oid("conparentid")));
            if is_derived {
                continue;
            }
            let definition = self.foreign_key(key);
            if let Some(definition) = self.or_omit(definition, || {
                format!("constraint {} of {name}", key.text("conname"))
            }) {
                self.script
                    .later(Step::Last, format!("ALTER TABLE {name} ADD {definition}"));
                self.comment_on_constraint(key, &name);
            }
        }
    }

    /// The keys of an index or a partitioned table: each column or expression, with its collation and operator class.
    /// `fields` names where `row` has the table and those four.
    pub fn keys(
        &mut self,
        row: &CatalogRow,
        fields: [&str; 5],
        index: Oid,
    ) -> Result<Vec<String>, Missing> {
        let [table, numbers, expressions, collations, classes] = fields;
        let (table, expressions) = (row.oid(table), row.node(expressions).unwrap_or_default());
        let (mut expressions, mut keys) = (expressions.items().iter(), Vec::new());
        let how = row.oids(collations).into_iter().zip(row.oids(classes));
        for (number, (collation, class)) in row.numbers(numbers, &Type::Int2).into_iter().zip(how) {
            let (mut text, value_type, implied) = if number == 0 {
                let node = expressions.next().unwrap_or(&Node::Absent);
                let value_type = first_oid(node, "vartype funcresulttype opresulttype resulttype");
                (
                    format!("({})", self.expression(node, table)?),
                    value_type,
                    first_oid(node, "varcollid funccollid opcollid resultcollid"),
                )
            } else {
                let column = self.catalogs.column(table, number)?;
                (
                    self.column(table, number)?,
                    column.oid("atttypid"),
                    column.oid("attcollation"),
                )
            };
            text += &self.collate(collation, implied)?;
            let options = self
                .catalogs
                .column(index, keys.len() as i64 + 1)
                .map(|it| self.parameters(it, "attoptions", ""))
                .unwrap_or_default();
            let (name, class) = (
                self.operator_class(class)?,
                self.catalogs.one("pg_opclass", class)?,
            );
            if !class.is("opcdefault")
                || class.oid("opcintype") != value_type
                || !options.is_empty()
            {
                text += &format!(" {name}{}", clause("", &options).trim_start());
            }
            keys.push(text);
        }
        Ok(keys)
    }

    fn columns(&self, table: Oid, numbers: &[i64]) -> Result<Vec<String>, Missing> {
        numbers
            .iter()
            .map(|&number| self.column(table, number))
            .collect()
    }

    fn define_index(
        &mut self,
        index: &CatalogRow,
        table_name: &str,
        has_parent: bool,
    ) -> Result<(), Missing> {
        let (catalogs, table, oid) = (
            self.catalogs,
            index.oid("indrelid"),
            index.oid("indexrelid"),
        );
        let (class, name) = (
            catalogs.one("pg_class", oid)?,
            self.spelled(NameKind::Relation, oid)?,
        );
        if !index.is("indisvalid") && class.letter("relkind") == 'i' {
            self.script
                .omit(format!("index {name}: it is invalid"), false);
            return Ok(());
        }
        let mut keys = self.keys(
            index,
            ["indrelid", "indkey", "indexprs", "indcollation", "indclass"],
            oid,
        )?;
        for (key, options) in keys.iter_mut().zip(index.numbers("indoption", &Type::Int2)) {
            *key += ["", " DESC NULLS LAST", " NULLS FIRST", " DESC"][options as usize & 3];
        }
        let numbers = index.numbers("indkey", &Type::Int2);
        let (key_numbers, included) = numbers.split_at(keys.len());
        let included = clause("INCLUDE", &self.columns(table, included)?);
        let with = clause("WITH", &self.parameters(class, "reloptions", ""));
        let predicate = index
            .node("indpred")
            .map(|it| self.expression(&it, table))
            .transpose()?;
        let predicate = clause("WHERE", predicate.as_slice());
        let (method, own_name) = (
            self.access_method(class.oid("relam"))?,
            self.quoted(class, "relname"),
        );
        let nulls = when(index.is("indnullsnotdistinct"), " NULLS NOT DISTINCT");

        let is_its =
            |it: &&CatalogRow| it.oid("conindid") == oid && "pux".contains(it.letter("contype"));
        let statement = match catalogs.all("pg_constraint", table).iter().find(is_its) {
            None => {
                let (unique, keys) = (when(index.is("indisunique"), " UNIQUE"), keys.join(", "));
                format!(
                    "CREATE{unique} INDEX {own_name} ON ONLY {table_name} USING {method} ({keys}){included}{nulls}{with}{predicate}"
                )
            }
            Some(constraint) => {
                let head = if constraint.letter("contype") == 'x' {
                    for (key, operator) in keys.iter_mut().zip(constraint.oids("conexclop")) {
                        *key += &format!(" WITH {}", self.operator(operator)?);
                    }
                    format!("EXCLUDE USING {method} ({})", keys.join(", "))
                } else {
                    let kind = if constraint.letter("contype") == 'p' {
                        "PRIMARY KEY"
                    } else {
                        "UNIQUE"
                    };
                    let period = when(constraint.is("conperiod"), " WITHOUT OVERLAPS");
                    format!(
                        "{kind}{nulls} ({}{period})",
                        self.columns(table, key_numbers)?.join(", ")
                    )
                };
                self.comment_on_constraint(constraint, table_name);
                format!(
                    "ALTER TABLE ONLY {table_name} ADD CONSTRAINT {own_name} {head}{included}{with}{predicate}{}",
                    self.attributes(constraint)
                )
            }
        };
        self.script.later(Step::Indexes, statement);

        for link in catalogs
            .all("pg_inherits", oid)
            .iter()
            .filter(|_| has_parent)
        {
            let parent = self.spelled(NameKind::Relation, link.oid("inhparent"))?;
            // A server loses `COLLATE "default"` as it copies an index to a partition, and then refuses to attach the like.
            let mut siblings = self
                .parents_of(table)
                .into_iter()
                .flat_map(|it| catalogs.all("pg_index", it));
            if siblings.any(|it| {
                it.oid("indexrelid") == link.oid("inhparent")
                    && it.datum("indcollation") != index.datum("indcollation")
            }) {
                self.script.omit(
                    format!("the place of {name} in {parent}: their collations differ"),
                    true,
                );
                continue;
            }
            self.script.later(
                Step::AttachIndexes,
                format!("ALTER INDEX {parent} ATTACH PARTITION {name}"),
            );
        }
        let roles = [
            ("indisclustered", "CLUSTER ON"),
            ("indisreplident", "REPLICA IDENTITY USING INDEX"),
        ];
        let roles = roles
            .iter()
            .filter(|it| index.is(it.0))
            .map(|it| format!("ALTER TABLE ONLY {table_name} {} {own_name}", it.1));
        for statement in roles.chain(self.comment((RELATION, oid, 0), &format!("INDEX {name}"))) {
            self.script.later(Step::Last, statement);
        }
        Ok(())
    }

    fn foreign_key(&mut self, key: &CatalogRow) -> Sql {
        let (table, other) = (key.oid("conrelid"), key.oid("confrelid"));
        let other_name = self.spelled(NameKind::Relation, other)?;
        if !self.chosen.contains(&other) {
            return Err(Missing(format!(
                "it refers to {other_name}, whose rows are not dumped"
            )));
        }
        self.need(RELATION, other)?;
        let list = |table, field| {
            let mut names = self.columns(table, &key.numbers(field, &Type::Int2))?;
            if let Some(last) = names.last_mut().filter(|_| key.is("conperiod")) {
                last.insert_str(0, "PERIOD ");
            }
            Ok(names)
        };
        let action = |event: &str, field: &str| match key.letter(field) {
            'r' => format!(" ON {event} RESTRICT"),
            'c' => format!(" ON {event} CASCADE"),
            'n' => format!(" ON {event} SET NULL"),
            'd' => format!(" ON {event} SET DEFAULT"),
            _ => String::new(),
        };
        Ok([
            format!("CONSTRAINT {}", self.quoted(key, "conname")),
            clause("FOREIGN KEY", &list(table, "conkey")?),
            clause(
                &format!("REFERENCES {other_name}"),
                &list(other, "confkey")?,
            ),
            when(key.letter("confmatchtype") == 'f', " MATCH FULL").to_owned(),
            action("UPDATE", "confupdtype"),
            action("DELETE", "confdeltype"),
            clause("", &list(table, "confdelsetcols")?),
            self.attributes(key),
        ]
        .concat())
    }
}
