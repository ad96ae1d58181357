//! The script for tables of a Millrace database, which need nothing but their indexes.

use catalog::{AccessMethod, Version};
use engine::{Definitions, Error, Relation};

use super::script::{Contents, Script, Step, when};

pub(super) fn plan<'db>(
    tables: &[Relation<'db>],
    definitions: &Definitions,
) -> Result<Script<'db>, Error> {
    let (mut script, quote) = (Script::default(), |name: &str| {
        Version::NEWEST.quote_identifier(name)
    });
    for &table in tables {
        let (name, columns) = (table.name(), definitions.columns(table)?);
        let live = || columns.iter().filter_map(|it| Some((it, it.decoded_as()?)));
        let items: Vec<_> = live()
            .map(|(column, value_type)| {
                // Text is in the order of its bytes here.
                format!(
                    "\n    {} {value_type}{}",
                    quote(&column.name),
                    when(value_type.holds_text(), " COLLATE \"C\"")
                )
            })
            .collect();
        let schema = format!(
            "CREATE SCHEMA IF NOT EXISTS {}",
            quote(&table.entry().schema)
        );
        script
            .before
            .extend((table.entry().schema != "public").then_some(schema));
        let fillfactor = definitions
            .options(table)
            .fillfactor
            .filter(|&it| it != 100);
        let with = fillfactor
            .map(|it| format!(" WITH (fillfactor = {it})"))
            .unwrap_or_default();
        script
            .before
            .push(format!("CREATE TABLE {name} ({}\n){with}", items.join(",")));
        script.contents.push(Contents {
            relation: table,
            columns: live().map(|it| quote(&it.0.name)).collect(),
        });

        for index in table.indexes() {
            let (definition, Some(method)) = (
                definitions.index(index)?,
                index
                    .access_method()
                    .filter(|it| **it != AccessMethod::Bloom),
            ) else {
                script.omit(
                    format!(
                        "index {}: a server's bloom indexes take fewer types",
                        index.name()
                    ),
                    false,
                );
                continue;
            };
            let keys = definition.keys.iter().filter_map(|key| {
                Some(
                    quote(&columns.get(key.table_column?)?.name)
                        + when(key.column.descending, " DESC"),
                )
            });
            let (unique, own_name, keys) = (
                when(definition.is_unique, " UNIQUE"),
                quote(&index.entry().name),
                Vec::from_iter(keys).join(", "),
            );
            script.later(
                Step::Indexes,
                format!("CREATE{unique} INDEX {own_name} ON {name} USING {method} ({keys})"),
            );
        }
    }
    Ok(script)
}
