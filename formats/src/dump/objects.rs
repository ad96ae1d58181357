//! The definitions of what tables need: schemas, extensions, collations, types and sequences.

use catalog::{ARRAY_OUT, CatalogRow, NameKind, Oid};

use super::catalogs::*;
use super::planner::{Planner, Sql};
use super::script::{Contents, Step, literal, when};

impl Planner<'_, '_> {
    pub fn define_schema(&mut self, oid: Oid) -> Result<(), Missing> {
        self.create(
            (SCHEMA, oid),
            "SCHEMA IF NOT EXISTS",
            &self.spelled(NameKind::Schema, oid)?,
            "",
        );
        Ok(())
    }

    pub fn define_extension(&mut self, oid: Oid) -> Result<(), Missing> {
        for required in self.catalogs.dependencies(EXTENSION, oid) {
            self.need(required.oid("refclassid"), required.oid("refobjid"))?;
        }
        let row = self.catalogs.one("pg_extension", oid)?;
        let schema = format!(
            " WITH SCHEMA {}",
            self.spelled(NameKind::Schema, row.oid("extnamespace"))?
        );
        self.create(
            (EXTENSION, oid),
            "EXTENSION IF NOT EXISTS",
            &self.quoted(row, "extname"),
            &schema,
        );
        Ok(())
    }

    pub fn define_collation(&mut self, oid: Oid) -> Result<(), Missing> {
        let row = self.catalogs.one("pg_collation", oid)?;
        self.need(SCHEMA, row.oid("collnamespace"))?;
        let setting = |name: &str, column: &str| {
            row.datum(column)
                .map(|_| format!(", {name} = {}", literal(&row.text(column))))
        };
        let locale = ["colllocale", "colliculocale", "collcollate"]
            .iter()
            .find_map(|column| setting("locale", column));
        let (provider, locale) = match row.letter("collprovider") {
            'i' => ("icu", locale),
            'b' => ("builtin", locale),
            _ => (
                "libc",
                [
                    setting("lc_collate", "collcollate"),
                    setting("lc_ctype", "collctype"),
                ]
                .into_iter()
                .collect(),
            ),
        };
        let (locale, rules) = (
            locale.unwrap_or_default(),
            setting("rules", "collicurules").unwrap_or_default(),
        );
        let rest = format!(
            " (provider = {provider}{locale}{rules}{})",
            when(!row.is("collisdeterministic"), ", deterministic = false")
        );
        self.create(
            (COLLATION, oid),
            "COLLATION",
            &self.spelled(NameKind::Collation, oid)?,
            &rest,
        );
        Ok(())
    }

    pub fn define_type(&mut self, oid: Oid) -> Result<(), Missing> {
        let (catalogs, name) = (self.catalogs, self.spelled(NameKind::Type, oid)?);
        let row = catalogs.one("pg_type", oid)?;
        let relation = row.oid("typrelid");
        self.need(SCHEMA, row.oid("typnamespace"))?;
        let rest = match row.letter("typtype") {
            'd' => return self.define_domain(row, &name),
            'e' => {
                let mut members = Vec::from_iter(catalogs.all("pg_enum", oid));
                let order =
                    |member: &CatalogRow| f32::from_bits(member.number("enumsortorder") as u32);
                members.sort_by(|left, right| order(left).total_cmp(&order(right)));
                let labels: Vec<_> = members
                    .iter()
                    .map(|it| literal(&it.text("enumlabel")))
                    .collect();
                format!(" AS ENUM ({})", labels.join(", "))
            }
            'c' if catalogs.one("pg_class", relation)?.letter("relkind") != 'c' => {
                return self.need(RELATION, relation);
            }
            'c' => {
                let fields = catalogs
                    .columns(relation)
                    .into_iter()
                    .map(|it| self.typed_column(it));
                format!(
                    " AS ({})",
                    fields.collect::<Result<Vec<_>, _>>()?.join(", ")
                )
            }
            'r' => self.range(catalogs.one("pg_range", oid)?)?,
            'm' if let Some(range) = catalogs
                .every("pg_range")
                .find(|it| it.oid("rngmultitypid") == oid) =>
            {
                return self.need(TYPE, range.oid("rngtypid"));
            }
            _ if row.oid("typoutput") == ARRAY_OUT => return self.need(TYPE, row.oid("typelem")),
            _ => return Err(Missing(format!("the type {name} is made of functions"))),
        };
        self.create((TYPE, oid), "TYPE", &name, &rest);
        Ok(())
    }

    /// A column's name, type and collation.
    pub fn typed_column(&mut self, column: &CatalogRow) -> Sql {
        let type_oid = column.oid("atttypid");
        let type_name = self.type_name(type_oid, column.number("atttypmod"))?;
        let implied = self.catalogs.one("pg_type", type_oid)?.oid("typcollation");
        Ok(format!(
            "{} {type_name}{}",
            self.quoted(column, "attname"),
            self.collate(column.oid("attcollation"), implied)?
        ))
    }

    fn range(&mut self, row: &CatalogRow) -> Sql {
        let multirange = row.oid("rngmultitypid");
        self.need(
            SCHEMA,
            self.catalogs
                .one("pg_type", multirange)?
                .oid("typnamespace"),
        )?;
        let mut settings = vec![
            format!("subtype = {}", self.type_name(row.oid("rngsubtype"), -1)?),
            format!(
                "subtype_opclass = {}",
                self.operator_class(row.oid("rngsubopc"))?
            ),
            format!(
                "multirange_type_name = {}",
                self.spelled(NameKind::Type, multirange)?
            ),
        ];
        if row.is("rngcollation") {
            settings.push(format!(
                "collation = {}",
                self.collation(row.oid("rngcollation"))?
            ));
        }
        for (name, column) in [
            ("canonical", "rngcanonical"),
            ("subtype_diff", "rngsubdiff"),
        ] {
            if row.is(column) {
                settings.push(format!("{name} = {}", self.function(row.oid(column))?));
            }
        }
        Ok(format!(" AS RANGE ({})", settings.join(", ")))
    }

    fn define_domain(&mut self, row: &CatalogRow, name: &str) -> Result<(), Missing> {
        let (catalogs, oid, base) = (self.catalogs, row.oid("oid"), row.oid("typbasetype"));
        let mut rest = format!(" AS {}", self.type_name(base, row.number("typtypmod"))?);
        rest += &self.collate(
            row.oid("typcollation"),
            catalogs.one("pg_type", base)?.oid("typcollation"),
        )?;
        if let Some(default) = row.node("typdefaultbin") {
            let default = self.expression(&default, Oid(0));
            rest.extend(
                self.or_omit(default, || format!("the default of domain {name}"))
                    .map(|it| format!(" DEFAULT {it}")),
            );
        }
        self.create((TYPE, oid), "DOMAIN", name, &rest);

        // A value that is lost would break it.
        let step = self.options.salvages.then_some(Step::NotNull);
        let constraints = catalogs
            .all("pg_constraint", Oid(0))
            .iter()
            .filter(|it| it.oid("contypid") == oid);
        if row.is("typnotnull") && self.version.major() < 17 {
            self.place(step, format!("ALTER DOMAIN {name} SET NOT NULL"));
        }
        for constraint in constraints {
            let (step, definition) = match constraint.letter("contype") {
                'n' => (
                    step,
                    Ok(format!(
                        "CONSTRAINT {} NOT NULL",
                        self.quoted(constraint, "conname")
                    )),
                ),
                _ => (
                    (!constraint.is("convalidated")).then_some(Step::Last),
                    self.check(constraint),
                ),
            };
            let what = || format!("constraint {} of domain {name}", constraint.text("conname"));
            if let Some(definition) = self.or_omit(definition, what) {
                self.place(step, format!("ALTER DOMAIN {name} ADD {definition}"));
            }
        }
        Ok(())
    }

    /// Adds a statement before the rows, or at a step after them.
    pub fn place(&mut self, step: Option<Step>, statement: String) {
        match step {
            Some(step) => self.script.later(step, statement),
            None => self.script.before.push(statement),
        }
    }

    pub fn define_sequence(&mut self, class: &CatalogRow, name: &str) -> Result<(), Missing> {
        let oid = class.oid("oid");
        if let Some(identity) = self
            .catalogs
            .dependencies(RELATION, oid)
            .find(|it| it.letter("deptype") == 'i')
        {
            return self.need(RELATION, identity.oid("refobjid"));
        }
        let value_type =
            self.type_name(self.catalogs.one("pg_sequence", oid)?.oid("seqtypid"), -1)?;
        let rest = format!(" AS {value_type} {}", self.sequence_settings(oid)?);
        let kind = if class.letter("relpersistence") == 'u' {
            "UNLOGGED SEQUENCE"
        } else {
            "SEQUENCE"
        };
        self.create((RELATION, oid), kind, name, &rest);
        Ok(())
    }

    /// Has the script copy these columns of a relation's rows.
    pub fn copy_rows(&mut self, oid: Oid, columns: Vec<String>) -> Result<(), Missing> {
        let relation = self
            .snapshot
            .relation_by_oid(oid)
            .map_err(|error| Missing(error.to_string()))?;
        self.script.contents.push(Contents { relation, columns });
        Ok(())
    }

    /// How a sequence counts. Its position goes with the rows.
    pub fn sequence_settings(&mut self, oid: Oid) -> Sql {
        let row = self.catalogs.one("pg_sequence", oid)?;
        self.copy_rows(oid, vec!["last_value, is_called".to_owned()])?;
        let [start, step, least, most, cache] =
            ["seqstart", "seqincrement", "seqmin", "seqmax", "seqcache"].map(|it| row.number(it));
        Ok(format!(
            "START {start} INCREMENT {step} MINVALUE {least} MAXVALUE {most} CACHE {cache}{}",
            when(row.is("seqcycle"), " CYCLE")
        ))
    }
}
