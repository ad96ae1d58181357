//! `CREATE TABLE`, and what else comes before a table's rows.

use catalog::{CatalogRow, NameKind, Node, Oid};

use super::catalogs::*;
use super::planner::{Planner, Sql};
use super::script::{Step, clause, when};

const HEAP: Oid = Oid(2);

/// The table that is being defined.
struct Table<'a> {
    oid: Oid,
    name: &'a str,
    /// Whether it gets columns and constraints by `INHERITS`. A partition is made whole, and then attached.
    inherits: bool,
    /// What goes between the parentheses.
    items: Vec<String>,
    /// What follows `ALTER TABLE ONLY name`.
    changes: Vec<String>,
    copied: Vec<String>,
}

impl Planner<'_, '_> {
    pub fn define_relation(&mut self, oid: Oid) -> Result<(), Missing> {
        let (class, name) = (
            self.catalogs.one("pg_class", oid)?,
            self.spelled(NameKind::Relation, oid)?,
        );
        for schema in self
            .catalogs
            .dependencies(RELATION, oid)
            .filter(|it| it.oid("refclassid") == SCHEMA)
        {
            self.need(SCHEMA, schema.oid("refobjid"))?;
        }
        match class.letter("relkind") {
            'S' => self.define_sequence(class, &name),
            'r' | 'p' => self.define_table(class, &name),
            _ => Err(Missing(format!("it needs {name}, which is no table"))),
        }
    }

    /// The parents of a table or index that are in the script. Without them, it stands alone.
    pub fn parents_of(&mut self, table: Oid) -> Vec<Oid> {
        let mut links: Vec<_> = self
            .catalogs
            .all("pg_inherits", table)
            .iter()
            .filter(|it| !it.is("inhdetachpending"))
            .collect();
        links.sort_by_key(|it| it.number("inhseqno"));
        let parents: Vec<_> = links.iter().map(|it| it.oid("inhparent")).collect();
        let has_all = parents
            .iter()
            .all(|&it| self.chosen.contains(&it) && self.need(RELATION, it).is_ok());
        if has_all { parents } else { Vec::new() }
    }

    fn define_table(&mut self, class: &CatalogRow, name: &str) -> Result<(), Missing> {
        let (catalogs, oid) = (self.catalogs, class.oid("oid"));
        let parents = self.parents_of(oid);
        let parent_names: Vec<_> = parents
            .iter()
            .map(|&it| self.shown(NameKind::Relation, it))
            .collect();
        let inherits = !parents.is_empty() && !class.is("relispartition");
        let mut table = Table {
            oid,
            name,
            inherits,
            items: Vec::new(),
            changes: Vec::new(),
            copied: Vec::new(),
        };

        // An expression may use a later column, so all the losses must be known first.
        let mut columns = Vec::new();
        for column in catalogs.columns(oid) {
            let typed = self
                .require_readable(column)
                .and_then(|()| self.typed_column(column));
            match self.or_omit(typed, || {
                format!("column {} of {name}", column.text("attname"))
            }) {
                Some(typed) => columns.push((column, typed)),
                None => drop(self.lost_columns.insert((oid, column.number("attnum")))),
            }
        }
        for (column, typed) in columns {
            self.add_column(&mut table, column, typed, &parents)?;
        }
        self.add_checks(&mut table, !parents.is_empty());

        let items: Vec<_> = table
            .items
            .iter()
            .map(|item| format!("\n    {item}"))
            .collect();
        let mut rest = format!(
            " ({}\n){}",
            items.join(","),
            when(inherits, &clause("INHERITS", &parent_names))
        );
        if let Ok(key) = catalogs.one("pg_partitioned_table", oid) {
            rest += &self.partition_key(key)?;
        }
        if class.is("relam") && (class.oid("relam") != HEAP || class.letter("relkind") == 'p') {
            rest += &format!(" USING {}", self.access_method(class.oid("relam"))?);
        }
        let mut parameters = self.parameters(class, "reloptions", "");
        parameters.extend(
            catalogs
                .one("pg_class", class.oid("reltoastrelid"))
                .into_iter()
                .flat_map(|it| self.parameters(it, "reloptions", "toast.")),
        );
        let kind = if class.letter("relpersistence") == 'u' {
            "UNLOGGED TABLE"
        } else {
            "TABLE"
        };
        self.create(
            (RELATION, oid),
            kind,
            name,
            &(rest + &clause("WITH", &parameters)),
        );

        let mut changes = table.changes;
        changes.extend(
            [
                (class.letter("relreplident") == 'f', "REPLICA IDENTITY FULL"),
                (
                    class.letter("relreplident") == 'n',
                    "REPLICA IDENTITY NOTHING",
                ),
            ]
            .into_iter()
            .filter(|it| it.0)
            .map(|it| it.1.to_owned()),
        );
        if class.is("reloftype") {
            changes.push(format!(
                "OF {}",
                self.type_name(class.oid("reloftype"), -1)?
            ));
        }
        self.script.before.extend(
            changes
                .iter()
                .map(|change| format!("ALTER TABLE ONLY {name} {change}")),
        );
        // It would refuse `COPY`. Without its policies, it shows no row to others than the owner.
        for (column, word) in [
            ("relrowsecurity", "ENABLE"),
            ("relforcerowsecurity", "FORCE"),
        ] {
            if class.is(column) {
                self.script.later(
                    Step::Last,
                    format!("ALTER TABLE {name} {word} ROW LEVEL SECURITY"),
                );
            }
        }
        self.add_sequences_and_comments(oid, name)?;
        if let ([parent], Some(bound)) = (&parent_names[..], class.node("relpartbound")) {
            let bound = self.partition_bound(&bound);
            let bound = self.or_omit(bound, || format!("the place of {name} in {parent}"));
            self.script.before.extend(
                bound.map(|it| format!("ALTER TABLE ONLY {parent} ATTACH PARTITION {name} {it}")),
            );
        }

        self.tables.push(oid);
        if class.letter("relkind") == 'r' && self.chosen.contains(&oid) {
            self.copy_rows(oid, table.copied)?;
        }
        Ok(())
    }

    /// A column whose values cannot be read is left out, as its constraints would refuse NULL.
    fn require_readable(&self, column: &CatalogRow) -> Result<(), Missing> {
        let table = self.snapshot.relation_by_oid(column.oid("attrelid")).ok();
        let described = table.and_then(|it| {
            self.definitions
                .columns(it)
                .ok()?
                .get(column.number("attnum") as usize - 1)
        });
        match described.filter(|_| !self.options.is_schema_only && !column.is("attgenerated")) {
            Some(found) => engine::printed_as(found, &self.snapshot.catalog().database().encoding)
                .map(drop)
                .map_err(|it| Missing(format!("it {it}"))),
            None => Ok(()),
        }
    }

    fn default_of(&self, table: Oid, number: i64) -> Option<Node> {
        self.catalogs
            .all("pg_attrdef", table)
            .iter()
            .find(|it| it.number("adnum") == number)?
            .node("adbin")
    }

    fn add_column(
        &mut self,
        table: &mut Table<'_>,
        column: &CatalogRow,
        mut text: String,
        parents: &[Oid],
    ) -> Result<(), Missing> {
        let (number, name) = (column.number("attnum"), self.quoted(column, "attname"));
        let is_printed = column.is("attislocal") || !table.inherits;
        let default = self.default_of(table.oid, number).and_then(|node| {
            let (expression, what) = (
                self.expression(&node, table.oid),
                if column.is("attgenerated") {
                    "expression"
                } else {
                    "default"
                },
            );
            self.or_omit(expression, || {
                format!("the {what} of column {name} of {}", table.name)
            })
        });
        let has_default = |parent: &Oid| {
            let namesake = self
                .catalogs
                .columns(*parent)
                .into_iter()
                .find(|it| it.text("attname") == column.text("attname"));
            namesake.is_some_and(|it| self.default_of(*parent, it.number("attnum")).is_some())
        };
        let mut changes = Vec::new();
        match (column.letter("attgenerated"), &default) {
            ('s', Some(expression)) => {
                text += &format!(" GENERATED ALWAYS AS ({expression}) STORED")
            }
            ('v', Some(expression)) => {
                text += &format!(" GENERATED ALWAYS AS ({expression}) VIRTUAL")
            }
            ('v', None) => {
                self.lost_columns.insert((table.oid, number));
                return Ok(());
            }
            // A stored column that has lost its expression keeps its values.
            (_, default) => {
                table.copied.push(name.clone());
                match default {
                    Some(expression) if is_printed => text += &format!(" DEFAULT {expression}"),
                    Some(expression) => changes.push(format!("SET DEFAULT {expression}")),
                    None if table.inherits && parents.iter().any(has_default) => {
                        changes.push("DROP DEFAULT".to_owned())
                    }
                    None => {}
                }
            }
        }

        if column.is("attnotnull") {
            self.add_not_null(
                table,
                column,
                is_printed.then_some(&mut text),
                !parents.is_empty(),
            );
        }
        if column.letter("attstorage")
            != self
                .catalogs
                .one("pg_type", column.oid("atttypid"))?
                .letter("typstorage")
        {
            let word = ["PLAIN", "MAIN", "EXTERNAL"]
                .into_iter()
                .find(|it| it.starts_with(column.letter("attstorage").to_ascii_uppercase()));
            changes.push(format!("SET STORAGE {}", word.unwrap_or("EXTENDED")));
        }
        if column.is("attcompression") {
            changes.push(format!(
                "SET COMPRESSION {}",
                if column.letter("attcompression") == 'l' {
                    "lz4"
                } else {
                    "pglz"
                }
            ));
        }
        changes.extend(statistics_target(column));
        changes.extend(
            clause("SET", &self.parameters(column, "attoptions", ""))
                .strip_prefix(' ')
                .map(str::to_owned),
        );
        table.changes.extend(
            changes
                .iter()
                .map(|change| format!("ALTER COLUMN {name} {change}")),
        );
        table.items.extend(is_printed.then_some(text));
        Ok(())
    }

    /// `text` is the column's definition, if the table prints one. From version 18 on, `NOT NULL` has a name.
    fn add_not_null(
        &mut self,
        table: &mut Table<'_>,
        column: &CatalogRow,
        text: Option<&mut String>,
        has_parent: bool,
    ) {
        let (catalogs, name) = (self.catalogs, self.quoted(column, "attname"));
        let is_its = |it: &&CatalogRow| {
            it.letter("contype") == 'n'
                && it.numbers("conkey", &types::Type::Int2) == [column.number("attnum")]
        };
        let constraint = catalogs.all("pg_constraint", table.oid).iter().find(is_its);
        let is_late = self.options.salvages || constraint.is_some_and(|it| !it.is("convalidated"));
        let is_late = is_late
            && (!column.is("attidentity") || constraint.is_some_and(|it| !it.is("convalidated")));
        let Some(constraint) = constraint else {
            match text {
                _ if is_late => self.script.later(
                    Step::NotNull,
                    format!(
                        "ALTER TABLE {} ALTER COLUMN {name} SET NOT NULL",
                        table.name
                    ),
                ),
                Some(text) => *text += " NOT NULL",
                None => table
                    .changes
                    .push(format!("ALTER COLUMN {name} SET NOT NULL")),
            }
            return;
        };
        if !constraint.is("conislocal") && (table.inherits || (has_parent && is_late)) {
            return;
        }
        let own_name = catalogs
            .one("pg_class", table.oid)
            .map(|it| it.text("relname"))
            .unwrap_or_default();
        let is_usual = constraint.text("conname")
            == format!("{own_name}_{}_not_null", column.text("attname"))
            && !constraint.is("connoinherit");
        let definition = format!(
            "CONSTRAINT {} NOT NULL {name}{}",
            self.quoted(constraint, "conname"),
            self.attributes(constraint)
        );
        match text {
            _ if is_late => self.script.later(
                Step::NotNull,
                format!("ALTER TABLE {} ADD {definition}", table.name),
            ),
            Some(text) if is_usual => *text += " NOT NULL",
            _ => table.items.push(definition),
        }
    }

    fn add_checks(&mut self, table: &mut Table<'_>, has_parent: bool) {
        for constraint in self
            .catalogs
            .all("pg_constraint", table.oid)
            .iter()
            .filter(|it| it.letter("contype") == 'c')
        {
            // Rows may break it.
            let is_late = !constraint.is("convalidated") || self.options.salvages;
            if !constraint.is("conislocal") && (table.inherits || (has_parent && is_late)) {
                continue;
            }
            let definition = self.check(constraint);
            match self.or_omit(definition, || {
                format!(
                    "constraint {} of {}",
                    constraint.text("conname"),
                    table.name
                )
            }) {
                Some(definition) if is_late => self.script.later(
                    Step::Last,
                    format!("ALTER TABLE {} ADD {definition}", table.name),
                ),
                Some(definition) => table.items.push(definition),
                None => continue,
            }
            self.comment_on_constraint(constraint, table.name);
        }
    }

    fn add_sequences_and_comments(&mut self, oid: Oid, name: &str) -> Result<(), Missing> {
        for owned in self.sequences.get(&oid).cloned().unwrap_or_default() {
            let (sequence, number) = (owned.oid("objid"), owned.number("refobjsubid"));
            let (sequence_name, Ok(column)) = (
                self.spelled(NameKind::Relation, sequence)?,
                self.column(oid, number),
            ) else {
                continue;
            };
            let statement = if owned.letter("deptype") == 'i' {
                let kind = if self.catalogs.column(oid, number)?.letter("attidentity") == 'a' {
                    "ALWAYS"
                } else {
                    "BY DEFAULT"
                };
                let settings = self.sequence_settings(sequence)?;
                format!(
                    "ALTER TABLE {name} ALTER COLUMN {column} ADD GENERATED {kind} AS IDENTITY (SEQUENCE NAME {sequence_name} {settings})"
                )
            } else {
                self.need(RELATION, sequence)?;
                format!("ALTER SEQUENCE {sequence_name} OWNED BY {name}.{column}")
            };
            self.script.before.push(statement);
        }
        for number in self
            .catalogs
            .columns(oid)
            .iter()
            .map(|it| it.number("attnum"))
        {
            let comment = self.column(oid, number).ok().and_then(|it| {
                self.comment((RELATION, oid, number), &format!("COLUMN {name}.{it}"))
            });
            self.script.before.extend(comment);
        }
        Ok(())
    }

    fn partition_key(&mut self, key: &CatalogRow) -> Sql {
        let strategy = match key.letter("partstrat") {
            'h' => "HASH",
            'l' => "LIST",
            _ => "RANGE",
        };
        let columns = [
            "partrelid",
            "partattrs",
            "partexprs",
            "partcollation",
            "partclass",
        ];
        Ok(format!(
            " PARTITION BY {strategy} ({})",
            self.keys(key, columns, Oid(0))?.join(", ")
        ))
    }

    fn partition_bound(&mut self, bound: &Node) -> Sql {
        let mut list = |field: &str| {
            let values = bound
                .get(field)
                .items()
                .iter()
                .map(|it| match it.word("kind") {
                    "-1" => Ok("MINVALUE".to_owned()),
                    "1" => Ok("MAXVALUE".to_owned()),
                    "0" => self.bare_constant(it.get("value")),
                    _ => self.bare_constant(it),
                });
            values
                .collect::<Result<Vec<_>, _>>()
                .map(|it| it.join(", "))
        };
        Ok(match bound.word("strategy") {
            _ if bound.word("is_default") == "true" => "DEFAULT".to_owned(),
            "h" => format!(
                "FOR VALUES WITH (MODULUS {}, REMAINDER {})",
                bound.word("modulus"),
                bound.word("remainder")
            ),
            "l" => format!("FOR VALUES IN ({})", list("listdatums")?),
            _ => format!(
                "FOR VALUES FROM ({}) TO ({})",
                list("lowerdatums")?,
                list("upperdatums")?
            ),
        })
    }
}

/// Its absence is -1 before version 17, and NULL since.
fn statistics_target(column: &CatalogRow) -> Option<String> {
    let target = column
        .datum("attstattarget")
        .map(|_| column.number("attstattarget"));
    target
        .filter(|&it| it >= 0)
        .map(|it| format!("SET STATISTICS {it}"))
}
